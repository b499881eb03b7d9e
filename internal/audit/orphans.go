package audit

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const mostOrphans = 100_000

// Orphans are events that the connector has sent, and whose rows the table does not have.
type Orphans struct {
	IDs  []string `json:"ids"`
	More bool     `json:"more"` // there are more than are listed
}

// Orphans looks among the raw records of the events that were created since a time.
func (a *Auditor) Orphans(ctx context.Context, since time.Time) (Orphans, error) {
	found := Orphans{IDs: []string{}}
	listed := map[identity]bool{} // Debezium repeats itself
	var batch []identity
	collect := a.rawRows(ctx, func(_ *kgo.Record, row identity, skipped bool) {
		if !skipped && !row.time().Before(since) {
			batch = append(batch, row)
		}
	})
	check := func(records []*kgo.Record) (more bool, err error) {
		batch = batch[:0]
		if _, err := collect(records); err != nil {
			return false, err
		}
		present, err := rowsOf(ctx, a.Table, batch)
		for _, row := range batch {
			if err != nil || present[row] != nil || listed[row] {
				continue
			}
			if found.More = len(found.IDs) == mostOrphans; !found.More {
				listed[row], found.IDs = true, append(found.IDs, row.id)
			}
		}
		return !found.More, err
	}
	for _, topic := range a.RawTopics {
		if err := a.readSince(ctx, topic, since.Add(-nearMargin), check); err != nil {
			return found, err
		}
	}
	return found, nil
}
