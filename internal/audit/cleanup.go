package audit

import (
	"context"
	"time"

	"github.com/outboxrouter/outbox-router/internal/table"
)

const deleteRows = 1000 // in one transaction

// A Cleanup says which rows may go.
type Cleanup struct {
	Before      time.Time
	TrustStamps bool // PUBLISHED is this pipeline's own note of a record that it has seen
	DryRun      bool
}

// Cleaned is the result of a cleanup.
type Cleaned struct {
	Deleted int   `json:"deleted"`
	Kept    int   `json:"kept"`
	Why     Tally `json:"why_kept"`
}

// Clean deletes the old rows that are proven delivered, and counts the others.
func (a *Auditor) Clean(ctx context.Context, cleanup Cleanup) (result Cleaned, err error) {
	s, err := a.survey(ctx, Scope{Filter: table.Filter{Before: cleanup.Before}})
	if err != nil {
		return result, err
	}
	result.Kept, result.Why = s.beforeBaseline, s.newTally()
	var batch []table.Head
	flush := func() (err error) {
		deleted := len(batch)
		if !cleanup.DryRun && deleted > 0 {
			deleted, err = a.Table.Delete(ctx, batch)
		}
		result.Deleted, batch = result.Deleted+deleted, batch[:0]
		return err
	}
	err = s.each(ctx, func(head *table.Head, verdict Verdict) error {
		if proven := verdict == Delivered || verdict == Duplicated || verdict == Stamped && cleanup.TrustStamps; !proven {
			result.Kept++
			result.Why.add(head, verdict)
			return nil
		}
		if batch = append(batch, *head); len(batch) < deleteRows {
			return nil
		}
		return flush()
	})
	if err == nil {
		err = flush()
	}
	return result, err
}
