// Package dlq works on a pipeline's dead letters: it lists, replays and discards them, and finds
// the held ones that may follow.
package dlq

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/internal/letters"
	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

// An Office handles one pipeline's letters for one command. It streams them, and keeps only the ledger in memory.
type Office struct {
	Topic string // the dead-letter topic
	Group string // the source group

	Kafka   []kgo.Opt // how to connect
	Admin   *kgo.Client
	Ledger  *deadletter.Ledger
	Letters *letters.Follower
	Relay   *relay.Relay
	DryRun  bool // as the relay's

	// Progress is told of each batch of letters that has been dealt with.
	Progress func(letters int)
}

// A Filter picks letters. A letter must match one value of each field that has any.
type Filter struct {
	IDs       []string // an event id, or a letter's key
	Reasons   []string
	Topics    []string
	Types     []string
	Tenants   []string
	Keys      []string
	Consumers []string
	Since     time.Time // of the latest failure
}

// Empty reports whether the filter picks every letter.
func (f *Filter) Empty() bool {
	return len(f.IDs)+len(f.Reasons)+len(f.Topics)+len(f.Types)+len(f.Tenants)+len(f.Keys)+len(f.Consumers) == 0 && f.Since.IsZero()
}

func (f *Filter) matches(letter *deadletter.Letter) bool {
	among := func(values []string, value []byte) bool {
		return len(values) == 0 || slices.Contains(values, string(value))
	}
	header := func(name string) []byte { return event.HeaderValue(letter.EventHeaders, name) }
	return (among(f.IDs, header(event.HeaderID)) || among(f.IDs, letter.Origin.Key(letter.Pipeline))) &&
		among(f.Reasons, []byte(letter.Reason)) && among(f.Topics, []byte(letter.TargetTopic)) && among(f.Keys, letter.Key) &&
		among(f.Consumers, []byte(letter.Pipeline)) &&
		among(f.Types, header(event.HeaderType)) && among(f.Tenants, header(event.HeaderTenantID)) && !letter.FailedAt.Before(f.Since)
}

func anyEntry(deadletter.Entry) bool { return true }

// read yields the letters at the places that match the filter, and ends at the first error.
func (o *Office) read(ctx context.Context, places []deadletter.Place, filter Filter) iter.Seq2[*deadletter.Letter, error] {
	return func(yield func(*deadletter.Letter, error) bool) {
		for letter, err := range o.Letters.Read(ctx, places) {
			if (err != nil || filter.matches(&letter)) && !yield(&letter, err) {
				return
			}
		}
	}
}
