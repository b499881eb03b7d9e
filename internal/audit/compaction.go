package audit

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/table"
)

// A succession follows the keys of the compacted topics, where an event that is sent late would
// replace the newer state of its key, or revive a key that was cleared.
type succession struct {
	*survey
	unsent map[int]map[string][]version // the rows that a repair may send, by topic number and key
	batch  []version                    // their keys are yet to be read
}

// A version is one row in the history of its key.
type version struct {
	row          identity
	entry        *entry
	sent, unsent bool // a row that is sent again on request is both
}

// findOvertaken notes which of the rows that a repair may send have a later event of their key.
func (s *survey) findOvertaken(ctx context.Context, allTooOld bool) error {
	if !s.mayCompact() {
		return nil
	}
	c := succession{survey: s, unsent: map[int]map[string][]version{}}
	err := s.each(ctx, func(head *table.Head, verdict Verdict) error {
		e := s.rows.find(ofRow(head))
		if s.targets[e.topic()].policy == keepsAll {
			return nil
		}
		return c.add(ctx, version{
			row: ofRow(head), entry: e, sent: wasSent(verdict, e, s.slot),
			unsent: verdict == Missing || verdict == MaybeDiscarded || verdict == TooOld && (allTooOld || s.mayBeLost(head, e)),
		})
	})
	if err == nil {
		err = c.flush(ctx)
	}
	if err != nil {
		return err
	}
	return c.readStrangers(ctx)
}

func (s *survey) mayCompact() bool {
	for _, target := range s.targets {
		if target.policy != keepsAll {
			return true
		}
	}
	return false
}

// wasSent reports whether a row's event has reached its topic, or may do so before a repair does.
func wasSent(verdict Verdict, e *entry, slot SlotState) bool {
	switch verdict {
	case Delivered, Duplicated, Stamped:
		return true
	case OnItsWay:
		return e.has(queued) || slot == SlotRead
	}
	return verdict == TooOld && e.has(settled)
}

// add takes the rows in the table's order.
func (c *succession) add(ctx context.Context, v version) error {
	topic := v.entry.topic()
	if v.unsent && c.unsent[topic] == nil {
		c.unsent[topic] = map[string][]version{}
	}
	if c.unsent[topic] == nil || !v.sent && !v.unsent {
		return nil
	}
	if c.batch = append(c.batch, v); len(c.batch) < repairRows {
		return nil
	}
	return c.flush(ctx)
}

func (c *succession) flush(ctx context.Context) error {
	if len(c.batch) == 0 {
		return nil
	}
	ids := make([]string, len(c.batch))
	for i, v := range c.batch {
		ids[i] = v.row.id
	}
	rows, err := c.Table.Rows(ctx, ids)
	if err != nil {
		return err
	}
	keys := c.Routes.keys(rows)
	for _, v := range c.batch {
		key, byKey := keys[v.row], c.unsent[v.entry.topic()]
		if key == "" {
			continue
		}
		if v.sent {
			for _, earlier := range byKey[key] {
				earlier.entry.add(overtaken)
			}
			delete(byKey, key)
		}
		if v.unsent {
			byKey[key] = append(byKey[key], v)
		}
	}
	c.batch = c.batch[:0]
	return nil
}

// readStrangers takes in the records whose rows are not under audit, such as those that a cleanup has
// deleted. Only their times can order them, and those are often of the start of a transaction.
func (c *succession) readStrangers(ctx context.Context) error {
	for topic, byKey := range c.unsent {
		err := c.readSince(ctx, c.rows.topics[topic], c.since, eachRecord(func(record *kgo.Record) {
			other := ofRecord(record)
			if c.rows.find(other) != nil {
				return
			}
			at := other.time()
			if other.millis == anyTime || at.IsZero() {
				at = record.Timestamp
			}
			for _, v := range byKey[string(record.Key)] {
				switch after := at.Sub(v.row.time()); {
				case v.row.time().IsZero() || after < 0:
				case after > nearMargin:
					v.entry.add(overtaken)
				default:
					v.entry.add(rivalled)
				}
			}
		}))
		if err != nil {
			return err
		}
	}
	return nil
}
