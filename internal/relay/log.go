package relay

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/schema"
)

// An eventLog writes lines about events, never with any payload. Each reason has its own allowance,
// so that a flood of one kind neither floods the log nor hides another.
type eventLog struct {
	log     *slog.Logger
	reasons map[event.Reason]*allowance
}

type allowance struct {
	lines      *rate.Limiter
	suppressed int
}

func newEventLog(log *slog.Logger) *eventLog {
	l := &eventLog{log: log, reasons: map[event.Reason]*allowance{}}
	for _, reason := range event.Reasons() {
		l.reasons[reason] = &allowance{lines: rate.NewLimiter(rate.Every(5*time.Second), 10)}
	}
	return l
}

func (l *eventLog) verbose() bool { return l.log.Enabled(context.Background(), slog.LevelDebug) }

func (l *eventLog) routed(e *Event) {
	l.log.LogAttrs(context.Background(), slog.LevelDebug, "routed", describe(e)...)
}

func (l *eventLog) deadLettered(e *Event) {
	allowed := l.reasons[e.Decision.Reason]
	if !allowed.lines.Allow() {
		allowed.suppressed++
		return
	}
	attrs := append(describe(e), slog.String("reason", string(e.Decision.Reason)), slog.String("error", masked(e.Decision.Err)))
	attrs = append(attrs, slog.String("next_step", "`outbox-router dlq list` shows the causes; mend them, then run `outbox-router dlq replay --all`"))
	if allowed.suppressed > 0 {
		attrs = append(attrs, slog.Int("not_logged_before", allowed.suppressed))
	}
	allowed.suppressed = 0
	l.log.LogAttrs(context.Background(), slog.LevelWarn, "dead-lettered", attrs...)
}

func masked(err error) string {
	if refusal, ok := errors.AsType[*schema.PayloadError](err); ok {
		return strings.Replace(err.Error(), refusal.Error(), refusal.Masked(), 1)
	}
	return err.Error()
}

func describe(e *Event) []slog.Attr {
	d := &e.Decision
	attrs := []slog.Attr{
		slog.String("source_topic", e.Origin.Topic), slog.Int("source_partition", int(e.Origin.Partition)), slog.Int64("source_offset", e.Origin.Offset),
	}
	add := func(name string, value []byte) {
		if len(value) > 0 {
			attrs = append(attrs, slog.String(name, fmt.Sprintf("%.200s", value)))
		}
	}
	add("topic", []byte(d.Topic))
	add("key", d.Key)
	for _, name := range []string{
		event.HeaderID, event.HeaderType, event.HeaderAggregateID, event.HeaderSourceService, event.HeaderCorrelationID, event.HeaderCausationID,
	} {
		add(name, event.HeaderValue(d.Headers, name))
	}
	add("trace_id", event.TraceID(event.HeaderValue(d.Headers, event.HeaderTraceparent)))
	return attrs
}
