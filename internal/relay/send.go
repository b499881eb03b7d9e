package relay

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/internal/waits"
	"github.com/outboxrouter/outbox-router/router"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

// Send carries out a round's decisions and sets each event's Outcome. Events that are left Pending
// have their batch's Wait set.
//
// It fails when the context ends or a transaction fails. Neither the outcomes nor the ledger may be
// trusted then: the driver must start again from what Kafka holds.
func (r *Relay) Send(ctx context.Context, round *Round) error {
	s := sending{Relay: r, round: round}
	var err error
	if r.producer.transactional() {
		err = s.transact(ctx)
	} else if err = s.deliver(ctx, round.slots()); err == nil && len(s.closed) > 0 {
		err = r.producer.waits.Until(ctx, "dead letters", s.writeTombstones)
	}
	if err != nil {
		r.producer.abort(ctx)
		return err
	}
	r.account(round)
	return nil
}

// NextAt is the time before which no round leaves. It must not be called during a Send.
func (r *Relay) NextAt() time.Time { return r.producer.nextAt }

// sending is the state of one Send.
type sending struct {
	*Relay
	round   *Round
	closed  []deadletter.Entry // letters whose events have now been delivered
	journal []attempt          // all that a transaction has done, for rollBack
	trial   bool               // each wave's transaction is aborted

	// Without a transaction, a letter must not land before the earlier events of its key: were they
	// then lost, a replay would pass them. It is put off to the next wave, with the rest of its key.
	hasEvents  bool // the present wave has
	putOff     []slot
	putOffKeys map[topicKey]bool
}

type topicKey struct{ topic, key string }

// An attempt is one record of a wave.
type attempt struct {
	slot
	asLetter bool
	before   *deadletter.Entry // the event's open letter, if it had one
}

// A refusal is an attempt that the broker refused.
type refusal struct {
	attempt
	err error
}

// wave sends one record for each event that needs one, and returns those that the broker refused.
func (s *sending) wave(ctx context.Context, slots []slot) ([]refusal, error) {
	attempts := make([]attempt, 0, len(slots))
	s.hasEvents, s.putOff, s.putOffKeys = false, nil, map[topicKey]bool{}
	for _, at := range slots {
		if at.index < at.batch.cut && at.event().Outcome == Pending {
			if next, buffered := s.buffer(at); buffered {
				attempts = append(attempts, next)
			}
		}
	}
	errs, err := s.producer.flush(ctx, s.facts.view().Topics)
	if err != nil {
		return nil, err
	}
	if s.trial {
		s.producer.abort(ctx)
	}
	var refused []refusal
	for i, a := range attempts {
		if len(errs) > 0 && errs[i] != nil {
			s.undo(a)
			refused = append(refused, refusal{a, errs[i]})
		} else {
			s.acknowledge(a)
		}
	}
	return refused, nil
}

// buffer adds an event or its letter to the wave, if it needs either. The ledger changes at once,
// because the next event of the same key must see it.
func (s *sending) buffer(at slot) (attempt, bool) {
	e, a := at.event(), attempt{slot: at}
	d := &e.Decision
	if len(s.putOff) > 0 && s.putOffKeys[topicKey{d.Topic, string(d.Key)}] {
		s.putOff = append(s.putOff, at)
		return a, false
	}
	if entry, open := s.ledger.Find(e.Origin); open {
		a.before = new(entry)
	}
	e.blocker = nil
	if blocker, held := s.ledger.Blocker(d.Topic, d.Key, e.Origin); held && s.round.router.KeepsOrder(d.Topic) {
		e.blocker = heldError{blocker}
	}
	switch replayed := e.Replay != nil && e.Replay.Attempts > 0; {
	case replayed && (a.before == nil || e.blocker != nil):
		s.finish(a, Blocked)
		return a, false
	case e.Skip != "":
		s.ledger.Close(e.Origin)
		s.finish(a, Skipped)
		return a, false
	case d.Action == router.Publish && e.blocker == nil:
		if s.rests.resting(d.Topic) {
			at.batch.stop(at.index, restWait(d.Topic))
			return a, false
		}
		if a.before != nil {
			s.ledger.Close(e.Origin)
		}
		s.producer.add(d.Topic, 0, d.Key, d.Value, d.Headers)
		s.hasEvents = true
		return a, true
	case s.hasEvents && !s.producer.transactional() && (e.blocker != nil || d.Holds && s.round.router.KeepsOrder(d.Topic)):
		s.putOff, s.putOffKeys[topicKey{d.Topic, string(d.Key)}] = append(s.putOff, at), true
		return a, false
	}
	a.asLetter = true
	buffered := s.bufferLetter(&a)
	return a, buffered
}

