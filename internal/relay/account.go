package relay

import (
	"time"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

// account counts and logs a round's outcomes, now that they are final.
func (r *Relay) account(round *Round) {
	nowMs, verbose := time.Now().UnixMilli(), r.log.verbose()
	routed := 0
	for _, batch := range round.Batches {
		for i := range batch.Events {
			e := &batch.Events[i]
			if i >= batch.cut && e.Outcome == Duplicate {
				e.Outcome = Pending // its original may be among those that wait
			}
			switch {
			case e.Outcome == Pending || e.Outcome == Blocked:
				continue
			case e.Replay != nil:
				r.metrics.replays.WithLabelValues(string(e.Outcome)).Inc()
			case e.Outcome == Routed:
				routed++
				if e.Format == deadletter.TableRow {
					e.committedMs = e.Origin.TimeMs // created_at is the nearest that a row has
				}
				if e.committedMs > 0 {
					r.metrics.age.Observe(float64(max(nowMs-e.committedMs, 0)) / 1000)
				}
			default:
				r.metrics.events.WithLabelValues(string(e.Outcome)).Inc()
			}
			r.accountDetails(e, verbose)
		}
	}
	r.metrics.events.WithLabelValues(string(Routed)).Add(float64(routed))
}

func (r *Relay) accountDetails(e *Event, verbose bool) {
	switch e.Outcome {
	case Routed:
		if e.Decision.TraceDropped {
			r.metrics.tracesDropped.Inc()
		}
		if verbose {
			r.log.routed(e)
		}
	case DeadLettered:
		if e.blocker != nil {
			e.Decision.Refuse(event.Held, e.blocker)
		}
		r.metrics.letters.WithLabelValues(string(e.Decision.Reason)).Inc()
		r.log.deadLettered(e)
	case Skipped:
		r.metrics.skips.WithLabelValues(string(e.Skip)).Inc()
	}
}
