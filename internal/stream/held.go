package stream

import (
	"context"
	"slices"
	"time"

	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

const releaseEvery = 250 * time.Millisecond

// releaseHeld sends on the held letters whose blocker has been replayed or discarded. It does so
// between two rounds of the raw topic, so that a busy key's last letter goes before its next event.
func (s *Stream) releaseHeld(stop, work context.Context) error {
	if time.Now().Before(s.releaseAt) {
		return nil
	}
	s.releaseAt = time.Now().Add(releaseEvery)
	if !s.Held.Waiting(s.owns) {
		return nil
	}
	if err := s.land(); err != nil {
		return err
	}
	round, more := s.Held.Decide(stop, s.owns)
	if round == nil {
		return nil
	}
	// The offset stays where it is. Committing it is what fences an instance that has been replaced.
	owner := s.ownerOf(round.Batches[0].Events[0].Origin.Source)
	at, _ := s.offsets.position(owner)
	s.launch(work, round, nil, func() []relay.Offset { return []relay.Offset{at.offset(owner)} })
	if more {
		s.releaseAt = time.Now()
	}
	return nil
}

func (s *Stream) owns(source deadletter.Source) bool {
	_, owned := s.offsets.position(s.ownerOf(source))
	return owned
}

// ownerOf gives the partition whose owner releases a source's letters. Those of a source that the
// group does not read, such as a repair's, go with its first partition.
func (s *Stream) ownerOf(source deadletter.Source) partition {
	if source.Partition >= 0 && slices.Contains(s.Topics, source.Topic) && int(source.Partition) < s.watch.incarnation(source.Topic).Partitions {
		return partition{source.Topic, source.Partition}
	}
	return partition{slices.Min(s.Topics), 0}
}
