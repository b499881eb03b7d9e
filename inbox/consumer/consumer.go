// Package consumer reads a topic's events into a handler, through an inbox, so that each has its
// effect once. It tries failures again, and keeps those that cannot succeed as dead letters.
package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/router/deadletter"
	"github.com/outboxrouter/outbox-router/schema/registry"
)

// Config holds a consumer's settings. Brokers and Topic are required.
type Config struct {
	Brokers     []string
	Topic       string   // the full name, prefix included
	RegistryURL string   // needed unless the values are plain JSON
	Types       []string // events of other types are passed over; any if empty

	// Tombstones lets records with a null value reach the handler, which must then check
	// Message.Tombstone. Otherwise they become dead letters.
	Tombstones bool

	// RegistryContext is the context of the topic's subjects, such as ".eu", or "." for the default one.
	// If it is empty, the consumer waits at a schema id to which two contexts give different schemas.
	RegistryContext string

	// RetryTiers are rising waits, such as 5 and 30 minutes. An event that keeps failing sits out
	// each in a topic of its own, while later events go ahead: tiers give up order.
	RetryTiers []time.Duration
	// Attempts is how often an event is tried in place, before it goes to the next tier or, after
	// the last, becomes a letter. If zero, it is 3 with tiers, and unlimited without.
	Attempts int
	// Backoff is the first wait in place. It doubles up to 30 seconds. If zero, it is 100 ms.
	Backoff time.Duration

	Kafka    []kgo.Opt      // such as TLS and SASL
	Registry []sr.ClientOpt // such as credentials
	Logger   *slog.Logger   // slog.Default() if nil
}

// A Message is an event with its payload, decoded as by encoding/json.
type Message[T any] struct {
	event.Event
	Payload T
	// Tombstone says that the record's value is null, which clears its key. Payload is then zero.
	Tombstone bool
	Attempt   int // counts from 1, through tiers and replays; tries in place are forgotten in a restart
}

// A Handler gives an event its effect, within tx. An event that it writes to the outbox with ctx has
// this one as its cause. It runs for several partitions at once, and must return when ctx ends.
//
// An error rolls tx back, and the event is tried again, unless the error is [Permanent].
type Handler[Tx, T any] func(ctx context.Context, tx Tx, m Message[T]) error

// An Inbox remembers which events have had their effect. Package inbox has it for pgx and database/sql.
type Inbox[Tx any] interface {
	Consumer() string
	Once(ctx context.Context, e event.Event, handle func(ctx context.Context, tx Tx) error) (handled bool, err error)
	Prune(ctx context.Context) (pruned int64, err error)
}

// Permanent marks an error that no further try can mend: the event becomes a letter at once.
// Errors that wrap [event.ErrInvalid] count as permanent too. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &fatal{event.HandlerFailed, err}
}

// A fatal error ends the tries of an event.
type fatal struct {
	reason event.Reason
	error
}

func (f *fatal) Unwrap() error { return f.error }

// A Consumer reads one topic. Its consumer group has the name of its inbox's consumer, and starts
// at the topic's beginning.
type Consumer struct {
	config  Config // with defaults
	name    string
	log     *slog.Logger
	stages  map[string]stage
	decoder *registry.Decoder // nil without a registry

	// handle decodes the payload, which is nil for a tombstone, and runs the handler in the inbox.
	// It reports whether the handler ran.
	handle func(ctx context.Context, e event.Event, payload []byte, attempt int) (ran bool, err error)
	prune  func(ctx context.Context) (int64, error)
}

// A stage is one of the topics that a consumer reads.
type stage struct {
	wait time.Duration // from the failure that sent an event here
	next string        // the tier for an event that keeps failing here; empty after the last
}

// New checks the configuration and returns a consumer. It connects to nothing.
func New[Tx, T any](in Inbox[Tx], config Config, handler Handler[Tx, T]) (*Consumer, error) {
	if err := config.check(in.Consumer()); err != nil {
		return nil, fmt.Errorf("consumer: %w", err)
	}
	config.Backoff = cmp.Or(config.Backoff, 100*time.Millisecond)
	if len(config.RetryTiers) > 0 {
		config.Attempts = cmp.Or(config.Attempts, 3)
	}
	c := &Consumer{
		config: config, name: in.Consumer(), stages: config.stages(), prune: in.Prune,
		log: cmp.Or(config.Logger, slog.Default()).With("consumer", in.Consumer()),
	}
	c.handle = func(ctx context.Context, e event.Event, payload []byte, attempt int) (ran bool, err error) {
		_, err = in.Once(ctx, e, func(ctx context.Context, tx Tx) error {
			ran = true
			m := Message[T]{Event: e, Attempt: attempt, Tombstone: payload == nil}
			if !m.Tombstone {
				if err := unmarshal(payload, &m.Payload); err != nil {
					return err
				}
			}
			return handler(ctx, tx, m)
		})
		return ran, err
	}
	if config.RegistryURL != "" {
		client, err := sr.NewClient(append([]sr.ClientOpt{sr.URLs(config.RegistryURL)}, config.Registry...)...)
		if err != nil {
			return nil, fmt.Errorf("consumer: %w", err)
		}
		c.decoder = registry.NewDecoder(registry.NewReader(client))
	}
	return c, nil
}

func (c *Config) check(name string) error {
	legal := regexp.MustCompile(`^[a-zA-Z0-9._-]+$`).MatchString
	switch {
	case len(c.Brokers) == 0:
		return errors.New("Config.Brokers is empty; give at least one host:port")
	case !legal(c.Topic):
		return fmt.Errorf("Config.Topic %q is no topic's name; give the full one, of a-z, A-Z, 0-9, '.', '_' and '-'", c.Topic)
	case !legal(name):
		return fmt.Errorf("the inbox's consumer %q names the group and its letters; use only a-z, A-Z, 0-9, '.', '_' and '-'", name)
	case c.RegistryContext != "" && (c.RegistryContext[0] != '.' || !legal(c.RegistryContext)):
		return fmt.Errorf(`Config.RegistryContext %q is no context's name; give ".eu" for subjects that start with :.eu:, or "." for the default`, c.RegistryContext)
	case c.Attempts < 0 || c.Backoff < 0:
		return errors.New("Config.Attempts and Config.Backoff cannot be negative; leave them zero for their defaults")
	}
	if err := deadletter.CheckTiers(c.RetryTiers); err != nil {
		return fmt.Errorf("Config.RetryTiers: %w", err)
	}
	return nil
}

// subject tells the decoder in which context the ids are.
func (c *Config) subject() string {
	switch {
	case len(c.RegistryContext) > 1:
		return ":" + c.RegistryContext + ":"
	case c.RegistryContext == "." || strings.Contains(c.RegistryURL, "/contexts/"):
		return ""
	}
	return registry.AnyContext
}

func (c *Config) stages() map[string]stage {
	stages, next := map[string]stage{}, ""
	for _, wait := range slices.Backward(c.RetryTiers) {
		topic := deadletter.TierTopic(c.Topic, wait)
		stages[topic], next = stage{wait, next}, topic
	}
	stages[c.Topic], stages[deadletter.ReplayTopic(c.Topic)] = stage{next: next}, stage{next: next}
	return stages
}
