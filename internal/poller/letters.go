package poller

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/letters"
	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/internal/scan"
	"github.com/outboxrouter/outbox-router/internal/table"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

const (
	lettersEvery  = time.Second
	lettersBudget = 250 * time.Millisecond // then pending rows have their turn
)

// followLetters sends on the held letters that are free to go, and marks the rows of closed ones.
func (t *term) followLetters(stop, work context.Context) error {
	if time.Now().Before(t.lettersAt) {
		return nil
	}
	t.lettersAt = time.Now().Add(lettersEvery)
	// A row must be marked as failed before its letter's end can change that.
	if err := t.awaitMarks(); err != nil {
		return err
	}
	if err := t.release(stop, work); err != nil {
		return err
	}
	if err := t.markClosed(stop); stop.Err() == nil {
		t.Waits.Report(closedWaiter, err)
	}
	return nil
}

func (t *term) release(stop, work context.Context) error {
	all := func(deadletter.Source) bool { return true }
	if !t.Held.Waiting(all) {
		return nil
	}
	round, more := t.Held.Decide(stop, all)
	if round == nil {
		return nil
	}
	if more {
		t.lettersAt = time.Now()
	}
	defer t.Relay.Release(round)
	round.Progress = func() relay.Progress { return t.progress() }
	return t.Relay.Send(work, round)
}

// markClosed carries into the table what has become of letters, whoever replayed or discarded them.
func (t *term) markClosed(ctx context.Context) error {
	began := time.Now()
	ranges, err := scan.Ranges(ctx, t.Admin, t.DeadLetterTopic)
	if err != nil {
		return t.unreadable(err)
	}
	for _, unread := range ranges {
		if end := t.lettersEnd[unread.Partition]; end <= unread.To { // or else the topic is new
			unread.From = max(unread.From, end)
		}
		if !unread.Done() {
			if err := t.catchUp(ctx); err != nil {
				return nil //nolint:nilerr // the service's own follower reports it
			}
		}
		for !unread.Done() {
			records, err := unread.Next(ctx, t.Admin)
			if err != nil {
				return t.unreadable(err)
			}
			if err := t.markLetters(ctx, t.letterMarks(records)); err != nil {
				return err
			}
			if t.lettersEnd[unread.Partition] = unread.From; time.Since(began) > lettersBudget {
				t.lettersAt = time.Now()
				return nil
			}
		}
	}
	return nil
}

func (t *term) unreadable(err error) error {
	return fmt.Errorf("dead-letter topic %s cannot be read, so replayed and discarded rows stay FAILED for now: %w", t.DeadLetterTopic, err)
}

func (t *term) catchUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, lettersBudget)
	defer cancel()
	return t.Letters.CatchUp(ctx)
}

// markLetters marks only each letter's own row: a restored or emptied table gives its seqs to others.
func (t *term) markLetters(ctx context.Context, byOrigin map[deadletter.Origin]table.Mark) error {
	if len(byOrigin) == 0 {
		return nil
	}
	var seqs []int64
	for origin := range byOrigin {
		seqs = append(seqs, origin.Offset)
	}
	heads, err := t.table.HeadsBySeq(ctx, seqs)
	if err != nil {
		return err
	}
	var marks []table.Mark
	for i := range heads {
		if mark, own := byOrigin[t.table.Origin(&heads[i])]; own {
			marks = append(marks, mark)
		}
	}
	return t.table.Mark(ctx, table.Failed, marks)
}

func (t *term) letterMarks(records []*kgo.Record) map[deadletter.Origin]table.Mark {
	source := t.table.Origin(&table.Head{}).Source
	marks := map[deadletter.Origin]table.Mark{}
	for _, record := range records {
		letter, ok := letters.Parse(record)
		if !ok || letter.Pipeline != t.Letters.Pipeline() || letter.Origin.Source != source {
			continue
		}
		mark := table.Mark{Seq: letter.Origin.Offset}
		switch entry, open := t.Ledger.Find(letter.Origin); {
		case !open && letter.Format == deadletter.Discarded:
			mark.Status = table.Discarded
		case !open && !letter.Open():
			mark.Status = table.Published
		case open && entry.Place.Offset == record.Offset && letter.Attempts > 1:
			mark.Status, mark.Error, mark.Attempts = table.Failed, fmt.Sprintf("%s: %s", letter.Reason, letter.Error), letter.Attempts
		default:
			continue
		}
		marks[letter.Origin] = mark
	}
	return marks
}
