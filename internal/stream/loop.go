package stream

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/relay"
)

// A leg is one lane's part of a round.
type leg struct {
	lane     *lane
	batch    *relay.Batch
	records  []*kgo.Record   // the batch borrows their bytes
	end      kgo.EpochOffset // the position after its last record
	topicID  [16]byte        // a copy, since a fetch sets the lane's while the leg is in flight
	bookmark bookmark
}

// reached is how far the leg is settled without a gap.
func (g leg) reached() position {
	at := position{g.end, g.topicID, g.bookmark}
	for i := range g.batch.Events {
		if e := &g.batch.Events[i]; e.Outcome == relay.Pending {
			at.Offset = e.Origin.Offset
			break
		}
	}
	return at
}

// A flight is a round that is being sent.
type flight struct {
	round *relay.Round
	legs  []leg
	done  chan error
	over  atomic.Bool // it is done, and the brokers are ready for the next
}

func (f *flight) busy() bool { return f != nil && !f.over.Load() }

// turn decides the next round while the last one is still being sent, then sends it.
func (s *Stream) turn(stop, work context.Context) error {
	fetches := s.poll(stop)
	if s.watch.recreated.Swap(false) {
		return errors.New("a raw topic has been recreated")
	}
	if legs := append(s.retries(), s.legs(fetches)...); len(legs) > 0 {
		if err := s.route(stop, work, legs); err != nil {
			return err
		}
	}
	if err := s.releaseHeld(stop, work); err != nil {
		return err
	}
	if s.rebalanceDue.Swap(false) || s.flight != nil && len(s.flight.done) > 0 {
		if err := s.land(); err != nil {
			return err
		}
	}
	return s.commitBetweenRounds(work)
}

// commitBetweenRounds commits, under exactly_once, what rounds that wrote nothing have settled.
// Beside a transaction, or arriving after one, that could undo its commit. So a request that may
// still be on its way ends the session: the broker takes none from a former member.
func (s *Stream) commitBetweenRounds(work context.Context) error {
	if !s.ExactlyOnce || s.flight != nil || len(s.offsets.due()) == 0 {
		return nil
	}
	s.breaks.Take()
	if err := s.offsets.commit(work, s.client); s.breaks.Take() || errors.Is(err, context.DeadlineExceeded) {
		return errors.New("a commit of offsets went unanswered")
	}
	return nil
}

// route leaves its records neither sent nor committed if the router is stopped while it waits.
func (s *Stream) route(stop, work context.Context, legs []leg) error {
	if s.staleLedger {
		if s.Waits.Until(stop, "dead letters", s.Letters.CatchUp) != nil {
			return nil //nolint:nilerr // stopping
		}
		s.staleLedger = false
	}
	began := time.Now()
	round := s.Relay.Decide(work, batches(legs))
	decided := time.Since(began)
	if err := s.land(); err != nil {
		return err
	}
	s.pace.learn(decided, time.Since(began)-decided)
	if err := s.commitBetweenRounds(work); err != nil {
		return err
	}
	// A lane that the last round has just parked will fetch these records again.
	legs = slices.DeleteFunc(legs, func(g leg) bool { return g.lane.parked != nil && !g.batch.Retry })
	round.Batches = batches(legs)
	for i, g := range legs {
		if s.dropRepeats(stop, g.lane, g.batch.Ready()) != nil {
			return nil //nolint:nilerr // stopping
		}
		legs[i].topicID, legs[i].bookmark = g.lane.topicID, g.lane.history.bookmark
	}
	s.launch(work, round, legs, func() (offsets []relay.Offset) {
		for _, g := range legs {
			offsets = append(offsets, g.reached().offset(g.lane.partition))
		}
		return offsets
	})
	return nil
}

func (p position) offset(of partition) relay.Offset {
	return relay.Offset{Topic: of.topic, Partition: of.id, EpochOffset: p.EpochOffset, Metadata: p.metadata()}
}

func batches(legs []leg) []*relay.Batch {
	all := make([]*relay.Batch, len(legs))
	for i := range legs {
		all[i] = legs[i].batch
	}
	return all
}

// launch sends a round in the background. Under exactly_once the offsets go into its transaction.
func (s *Stream) launch(work context.Context, round *relay.Round, legs []leg, offsets func() []relay.Offset) {
	round.Progress = func() relay.Progress { return relay.Progress{Group: s.Group, Member: s.client, Offsets: offsets()} }
	f := &flight{round: round, legs: legs, done: make(chan error, 1)}
	s.flight = f
	go func() {
		err := s.Relay.Send(work, round)
		nextAt := s.Relay.NextAt()
		f.done <- err
		time.Sleep(time.Until(nextAt))
		f.over.Store(true)
		s.nudge()
	}()
}

// land waits for the round in flight, if any, and moves each of its lanes on.
func (s *Stream) land() error {
	f := s.flight
	if f == nil {
		return nil
	}
	s.flight = nil
	if err := <-f.done; err != nil {
		return err
	}
	for _, g := range f.legs {
		s.offsets.settle(g.lane.partition, g.reached(), f.round.Committed)
		s.parkOrResume(g)
		s.recycle(g.batch)
		for _, record := range g.records {
			record.Recycle()
		}
	}
	s.Relay.Release(f.round)
	return nil
}

const mostSpares = 16

func (s *Stream) recycle(batch *relay.Batch) {
	if len(s.spare) < mostSpares {
		clear(batch.Events)
		s.spare = append(s.spare, batch.Events[:0])
	}
}

func (s *Stream) spareEvents() []relay.Event {
	if len(s.spare) == 0 {
		return nil
	}
	last := len(s.spare) - 1
	events := s.spare[last]
	s.spare = s.spare[:last]
	return events
}
