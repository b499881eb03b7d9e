package audit

import (
	"context"
	"slices"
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

	unnamed int // discarded letters that name no event
}

// lost is the least number of rows that are missing: each discarded letter explains only one.
func (t *Tally) lost() int { return t.Counts[Missing] + max(0, t.Counts[MaybeDiscarded]-t.unnamed) }

func (s *survey) newTally() Tally {
	tally := Tally{Counts: map[Verdict]int{}, Examples: map[Verdict][]string{}, BeforeBaseline: s.beforeBaseline, Notes: s.notes(), unnamed: len(s.unnamed)}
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

// A Doubt counts those of the too old rows that lack their stamp or lie in a gap.
type Doubt struct {
	Count int       `json:"count"`
	Since time.Time `json:"since,omitzero"` // the earliest created_at among them
}

func (d *Doubt) add(head *table.Head) {
	if d.Count++; d.Since.IsZero() || !head.CreatedAt.IsZero() && head.CreatedAt.Before(d.Since) {
		d.Since = head.CreatedAt
	}
}

// A Report is the result of Verify. Its verdicts are those from before any repair.
type Report struct {
	Tally
	MayBeLost Doubt     `json:"may_be_lost"`
	Repaired  *Repaired `json:"repaired,omitempty"`

	// OldestDelivered is the earliest created_at among the rows that were delivered in their turn, so no
	// cleanup has gone past it. One may have kept an older row that was a letter at the time.
	OldestDelivered time.Time `json:"-"`
	// Undecided counts the rows on their way that were seen nowhere.
	Undecided int `json:"-"`
}

// After gives the report of a second repair as that of both: what the first has sent counts as missing.
func (r Report) After(first Report) Report {
	sent := *first.Repaired
	r.Counts[Delivered] = max(0, r.Counts[Delivered]-sent.Delivered)
	r.Counts[DeadLettered] = max(0, r.Counts[DeadLettered]-sent.DeadLettered)
	r.Counts[Missing] += sent.Delivered + sent.DeadLettered
	if examples := slices.Concat(first.Examples[Missing], r.Examples[Missing]); len(examples) > 0 {
		r.Examples[Missing] = examples[:min(len(examples), mostExamples)]
	}
	r.Repaired.Delivered += sent.Delivered
	r.Repaired.DeadLettered += sent.DeadLettered
	return r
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
		case verdict == TooOld && s.mayBeLost(head, s.rows.find(ofRow(head))):
			report.MayBeLost.add(head)
		case verdict != Delivered && verdict != Duplicated:
		case !report.OldestDelivered.IsZero() && !head.CreatedAt.Before(report.OldestDelivered):
		case !s.rows.find(ofRow(head)).has(late):
			report.OldestDelivered = head.CreatedAt
		}
		return nil
	}
	report.Tally, report.Undecided = s.newTally(), s.undecided()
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
