package dlq

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

// An Item is an open letter and what it holds back.
type Item struct {
	*deadletter.Letter
	HoldsBack int // held letters that follow when it is closed
}

// Consumer names the consumer that failed, and is empty for a router's letter.
func (i Item) Consumer() string {
	if !i.Format.OfConsumer() {
		return ""
	}
	return i.Pipeline
}

// Each visits the open letters that match, in the topic's order.
func (o *Office) Each(ctx context.Context, filter Filter, visit func(Item) error) error {
	if err := o.Letters.CatchUp(ctx); err != nil {
		return err
	}
	for letter, err := range o.read(ctx, o.Ledger.Places(anyEntry), filter) {
		if err == nil {
			err = visit(Item{letter, o.Ledger.HeldBehind(letter.Origin)})
		}
		if err != nil {
			return err
		}
		o.Progress(1)
	}
	return nil
}

// Payload gives the payload within a letter's value, or nil if that cannot be read.
func (o *Office) Payload(ctx context.Context, letter *deadletter.Letter) []byte {
	return o.Relay.Payload(ctx, relay.Input{Format: letter.Format, Value: letter.Value})
}

// A Cause is what letters have in common when one fix would mend them all.
type Cause struct {
	Consumer  string       `json:"consumer,omitempty"`
	Reason    event.Reason `json:"reason"`
	Topic     string       `json:"topic"`
	EventType string       `json:"event_type"`
	Path      string       `json:"path"` // within the payload, with no array positions
}

// A Group is the letters of one cause.
type Group struct {
	Cause
	Count     int       `json:"count"`
	HoldsBack int       `json:"holds_back"`
	First     time.Time `json:"first"`
	Last      time.Time `json:"last"`
	EventID   string    `json:"example_event_id"`
	Error     string    `json:"example_error"`
}

// mostGroups bounds memory where rows or payloads make up the causes.
const mostGroups = 1000

// Groups sums letters up by cause. The zero value is empty.
type Groups struct {
	byCause   map[Cause]*Group
	positions *regexp.Regexp
}

// Add counts one letter.
func (g *Groups) Add(item Item) {
	if g.byCause == nil {
		g.byCause, g.positions = map[Cause]*Group{}, regexp.MustCompile(`\[\d+\]`)
	}
	cause := Cause{Consumer: item.Consumer(), Reason: item.Reason, Topic: item.TargetTopic, EventType: string(event.HeaderValue(item.EventHeaders, event.HeaderType))}
	if path, _, found := strings.Cut(item.Error, ": "); found && strings.HasPrefix(path, "$") {
		if cause.Path = path; strings.Contains(path, "[") {
			cause.Path = g.positions.ReplaceAllLiteralString(path, "[]")
		}
	}
	if g.byCause[cause] == nil && len(g.byCause) >= mostGroups {
		cause = Cause{Reason: item.Reason, EventType: "(others)"}
	}
	group := g.byCause[cause]
	if group == nil {
		id := event.HeaderValue(item.EventHeaders, event.HeaderID)
		if id == nil {
			id = item.Origin.Key(item.Pipeline)
		}
		group = &Group{Cause: cause, First: item.FailedAt, EventID: string(id), Error: item.Error}
		g.byCause[cause] = group
	}
	group.Count++
	group.HoldsBack += item.HoldsBack
	if item.FailedAt.Before(group.First) {
		group.First = item.FailedAt
	}
	if item.FailedAt.After(group.Last) {
		group.Last = item.FailedAt
	}
}

// Sorted gives the largest groups first, and held letters last, since those need no fix of their own.
func (g *Groups) Sorted() []*Group {
	rank := func(group *Group) int {
		if group.Reason == event.Held {
			return 1
		}
		return 0
	}
	return slices.SortedFunc(maps.Values(g.byCause), func(a, b *Group) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(b.Count, a.Count), a.First.Compare(b.First), cmp.Compare(a.EventID, b.EventID))
	})
}
