package audit

import (
	"context"
	"time"

	"github.com/outboxrouter/outbox-router/internal/table"
)

const mostExamples = 5

// A Tally counts rows by verdict.
type Tally struct {
	Counts         map[Verdict]int      `json:"counts"`
	Examples       map[Verdict][]string `json:"examples"` // the first few ids, except of those delivered once
	BeforeBaseline int                  `json:"before_baseline"`
	Notes          []string             `json:"notes"`
}

func (s *survey) newTally() Tally {
	tally := Tally{Counts: map[Verdict]int{}, Examples: map[Verdict][]string{}, BeforeBaseline: s.beforeBaseline, Notes: s.notes()}
	for _, verdict := range Verdicts() {
		tally.Counts[verdict] = 0
	}
	return tally
}

func (t *Tally) add(head *table.Head, verdict Verdict) {
	if t.Counts[verdict]++; t.Counts[verdict] <= mostExamples && verdict != Delivered {
		t.Examples[verdict] = append(t.Examples[verdict], head.ID)
	}
}

// A Report is the result of Verify. Its verdicts are those from before any repair.
type Report struct {
	Tally
	Repaired *Repaired `json:"repaired,omitempty"`

	// OldestDelivered is the earliest created_at among the rows that were delivered in their turn, so no
	// cleanup has gone past it. One may have kept an older row that was a letter at the time.
	OldestDelivered time.Time `json:"-"`
}

// Verify gives each row of the scope its verdict, and tells missing of those ids, in order.
// With a repair, it also sends them.
func (a *Auditor) Verify(ctx context.Context, scope Scope, repair *Repair, missing func(id string) error) (report Report, err error) {
	s, err := a.survey(ctx, scope)
	if err != nil {
		return report, err
	}
	count := func(head *table.Head, verdict Verdict) error {
		report.add(head, verdict)
		switch {
		case verdict == Missing:
			return missing(head.ID)
		case verdict != Delivered && verdict != Duplicated:
		case !report.OldestDelivered.IsZero() && !head.CreatedAt.Before(report.OldestDelivered):
		case !s.rows.find(ofRow(head)).has(late):
			report.OldestDelivered = head.CreatedAt
		}
		return nil
	}
	report.Tally = s.newTally()
	if repair != nil {
		report.Repaired = new(Repaired)
	}
	if repair != nil && s.rows.lacking(explained) > 0 {
		err = repair.run(ctx, s, report.Repaired, count)
	} else {
		err = s.each(ctx, count)
	}
	return report, err
}
