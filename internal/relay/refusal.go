package relay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/internal/waits"
	"github.com/outboxrouter/outbox-router/router"
)

// deliver sends events in order and settles every refusal before it returns.
func (s *sending) deliver(ctx context.Context, slots []slot) error {
	refused, err := s.wave(ctx, slots)
	putOff := s.putOff
	if err == nil && len(refused) > 0 {
		err = s.settle(ctx, len(slots), refused)
	}
	if err != nil || len(putOff) == 0 {
		return err
	}
	return s.deliver(ctx, putOff)
}

// settle deals with the refusals of a wave of the given size.
//
// The broker refuses whole batches, so a refusal for a record's own fault does not say which record.
// Halves are sent again, the earlier first, until the culprit is refused alone.
func (s *sending) settle(ctx context.Context, sent int, refused []refusal) error {
	if topics := s.blamedTogether(refused); len(topics) > 1 {
		for _, slots := range topics {
			if err := s.deliver(ctx, slots); err != nil {
				return err
			}
		}
		return nil
	}
	var again []slot
	stale, suspects := false, false
	for _, a := range refused {
		reason, ownFault := recordFault(a.err)
		switch d := &a.event().Decision; {
		case ownFault && sent > 1:
			if !a.asLetter {
				s.facts.refresh(d.Basis, awaitedMaxAge) // the topic's limit may have changed
			}
			again, suspects = append(again, a.slot), true
		case errors.Is(a.err, kgo.ErrRecordTimeout):
			a.batch.stop(a.index, s.rests.begin(s.topicOf(a.attempt)))
		case a.asLetter:
			stale = true
			s.facts.refresh(s.deadLetterBasis(), awaitedMaxAge)
			a.batch.stop(a.index, waits.Wait{Unready: true, Why: s.unwritable(a.err).Error()})
		case ownFault:
			d.Refuse(reason, fmt.Errorf("topic %s refuses this record; check its max.message.bytes and what else it validates: %w", d.Topic, a.err))
			if !s.trial { // its letter needs no trial
				again = append(again, a.slot)
			}
		default:
			stale = true
			if s.topicRefuses(a) {
				again = append(again, a.slot)
			}
		}
	}
	if stale {
		s.producer.disconnect()
	}
	half := len(again)
	if suspects {
		half = (len(again) + 1) / 2
	}
	if err := s.deliver(ctx, again[:half]); err != nil {
		return err
	}
	return s.deliver(ctx, again[half:])
}

// blamedTogether sorts refusals by topic if one topic may have caused them all: before
// transaction.version 2, the client gives a forbidden topic's error to every record of the transaction.
func (s *sending) blamedTogether(refused []refusal) map[string][]slot {
	forbidden := func(a refusal) bool { return errors.Is(a.err, kerr.TopicAuthorizationFailed) }
	if !s.producer.transactional() || !slices.ContainsFunc(refused, forbidden) {
		return nil
	}
	topics := map[string][]slot{}
	for _, a := range refused {
		topic := s.topicOf(a.attempt)
		topics[topic] = append(topics[topic], a.slot)
	}
	return topics
}

// recordFault recognises the refusals that some record in the batch has caused, for good.
func recordFault(err error) (event.Reason, bool) {
	switch {
	case errors.Is(err, kerr.MessageTooLarge), errors.Is(err, kerr.RecordListTooLarge):
		return event.TooLarge, true
	case errors.Is(err, kerr.InvalidRecord):
		return event.Rejected, true
	}
	return "", false
}

// topicRefuses handles a refusal that is no fault of the event. It reports true if the event is now
// a dead letter, which only a forbidden topic leads to; otherwise its batch waits.
func (s *sending) topicRefuses(a refusal) bool {
	d := &a.event().Decision
	s.facts.refresh(d.Basis, awaitedMaxAge)
	switch {
	case errors.Is(a.err, kerr.UnknownTopicOrPartition), errors.Is(a.err, kerr.UnknownTopicID):
		a.batch.stop(a.index, waits.Wait{Why: fmt.Sprintf("the brokers no longer know topic %s; it is being looked up again", d.Topic)})
		return false
	case !errors.Is(a.err, kerr.TopicAuthorizationFailed):
		a.batch.stop(a.index, waits.Wait{Unready: true, Why: fmt.Sprintf("the brokers refuse records for topic %s; %s, and read their log: %v", d.Topic, checkBrokers, a.err)})
		return false
	}
	if s.refusedSince[d.Topic].IsZero() {
		s.refusedSince[d.Topic] = time.Now()
	}
	absence := router.AbsenceError(d.Basis, topicForbidden)
	if d.Basis.Configured && time.Since(s.refusedSince[d.Topic]) < s.patience {
		a.batch.stop(a.index, s.patientWait(absence))
		return false
	}
	d.Refuse(event.Rejected, absence)
	return true
}

func (r *Relay) unwritable(err error) error {
	fix := "check that it exists and that the router may write to it"
	if reason, _ := recordFault(err); reason == event.TooLarge {
		fix = "raise its max.message.bytes, for example with `outbox-router topics apply`"
	}
	return fmt.Errorf("dead-letter topic %s refuses a record; %s: %w", r.deadLetterTopic, fix, err)
}
