package slot

import (
	"fmt"
	"slices"
	"time"
)

const (
	windowSpan = 15 * time.Minute
	maxGaps    = 20
)

// A Window keeps the last 15 minutes of samples, and the possible gaps of its whole life. The zero
// value is ready for use. It is not safe for concurrent use.
type Window struct {
	samples  []Sample
	lastRead *Sample // these two outlast any outage
	lastSeen *Sample // with the slot in it
	gaps     []Gap
}

// A Gap is a moment at which events may have been passed over.
type Gap struct {
	After    time.Time `json:"after"` // when all was last known to be whole
	Noticed  time.Time `json:"noticed"`
	Reason   string    `json:"reason"`
	NextStep string    `json:"next_step"`
}

// Add takes the newest sample.
func (w *Window) Add(sample Sample) {
	if sample.Err == nil {
		w.lookForGap(sample)
	}
	w.samples = append(slices.DeleteFunc(w.samples, func(old Sample) bool { return sample.At.Sub(old.At) > windowSpan }), sample)
}

// Report judges the samples so far.
func (w *Window) Report() Report {
	report := Judge(w.samples)
	report.Gaps = append(report.Gaps, w.gaps...)
	report.Healthy = report.Healthy && len(w.gaps) == 0
	return report
}

func (w *Window) lookForGap(now Sample) {
	if w.lastRead != nil {
		w.note(*w.lastRead, now, serverChange(w.lastRead.Server, now.Server))
	}
	if now.Slot != nil {
		switch {
		case w.lastSeen == nil: // A slot's first appearance is the pipeline's start.
		case w.lastRead.Slot == nil:
			w.note(*w.lastSeen, now, "the slot vanished and came back")
		case recreated(*w.lastSeen, now):
			w.note(*w.lastSeen, now, "the slot was dropped and created again")
		}
		w.lastSeen = &now
	}
	w.lastRead = &now
}

func (w *Window) note(before, now Sample, reason string) {
	if reason == "" {
		return
	}
	w.samples = nil // Their positions say nothing about what follows.
	// The last place goes to the newest, so the earliest stay however often it happens.
	w.gaps = append(w.gaps[:min(len(w.gaps), maxGaps-1)], Gap{
		After: before.At, Noticed: now.At, Reason: reason,
		NextStep: "Run `outbox-router verify`, with --repair if events are missing; then restart the router to clear this.",
	})
}

func serverChange(before, now Server) string {
	differ := func(a, b int64) bool { return a != 0 && b != 0 && a != b }
	switch {
	case differ(before.SystemID, now.SystemID):
		return "the address leads to another database cluster than before"
	case differ(before.Timeline, now.Timeline):
		return fmt.Sprintf("the timeline changed from %d to %d, as after a failover or restore", before.Timeline, now.Timeline)
	case !before.Standby && !now.Standby && now.Position < before.Position:
		return "the WAL position went back, as after a restore"
	}
	return ""
}

// recreated looks for what one slot cannot do. PostgreSQL gives slots no identity, so it can miss.
func recreated(before, now Sample) bool {
	was, is := before.Slot, now.Slot
	switch {
	case was.Database != is.Database, was.Plugin != is.Plugin:
		return true
	case is.Lost():
		return false
	case was.Lost(), was.Confirmed != 0 && is.Confirmed == 0:
		return true
	}
	countersKept := before.Server.StatsSince.Equal(now.Server.StatsSince) && !is.StatsReset.After(was.StatsReset)
	return countersKept && was.DecodedBytes != nil && is.DecodedBytes != nil && *is.DecodedBytes < *was.DecodedBytes
}
