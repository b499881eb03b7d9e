package poller

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/outboxrouter/outbox-router/internal/table"
)

const (
	batchRows  = 4096
	batchBytes = 8 << 20

	// After a smaller batch the next is read only once it is sent, so that it has the newest rows.
	backlogBytes = 256 << 10
)

// A reading is one poll. On a backlog it runs beside the sending of the batch before.
type reading struct {
	rows       chan []table.Due
	passedOver map[string]bool // keys of which that batch has left a row unsent
}

func suggestsBacklog(rows []table.Due) bool {
	size := 0
	for i := range rows {
		size += len(rows[i].Input.Value)
	}
	return size >= backlogBytes
}

// startReading polls for the rows that are neither being sent nor being marked, until it has them or stop ends.
func (t *term) startReading(stop context.Context, sending []table.Due) {
	skip := table.Skipping{Keys: t.backoffs.keys(time.Now())}
	if t.marking != nil {
		skip.Seqs = slices.Clone(t.marking.receipt.Seqs)
	}
	for i := range sending {
		skip.Seqs = append(skip.Seqs, sending[i].Seq)
	}
	r := &reading{rows: make(chan []table.Due, 1)}
	t.reading = r
	go func() {
		var rows []table.Due
		err := t.Waits.Until(stop, tableWaiter, func(ctx context.Context) (err error) { rows, err = t.read(ctx, skip); return err })
		if err == nil && len(rows) > 0 && !t.ExactlyOnce {
			err = t.Waits.Until(stop, lettersWaiter, t.learnOthersLetters)
		}
		if err != nil {
			rows = nil
		}
		r.rows <- rows
	}()
}

func (t *term) awaitRows() []table.Due {
	r := t.reading
	t.reading = nil
	return slices.DeleteFunc(<-r.rows, func(row table.Due) bool { return r.passedOver[row.Key] })
}

func (t *term) read(ctx context.Context, skip table.Skipping) ([]table.Due, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	if len(skip.Keys) >= mostBackoffs {
		return nil, nil
	}
	if len(skip.Seqs) == 0 {
		if pending, err := t.table.AnyPending(ctx); err != nil || !pending {
			return nil, err
		}
	}
	if !t.ExactlyOnce {
		return t.table.Poll(ctx, t.KeyColumn, skip, batchRows, batchBytes)
	}
	rows, err := t.table.Poll(ctx, t.KeyColumn, skip, receiptBytes, batchBytes) // each takes a byte at least
	return rows[:fitReceipt(rows)], err
}

// learnOthersLetters keeps order while two instances poll, as one does that has been replaced unawares.
// A row that the other has marked as failed is missing from a poll, yet its letter holds the key. That
// letter was acknowledged before the mark, so the topic's end after the poll lies beyond it.
// Under exactly_once the group takes the transactions of one instance only.
func (t *term) learnOthersLetters(ctx context.Context) error {
	listing, cancel := context.WithTimeout(ctx, sessionTimeout)
	defer cancel()
	listed, err := kadm.NewClient(t.Admin).ListEndOffsets(listing, t.DeadLetterTopic)
	ends := map[int32]int64{}
	listed.Each(func(end kadm.ListedOffset) { ends[end.Partition] = end.Offset })
	if cmp.Or(err, listed.Error()) != nil {
		ends = nil // CatchUp asks again, and says what is wrong
	}
	if len(ends) > 0 && maps.Equal(ends, t.ledgerEnd) {
		return nil
	}
	if err := t.Letters.CatchUp(ctx); err != nil {
		return err
	}
	t.ledgerEnd = ends
	return nil
}
