package health

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/outboxrouter/outbox-router/internal/slot"
	"github.com/outboxrouter/outbox-router/internal/waits"
)

const (
	pollEvery  = 5 * time.Second
	firstPause = 500 * time.Millisecond // doubles up to pollEvery, since much changes at the start
	// Rates and progress are measured over this many polls.
	baselinePolls = 3
	trendPoints   = int(5 * time.Minute / pollEvery)
)

// A Monitor watches one pipeline. Call Run or Check once; the other methods are safe beside them.
type Monitor struct {
	options Options
	targets atomic.Pointer[[]string]
	latest  atomic.Pointer[snapshot]

	slotWindow slot.Window
	topicList  topicList
	recent     []Observation
}

// A snapshot is never changed once it is stored.
type snapshot struct {
	seen   Observation
	report Report
}

// NewMonitor returns a monitor that has contacted nothing yet.
func NewMonitor(options Options) *Monitor {
	if options.Polls {
		options.Slot = "" // One that is left from Debezium fills the disk like any other.
	}
	m := &Monitor{options: options}
	m.SetTargets(options.Targets)
	m.latest.Store(&snapshot{report: Report{
		Pipeline: options.Pipeline, Verdict: Unknown, Slot: slot.Judge(nil), Stages: []Stage{}, Findings: []Finding{},
	}})
	return m
}

// SetTargets replaces Options.Targets, for when the routes change.
func (m *Monitor) SetTargets(targets []string) { m.targets.Store(&targets) }

// Report is the latest report. It has no stages until the first poll has ended.
func (m *Monitor) Report() Report { return m.latest.Load().report }

// Run polls until the context ends, and logs each change of a stage's verdict.
func (m *Monitor) Run(ctx context.Context, log *slog.Logger) {
	var logged Report
	for pause := firstPause; ; pause = min(2*pause, pollEvery) {
		next := time.After(pause)
		m.poll(ctx)
		if pause > firstPause { // The first poll finds every router still starting.
			logChanges(ctx, log, logged, m.Report())
			logged = m.Report()
		}
		select {
		case <-ctx.Done():
			return
		case <-next:
		}
	}
}

// Check looks twice, so that its report has rates and can tell a slow router from a stuck one.
func (m *Monitor) Check(ctx context.Context) (Report, error) {
	m.poll(ctx)
	if waits.Sleep(ctx, 2*time.Second) == nil {
		m.poll(ctx)
	}
	return m.Report(), ctx.Err()
}

func (m *Monitor) poll(ctx context.Context) {
	seen := m.observe(ctx)
	if ctx.Err() != nil {
		return // The probes were cut short, which says nothing about the pipeline.
	}
	m.recent = lastOf(append(m.recent, seen), baselinePolls+1)
	var earlier Observation
	if len(m.recent) > 1 {
		earlier = m.recent[0]
	}
	report := Judge(m.options.Pipeline, earlier, seen)
	extendTrends(report, m.Report())
	m.latest.Store(&snapshot{seen, report})
}

func extendTrends(report, before Report) {
	for i := range report.Stages {
		if stage := &report.Stages[i]; len(stage.Figures) > 0 {
			stage.Trend = lastOf(append(slices.Clone(before.Stage(stage.ID).Trend), stage.Figures[0].Value), trendPoints)
		}
	}
}

func lastOf[T any](values []T, count int) []T { return values[max(len(values)-count, 0):] }

func logChanges(ctx context.Context, log *slog.Logger, before, now Report) {
	for _, stage := range now.Stages {
		was := before.Stage(stage.ID)
		if !stage.Verdict.Wrong() {
			if was.Verdict.Wrong() {
				log.Info("stage is healthy", "stage", stage.ID, "was", was.State)
			}
			continue
		}
		for _, finding := range stage.findings {
			if !slices.ContainsFunc(was.findings, finding.sameKind) {
				log.Log(ctx, finding.Verdict.logLevel(), "stage is not healthy", "stage", stage.ID, "verdict", finding.Verdict, "state", finding.State,
					"problem", finding.Problem, "detail", finding.Detail, "next_step", finding.Next)
			}
		}
	}
}

func (f Finding) sameKind(other Finding) bool {
	return f.Verdict == other.Verdict && f.Runbook == other.Runbook
}

func (v Verdict) logLevel() slog.Level {
	if v == Critical {
		return slog.LevelError
	}
	return slog.LevelWarn
}
