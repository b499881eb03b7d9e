package poller

import (
	"fmt"
	"slices"
	"time"

	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/internal/table"
)

// A batch is polled rows, as one relay batch for each key: a row that must wait stops only its own key.
type batch struct {
	keys []*relay.Batch
	rows [][]*table.Due // of each key, beside its events
}

func newBatch(rows []table.Due) *batch {
	b, places := &batch{}, make(map[string]int, len(rows))
	for i := range rows {
		row := &rows[i]
		place, known := places[row.Key]
		if !known {
			place, places[row.Key] = len(b.rows), len(b.rows)
			b.rows = append(b.rows, nil)
		}
		b.rows[place] = append(b.rows[place], row)
	}
	events, keys := make([]relay.Event, 0, len(rows)), make([]relay.Batch, len(b.rows))
	for k, ofKey := range b.rows {
		for _, row := range ofKey {
			events = append(events, relay.Event{Input: row.Input})
		}
		keys[k] = relay.Batch{Events: events[len(events)-len(ofKey):], Retry: ofKey[0].Attempts > 0}
		b.keys = append(b.keys, &keys[k])
	}
	return b
}

// receipt names the rows that are settled.
func (b *batch) receipt() (r receipt) {
	for k, key := range b.keys {
		for i := range key.Events {
			if key.Events[i].Outcome != relay.Pending {
				r.add(&b.rows[k][i].Head)
			}
		}
	}
	slices.Sort(r.Seqs)
	return r
}

func (b *batch) unsentKeys() map[string]bool {
	unsent := map[string]bool{}
	for k, key := range b.keys {
		if key.Wait != nil {
			unsent[b.rows[k][0].Key] = true
		}
	}
	return unsent
}

// marks says what became of each row that was tried, and backs off the keys that must wait.
func (b *batch) marks(waiting backoffs, now time.Time) (marks []table.Mark) {
	for k, key := range b.keys {
		rows, backedOff := b.rows[k], false
		for i := range key.Events {
			switch e := &key.Events[i]; {
			case e.Outcome == relay.DeadLettered:
				marks = append(marks, table.Mark{Seq: rows[i].Seq, Status: table.Failed, Error: fmt.Sprintf("%s: %v", e.Decision.Reason, e.Decision.Err)})
			case e.Outcome != relay.Pending:
				marks = append(marks, table.Mark{Seq: rows[i].Seq, Status: table.Published})
			case !backedOff:
				backedOff = true
				if retry := waiting.backOff(rows[i], rows[len(rows)-1], *key.Wait, now); key.Wait.Why != "" {
					marks = append(marks, table.Mark{Seq: rows[i].Seq, Status: table.Pending, Error: key.Wait.Why, Retry: retry})
				}
			}
		}
		if !backedOff {
			delete(waiting, rows[0].Key)
		}
	}
	return marks
}
