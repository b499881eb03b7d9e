package relay

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/internal/waits"
	"github.com/outboxrouter/outbox-router/router"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

// Send carries out a round's decisions and sets each event's Outcome. Events that are left Pending
// have their batch's Wait set. It fails only when the context ends, and then no outcome may be trusted.
func (r *Relay) Send(ctx context.Context, round *Round) error {
	s := sending{Relay: r, round: round}
	if err := s.deliver(ctx, round.slots()); err != nil {
		return err
	}
	if err := s.closeLetters(ctx); err != nil {
		return err
	}
	r.account(round)
	return nil
}

// sending is the state of one Send.
type sending struct {
	*Relay
	round  *Round
	closed []closure // letters whose events have now been delivered
}

type closure struct {
	origin    deadletter.Origin
	partition int32
}

// An attempt is one record of a wave.
type attempt struct {
	slot
	hadLetter bool  // the event had an open letter before
	partition int32 // where its letter is, or is to go
	err       error
}

// wave sends one record for each event that needs one, and returns those that the broker refused.
func (s *sending) wave(ctx context.Context, slots []slot) ([]attempt, error) {
	attempts := make([]attempt, 0, len(slots))
	for _, at := range slots {
		switch e := at.event(); {
		case at.index >= at.batch.cut || e.Outcome != Pending:
		case e.Skip != "":
			e.Outcome = Skipped
		default:
			if next, ok := s.buffer(at); ok {
				attempts = append(attempts, next)
			}
		}
	}
	refusals, err := s.producer.flush(ctx, s.round.view.Topics)
	if err != nil {
		return nil, err
	}
	var refused []attempt
	for i := range attempts {
		a := &attempts[i]
		if len(refusals) > 0 && refusals[i] != nil {
			a.err = refusals[i]
			s.undo(a)
			refused = append(refused, *a)
			continue
		}
		s.acknowledge(a)
	}
	return refused, nil
}

// buffer adds an event or its letter to the wave. The ledger changes at once, because the next
// event of the same key must see it.
func (s *sending) buffer(at slot) (attempt, bool) {
	e := at.event()
	d := &e.Decision
	a := attempt{slot: at}
	a.partition, a.hadLetter = s.ledger.Find(e.Origin)

	if blocker, held := s.ledger.Blocker(d.Topic, d.Key, e.Origin); held && s.round.router.KeepsOrder(d.Topic) {
		d.Refuse(event.Held, heldError{blocker})
		d.Holds = true
	}
	if d.Action == router.Publish {
		if a.hadLetter {
			s.ledger.Close(e.Origin)
		}
		s.producer.add(d.Topic, 0, d.Key, d.Value, d.Headers)
		return a, true
	}

	topic := s.round.view.Topics[s.deadLetterTopic]
	if topic == nil || topic.Absence != "" {
		at.batch.stop(at.index, s.deadLetterTopicWait(topic))
		return a, false
	}
	if !a.hadLetter {
		// One key's letters share a partition, so that a reader meets them in order.
		a.partition = int32(crc32.ChecksumIEEE(d.Key) % uint32(topic.Partitions))
	}
	letter := s.letter(e)
	s.ledger.Open(&letter, a.partition)
	s.producer.add(s.deadLetterTopic, a.partition, e.Origin.Key(s.pipeline), letter.Value, letter.Headers())
	return a, true
}

func (s *sending) letter(e *Event) deadletter.Letter {
	d := &e.Decision
	letter := deadletter.Letter{
		Pipeline: s.pipeline, Origin: e.Origin, Format: deadletter.RawRecord, Value: e.Value,
		Reason: d.Reason, TargetTopic: d.Topic, Key: d.Key, Holds: d.Holds,
		Attempts: 1, FailedAt: time.Now(), EventHeaders: d.Headers,
	}
	if d.Err != nil {
		letter.Error = d.Err.Error()
	}
	return letter
}

type heldError struct{ blocker deadletter.Origin }

func (e heldError) Error() string {
	return fmt.Sprintf("an earlier event of this topic and key is an open dead letter: %s partition %d offset %d",
		e.blocker.Topic, e.blocker.Partition, e.blocker.Offset)
}

func (s *sending) deadLetterTopicWait(topic *router.Topic) waits.Wait {
	basis := router.Basis{Kind: router.KindTopic, Name: s.deadLetterTopic, Configured: true}
	s.facts.refresh(basis, awaitedMaxAge)
	if topic == nil {
		return waits.Wait{}
	}
	return waits.Wait{Unready: true, Why: "a dead letter cannot be written: " + router.AbsenceError(basis, topic.Absence).Error()}
}

func (s *sending) acknowledge(a *attempt) {
	e := a.event()
	if e.Decision.Action != router.Publish {
		e.Outcome = DeadLettered
		return
	}
	e.Outcome = Routed
	delete(s.refusedSince, e.Decision.Topic)
	if a.hadLetter {
		s.closed = append(s.closed, closure{e.Origin, a.partition})
	}
}

// undo takes back what buffer did to the ledger.
func (s *sending) undo(a *attempt) {
	switch e := a.event(); {
	case a.hadLetter:
		letter := s.letter(e)
		s.ledger.Open(&letter, a.partition)
	case e.Decision.Action != router.Publish:
		s.ledger.Close(e.Origin)
	}
}

// closeLetters writes the tombstones of letters whose events were acknowledged, and only then.
func (s *sending) closeLetters(ctx context.Context) error {
	if len(s.closed) == 0 {
		return nil
	}
	return s.producer.waits.Until(ctx, "dead letters", func(ctx context.Context) error {
		for _, c := range s.closed {
			s.producer.add(s.deadLetterTopic, c.partition, c.origin.Key(s.pipeline), nil, nil)
		}
		refusals, err := s.producer.flush(ctx, s.round.view.Topics)
		for _, refusal := range refusals {
			s.producer.disconnect()
			return errors.New(s.unwritable(refusal).Why)
		}
		return err
	})
}
