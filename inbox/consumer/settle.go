package consumer

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/internal/letters"
	"github.com/outboxrouter/outbox-router/router/deadletter"
	"github.com/outboxrouter/outbox-router/schema/registry"
)

const longestBackoff = 30 * time.Second

// tombstoneMark is the header by which a letter tells a null value from an empty one.
const tombstoneMark = "consumed_tombstone"

// settle sees to it that the record's event is handled, or is in a tier or the dead-letter topic.
func (s *session) settle(ctx context.Context, source deadletter.Source, record *kgo.Record) bool {
	letter, ours := s.open(source, record)
	if !ours {
		return true
	}
	// Passing over it would lose it, so its partition waits for a release that can read it.
	if letter.Format != deadletter.Consumed {
		return s.persist(ctx, "a retry topic is held up", letter.CheckFormat, "topic", source.Topic)
	}
	e, invalid := event.Parse(letter.Key, letter.EventHeaders)
	delete(e.Headers, tombstoneMark)
	if len(s.config.Types) > 0 && e.Type != "" && !slices.Contains(s.config.Types, e.Type) {
		return true
	}
	at := s.stages[source.Topic]
	// The clock that dated the failure may be ahead of ours.
	if !sleep(ctx, min(at.wait, time.Until(letter.FailedAt.Add(at.wait)))) {
		return false
	}
	failure := &fatal{event.InvalidEvent, invalid}
	if invalid == nil {
		var settled bool
		if failure, settled = s.tryInPlace(ctx, e, &letter); failure == nil {
			return settled
		}
	}

	topic := s.letterTopic()
	if failure.reason == event.RetriesExhausted && at.next != "" {
		topic = at.next
	}
	letter.Reason, letter.Error, letter.FailedAt = failure.reason, failure.Error(), time.Now()
	write := func() error { return s.client.ProduceSync(ctx, letters.Record(topic, &letter)).FirstErr() }
	if !s.persist(ctx, "a failed event cannot be written to "+topic+"; check the brokers, and that this login may write the topic", write, "event_id", e.ID) {
		return false
	}
	// The error may quote the payload, so only the letter has it.
	s.log.Warn("the event was set aside; if it ends as a letter, `outbox-router dlq list --dlq "+s.letterTopic()+"` says why",
		"event_id", e.ID, "event_type", e.Type, "reason", failure.reason, "topic", topic)
	return true
}

// open gives the letter that a record would become or, in a retry topic, is. Those topics are shared
// with the topic's other consumers.
func (c *Consumer) open(source deadletter.Source, record *kgo.Record) (letter deadletter.Letter, ours bool) {
	if source.Topic != c.config.Topic {
		letter, ok := letters.Parse(record)
		return letter, ok && letter.Format.OfConsumer() && letter.Pipeline == c.name
	}
	letter = deadletter.Letter{
		Pipeline: c.name, Format: deadletter.Consumed, TargetTopic: source.Topic,
		Origin: deadletter.Origin{Source: source, Offset: record.Offset, TimeMs: record.Timestamp.UnixMilli()},
		Key:    record.Key, Value: record.Value, EventHeaders: letters.Headers(record),
	}
	letter.EventHeaders = slices.DeleteFunc(letter.EventHeaders, func(h event.Header) bool { return h.Key == tombstoneMark })
	if letter.Value == nil {
		letter.Value = []byte{} // no value would close the letter
		letter.EventHeaders = append(letter.EventHeaders, event.Header{Key: tombstoneMark, Value: []byte("true")})
	}
	return letter, true
}

// valueOf gives the consumed record's value: nil for a tombstone, unless a replay has given it a payload.
func valueOf(letter *deadletter.Letter) []byte {
	if len(letter.Value) == 0 && event.HeaderValue(letter.EventHeaders, tombstoneMark) != nil {
		return nil
	}
	return letter.Value
}

// tryInPlace gives the failure that ends the tries, or else says whether the event is handled.
// A try that did not reach the handler is an outage of the database or the registry, and does not count.
func (c *Consumer) tryInPlace(ctx context.Context, e event.Event, letter *deadletter.Letter) (failure *fatal, handled bool) {
	earlier := letter.Attempts
	handled = c.persist(ctx, "the event failed", func() error {
		ran, err := c.try(ctx, e, valueOf(letter), letter.Attempts+1)
		if err == nil || ctx.Err() != nil { // being stopped is not the event's fault
			return err
		}
		if errors.Is(err, event.ErrInvalid) {
			err = Permanent(err)
		}
		marked, isFatal := errors.AsType[*fatal](err)
		if ran || isFatal {
			letter.Attempts++
		}
		switch {
		case isFatal:
			failure = &fatal{marked.reason, err}
		case ran && letter.Attempts-earlier == c.config.Attempts:
			failure = &fatal{event.RetriesExhausted, err}
		default:
			return err
		}
		return nil
	}, "event_id", e.ID, "event_type", e.Type)
	return failure, handled
}

func (c *Consumer) try(ctx context.Context, e event.Event, value []byte, attempt int) (ran bool, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			stack := debug.Stack()
			c.log.Error("the handler panicked", "event_id", e.ID, "stack", string(stack))
			err = &fatal{event.HandlerPanicked, fmt.Errorf("panic: %v", cause)}
		}
	}()
	if value == nil && !c.config.Tombstones {
		return false, &fatal{event.Undecodable, errors.New("the record is a tombstone; set Config.Tombstones, and check Message.Tombstone in the handler")}
	}
	payload, err := letters.Payload(ctx, c.decoder, value, c.config.subject())
	switch {
	case errors.Is(err, registry.ErrUndecodable):
		return false, &fatal{event.Undecodable, err}
	case errors.Is(err, registry.ErrAmbiguousID):
		return false, fmt.Errorf(`%w; name the topic's in Config.RegistryContext, or "." for the default`, err)
	case errors.Is(err, letters.ErrNoRegistry):
		return false, fmt.Errorf("%w; set Config.RegistryURL", err)
	case err != nil:
		return false, err
	}
	return c.handle(ctx, e, payload, attempt)
}

// unmarshal keeps a number exact even where the type is any.
func unmarshal(payload []byte, into any) error {
	if !json.Valid(payload) {
		return &fatal{event.Undecodable, errors.New("the value is neither JSON nor in the registry's wire format")}
	}
	in := json.NewDecoder(bytes.NewReader(payload))
	in.UseNumber()
	if err := in.Decode(into); err != nil {
		return &fatal{event.Undecodable, fmt.Errorf("the payload does not fit the handler's type: %w", err)}
	}
	return nil
}

// persist calls try until it succeeds, and reports false if ctx ends first.
func (c *Consumer) persist(ctx context.Context, trouble string, try func() error, about ...any) bool {
	waits := backoff.ExponentialBackOff{
		InitialInterval: c.config.Backoff, MaxInterval: max(longestBackoff, c.config.Backoff), Multiplier: 2, RandomizationFactor: 0.2,
	}
	for {
		err := try()
		if err == nil || ctx.Err() != nil {
			return err == nil
		}
		wait := waits.NextBackOff()
		c.log.With(about...).Warn(trouble, "error", err, "next_try_in", wait)
		if !sleep(ctx, wait) {
			return false
		}
	}
}

func sleep(ctx context.Context, wait time.Duration) (completed bool) {
	if wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
