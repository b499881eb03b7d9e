package audit

import (
	"context"
	"fmt"
	"time"

	"github.com/outboxrouter/outbox-router/internal/dlq"
	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/internal/table"
)

const (
	repairRows     = 256 // at a time; a row may take a megabyte
	outagePatience = 30 * time.Second
)

// A Repair sends rows from the table, through the office's relay and under its lock.
type Repair struct {
	Office *dlq.Office
	TooOld bool // also send the rows of which retention cannot tell

	MaybeDiscarded bool // and those that may have been discarded
}

func (r *Repair) sends(verdict Verdict) bool {
	return verdict == Missing || verdict == TooOld && r.TooOld || verdict == MaybeDiscarded && r.MaybeDiscarded
}

// Repaired counts what a repair has sent.
type Repaired struct {
	Delivered    int `json:"delivered"`
	DeadLettered int `json:"dead_lettered"`
}

func (r *Repair) run(ctx context.Context, s *survey, result *Repaired, count func(*table.Head, Verdict) error) error {
	return r.Office.Exclusively(ctx, func(ctx context.Context, progress func() relay.Progress) error {
		// Another repair may have ended since the last look.
		if err := s.look(ctx); err != nil {
			return err
		}
		if err := s.findOvertaken(ctx, r.TooOld); err != nil {
			return err
		}
		batch := map[identity]bool{}
		var earlierQueued, routed bool
		err := s.each(ctx, func(head *table.Head, verdict Verdict) error {
			earlierQueued = earlierQueued || verdict == OnItsWay
			if err := count(head, verdict); err != nil || !r.sends(verdict) {
				return err
			}
			if e := s.rows.find(ofRow(head)); e.has(overtaken | rivalled) {
				return fmt.Errorf("event %s would replace the newer state of its key if topic %s is compacted, and the brokers do not say whether it is; grant DescribeConfigs on it",
					head.ID, s.rows.topics[e.topic()])
			}
			if earlierQueued && !routed && !r.Office.DryRun {
				if err := s.awaitRouted(ctx); err != nil {
					return err
				}
				routed = true
			}
			if batch[ofRow(head)] = true; len(batch) < repairRows {
				return nil
			}
			return r.send(ctx, s.Table, batch, progress, result)
		})
		if err != nil || len(batch) == 0 {
			return err
		}
		return r.send(ctx, s.Table, batch, progress, result)
	})
}

// send empties the batch.
func (r *Repair) send(ctx context.Context, from Table, batch map[identity]bool, progress func() relay.Progress, result *Repaired) error {
	defer clear(batch)
	ids := make([]string, 0, len(batch))
	for row := range batch {
		ids = append(ids, row.id)
	}
	rows, err := from.Rows(ctx, ids)
	if err != nil {
		return err
	}
	var inputs []relay.Input
	for _, row := range rows {
		if batch[ofRow(&row.Head)] {
			row.Input.Replay = &relay.Replay{}
			inputs = append(inputs, row.Input)
		}
	}
	if err := r.Office.Letters.CatchUp(ctx); err != nil {
		return err
	}
	return r.Office.Relay.Deliver(ctx, inputs, outagePatience, progress, func(e *relay.Event) {
		if e.Outcome == relay.DeadLettered {
			result.DeadLettered++
		} else {
			result.Delivered++
		}
	})
}
