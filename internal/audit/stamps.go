package audit

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/letters"
	"github.com/outboxrouter/outbox-router/internal/table"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

const (
	stampRows = 5000 // in one statement
	sweepWait = 2 * time.Minute
)

// news is what one record says of an event.
type news struct {
	stamp table.Stamp
	topic string // of a delivery
}

// Stamp notes in the table what records of the business and dead-letter topics say.
func (a *Auditor) Stamp(ctx context.Context, records []*kgo.Record) error {
	var events []identity
	var all []news
	for _, record := range records {
		if row, told := a.newsOf(record); row.id != "" {
			events, all = append(events, row), append(all, told)
		}
	}
	if len(events) == 0 {
		return nil
	}
	rows, err := rowsOf(ctx, a.Table, events)
	if err != nil {
		return err
	}
	target := a.Routes.targets()
	stamps := map[string]table.Stamp{}
	for i, told := range all {
		head := rows[events[i]]
		if head == nil || head.Status == table.Published || stamps[head.ID].Status == table.Published {
			continue
		}
		if told.stamp.Status != table.Published || told.topic == target(head) {
			told.stamp.ID = head.ID
			stamps[head.ID] = told.stamp
		}
	}
	return a.Table.Stamp(ctx, slices.Collect(maps.Values(stamps)))
}

// newsOf gives no id for a record that says nothing. A tombstone is one: the delivery speaks for it.
func (a *Auditor) newsOf(record *kgo.Record) (identity, news) {
	if record.Topic != a.DeadLetterTopic {
		return ofRecord(record), news{table.Stamp{Status: table.Published, At: record.Timestamp}, record.Topic}
	}
	letter, ok := letters.Parse(record)
	switch {
	case !ok || letter.Pipeline != a.Pipeline:
		return identity{}, news{}
	case letter.Format == deadletter.Discarded:
		return ofLetter(&letter), news{stamp: table.Stamp{Status: table.Discarded, Error: string(letter.Reason)}}
	}
	return ofLetter(&letter), news{stamp: table.Stamp{Status: table.Failed, Error: string(letter.Reason) + ": " + letter.Error}}
}

// Sweep audits the rows that were created before a time and are still pending. It stamps those whose
// record came before the row could be seen, and counts the others.
func (a *Auditor) Sweep(ctx context.Context, before time.Time) (Tally, error) {
	s, err := a.survey(ctx, Scope{Filter: table.Filter{Before: before, Pending: true}, Wait: sweepWait})
	if err != nil {
		return Tally{}, err
	}
	tally := s.newTally()
	statuses := map[Verdict]table.Stamp{
		Delivered: {Status: table.Published, At: time.Now()}, Duplicated: {Status: table.Published, At: time.Now()},
		DeadLettered: {Status: table.Failed, Error: "see `outbox-router dlq show`"}, Discarded: {Status: table.Discarded},
	}
	var stamps []table.Stamp
	err = s.each(ctx, func(head *table.Head, verdict Verdict) (err error) {
		tally.add(head, verdict)
		if stamp, known := statuses[verdict]; known {
			stamp.ID = head.ID
			stamps = append(stamps, stamp)
		}
		if len(stamps) == stampRows {
			err, stamps = a.Table.Stamp(ctx, stamps), stamps[:0]
		}
		return err
	})
	if err == nil {
		err = a.Table.Stamp(ctx, stamps)
	}
	return tally, err
}
