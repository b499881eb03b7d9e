package audit

import (
	"context"
	"slices"
	"time"

	"github.com/outboxrouter/outbox-router/internal/waits"
)

const (
	overdue    = 30 * time.Second // a row that is pending for longer is looked for
	sweepEvery = 3 * time.Second

	// The more a sweep has cost, the longer the rest after it.
	restPerCount = 20                    // times the duration of counting the pending rows
	restPerRead  = 50 * time.Microsecond // for each row and record
	mostRest     = 10 * time.Minute
)

// watch keeps the gauge of missing events, on the leading instance.
func (m *Marker) watch(ctx context.Context) {
	for rest := time.Second; waits.Sleep(ctx, min(rest, mostRest)) == nil; {
		rest = sweepEvery
		var missing int
		var err error
		leads := m.leads.Load()
		if leads {
			missing, err = m.findMissing(ctx, &rest)
		}
		if leads && err == nil {
			m.missing.WithLabelValues().Set(float64(missing))
		} else {
			m.missing.Reset()
		}
		if ctx.Err() == nil {
			m.report("overdue rows", err)
		}
	}
}

func (m *Marker) findMissing(ctx context.Context, rest *time.Duration) (int, error) {
	counting, cancel := context.WithTimeout(ctx, markerTimeout)
	defer cancel()
	began := time.Now()
	pending, oldest, err := m.table.Backlog(counting)
	*rest += restPerCount * time.Since(began)
	if err != nil || pending == 0 {
		return 0, err
	}
	var before time.Time
	if m.table.HasTime() {
		if oldest <= overdue {
			return 0, nil
		}
		before = time.Now().Add(-overdue)
	}
	a := m.auditor()
	a.Progress = func(count int) { *rest += time.Duration(count) * restPerRead }
	tally, err := a.Sweep(ctx, before)
	if tally.lost() > 0 {
		m.options.Log.Error("events are missing; `outbox-router verify --repair` sends them", "count", tally.lost(),
			"first_ids", slices.Concat(tally.Examples[Missing], tally.Examples[MaybeDiscarded]))
	}
	return tally.lost(), err
}
