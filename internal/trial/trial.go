// Package trial shows what the router would make of records, from a file or from the raw topics.
// It uses the relay's own decisions, and writes nothing to Kafka.
package trial

import (
	"cmp"
	"context"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/router"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

// A Trial decides records and sums up what became of them.
type Trial struct {
	Relay *relay.Relay
	Show  func(Result) error // sees each record in order; may be nil

	IDColumn string // tells a row from a dump of a Kafka record, which also has a topic and a payload

	startedAt time.Time
	groups    map[kind]*Group
	pause     string
}

// A Result is what would become of one record.
type Result struct {
	Source  string        `json:"source"`
	Outcome relay.Outcome `json:"outcome"`
	Reason  string        `json:"reason,omitempty"` // of a dead letter, or the kind of a skipped record
	Error   string        `json:"error,omitempty"`

	Topic   string             `json:"topic,omitempty"`
	Key     string             `json:"key,omitempty"`
	Headers map[string]*string `json:"headers,omitempty"`

	// A routed record has one of these.
	Value       jsontext.Value `json:"value,omitempty"` // decoded again, so it is what a consumer gets
	ValueText   *string        `json:"value_text,omitempty"`
	ValueBase64 []byte         `json:"value_base64,omitempty"`
	Tombstone   bool           `json:"tombstone,omitempty"`
}

// A Summary counts the records of a trial.
type Summary struct {
	Routed       int     `json:"routed"`
	DeadLettered int     `json:"dead_lettered"`
	Skipped      int     `json:"skipped"`
	Groups       []Group `json:"groups"`
	Pause        string  `json:"pause,omitempty"` // why `run` would stop reading a raw topic
}

// A Group is the records with one outcome, topic and reason. It holds nothing of a payload.
type Group struct {
	Outcome     relay.Outcome `json:"outcome"`
	Topic       string        `json:"topic,omitempty"`
	Reason      string        `json:"reason,omitempty"`
	Count       int           `json:"count"`
	FirstSource string        `json:"first_source"`
	FirstError  string        `json:"first_error,omitempty"`
}

type kind struct {
	outcome       relay.Outcome
	topic, reason string
}

// input has the trial's start as its time, so that each topic and subject is read once.
func (t *Trial) input(key, value []byte) relay.Input {
	if t.startedAt.IsZero() {
		t.startedAt, t.groups = time.Now(), map[kind]*Group{}
	}
	return relay.Input{Format: deadletter.RawRecord, RawKey: key, Value: value, FetchedAt: t.startedAt}
}

func (t *Trial) decide(ctx context.Context, inputs []relay.Input, checkKeys bool, source func(deadletter.Origin) string) error {
	pause, err := t.Relay.Preview(ctx, inputs, checkKeys && t.pause == "", func(e *relay.Event) error {
		k, problem := kindOf(e)
		if t.groups[k] == nil {
			t.groups[k] = &Group{Outcome: k.outcome, Topic: k.topic, Reason: k.reason, FirstSource: source(e.Origin), FirstError: problem}
		}
		t.groups[k].Count++
		if t.Show == nil {
			return nil
		}
		result := Result{Source: source(e.Origin), Outcome: k.outcome, Reason: k.reason, Error: problem, Topic: k.topic}
		if err := result.describe(&e.Decision); err != nil {
			return err
		}
		return t.Show(result)
	})
	t.pause = cmp.Or(t.pause, pause)
	return err
}

func kindOf(e *relay.Event) (_ kind, problem string) {
	switch d := &e.Decision; {
	case e.Skip != "":
		return kind{relay.Skipped, "", string(e.Skip)}, ""
	case d.Action == router.Publish:
		return kind{relay.Routed, d.Topic, ""}, ""
	default:
		return kind{relay.DeadLettered, d.Topic, string(d.Reason)}, d.Err.Error()
	}
}

func (r *Result) describe(d *router.Decision) (err error) {
	r.Key, r.Headers = string(d.Key), headerMap(d.Headers)
	switch {
	case r.Outcome != relay.Routed:
	case d.Value == nil:
		r.Tombstone = true
	case d.Subject != nil:
		r.Value, err = d.Subject.AppendJSON(nil, d.Value)
	case jsontext.Value(d.Value).IsValid(jsontext.AllowDuplicateNames(true)):
		r.Value = slices.Clone(d.Value)
	case utf8.Valid(d.Value) && !slices.Contains(d.Value, 0):
		r.ValueText = new(string(d.Value))
	default:
		r.ValueBase64 = slices.Clone(d.Value)
	}
	return err
}

func headerMap(headers []event.Header) map[string]*string {
	byName := make(map[string]*string, len(headers))
	for _, header := range headers {
		if byName[header.Key] = nil; header.Value != nil {
			byName[header.Key] = new(string(header.Value))
		}
	}
	return byName
}

// Summary sums up the records so far, dead letters first.
func (t *Trial) Summary() Summary {
	summary := Summary{Groups: []Group{}, Pause: t.pause}
	totals := map[relay.Outcome]*int{relay.Routed: &summary.Routed, relay.DeadLettered: &summary.DeadLettered, relay.Skipped: &summary.Skipped}
	for _, group := range t.groups {
		summary.Groups = append(summary.Groups, *group)
		*totals[group.Outcome] += group.Count
	}
	slices.SortFunc(summary.Groups, func(a, b Group) int {
		return cmp.Or(cmp.Compare(a.Outcome, b.Outcome), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Reason, b.Reason))
	})
	return summary
}