func (s *sending) bufferLetter(a *attempt) bool {
	topic := s.round.view.Topics[s.deadLetterTopic]
	if topic == nil || topic.Absence != "" {
		a.batch.stop(a.index, s.deadLetterTopicWait(topic))
		return false
	}
	if s.rests.resting(s.deadLetterTopic) {
		a.batch.stop(a.index, restWait(s.deadLetterTopic))
		return false
	}
	letter := s.letter(a.event())
	// One key's letters share a partition, so that a reader meets them in order.
	place := deadletter.Place{Partition: int32(crc32.ChecksumIEEE(letter.Key) % uint32(topic.Partitions)), Offset: deadletter.Unread}
	if a.before != nil {
		place.Partition = a.before.Place.Partition
	}
	a.before = nil
	if before, wasOpen := s.ledger.Open(s.ledger.Entry(&letter, place)); wasOpen {
		a.before = new(before)
	}
	s.producer.add(s.deadLetterTopic, place.Partition, letter.Origin.Key(s.pipeline), letter.Value, letter.Headers())
	return true
}

func (s *sending) letter(e *Event) deadletter.Letter {
	d := e.Decision
	if e.blocker != nil {
		d.Refuse(event.Held, e.blocker)
		d.Holds = true
	}
	letter := deadletter.Letter{
		Pipeline: s.pipeline, Origin: e.Origin, Format: e.Format, Value: e.Value,
		Reason: d.Reason, Error: d.Err.Error(), TargetTopic: d.Topic, Key: d.Key, Holds: d.Holds,
		Attempts: 1, FailedAt: time.Now(), EventHeaders: d.Headers,
	}
	if e.Replay != nil {
		letter.Attempts += e.Replay.Attempts
		letter.EventHeaders = slices.DeleteFunc(slices.Clone(d.Headers), func(h event.Header) bool {
			return h.Key == event.HeaderReplayCount || h.Key == event.HeaderReplayEdited
		})
	}
	return letter
}

type heldError struct{ blocker deadletter.Origin }

func (e heldError) Error() string {
	return fmt.Sprintf("an earlier event of this topic and key is an open dead letter (%s partition %d offset %d); it follows when that is replayed or discarded",
		e.blocker.Topic, e.blocker.Partition, e.blocker.Offset)
}

func (s *sending) deadLetterTopicWait(topic *router.Topic) waits.Wait {
	s.facts.refresh(s.deadLetterBasis(), awaitedMaxAge)
	if topic == nil {
		return waits.Wait{}
	}
	return waits.Wait{Unready: true, Why: "a dead letter cannot be written: " + router.AbsenceError(s.deadLetterBasis(), topic.Absence).Error()}
}

func (r *Relay) deadLetterBasis() router.Basis {
	return router.Basis{Kind: router.KindTopic, Name: r.deadLetterTopic, Configured: true}
}

func (s *sending) topicOf(a attempt) string {
	if a.asLetter {
		return s.deadLetterTopic
	}
	return a.event().Decision.Topic
}

func (s *sending) acknowledge(a attempt) {
	delete(s.rests, s.topicOf(a))
	if a.asLetter {
		s.finish(a, DeadLettered)
		return
	}
	delete(s.refusedSince, a.event().Decision.Topic)
	s.finish(a, Routed)
}

func (s *sending) finish(a attempt, outcome Outcome) {
	a.event().Outcome = outcome
	if a.before != nil && (outcome == Routed || outcome == Skipped) {
		s.closed = append(s.closed, *a.before)
	}
	if s.producer.transactional() {
		s.journal = append(s.journal, a)
	}
}

// undo takes back what buffer did to the ledger.
func (s *sending) undo(a attempt) {
	if a.asLetter {
		s.ledger.TakeBack(a.event().Origin, a.before)
	} else if a.before != nil {
		s.ledger.Open(*a.before)
	}
}

// rollBack takes back all that an aborted transaction did.
func (s *sending) rollBack() {
	for _, a := range slices.Backward(s.journal) {
		s.undo(a)
		a.event().Outcome = Pending
	}
	s.journal, s.closed = s.journal[:0], s.closed[:0]
}

// writeTombstones closes the letters whose events were acknowledged, and only those.
func (s *sending) writeTombstones(ctx context.Context) error {
	for _, entry := range s.closed {
		s.producer.add(s.deadLetterTopic, entry.Place.Partition, entry.Origin.Key(s.pipeline), nil, nil)
	}
	return s.flushLetters(ctx)
}

func (r *Relay) flushLetters(ctx context.Context) error {
	refusals, err := r.producer.flush(ctx, r.facts.view().Topics)
	for _, refusal := range refusals {
		r.producer.abort(ctx)
		return r.unwritable(refusal)
	}
	return err
}
