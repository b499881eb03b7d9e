package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/relay"
)

// A leg is one lane's part of a round.
type leg struct {
	lane  *lane
	batch *relay.Batch
	end   kgo.EpochOffset // the position after its last record
}

// A flight is a round that is being sent.
type flight struct {
	round *relay.Round
	legs  []leg
	done  chan error
}

// turn decides the next round while the last one is still being sent, then sends it.
// Stop ends the wait for records; work ends what is under way.
func (s *Stream) turn(stop, work context.Context) error {
	fetches := s.poll(stop)
	legs := append(s.retries(), s.legs(fetches)...)
	if s.staleLedger && len(legs) > 0 {
		if err := s.Waits.Until(stop, "dead letters", s.Letters.CatchUp); err != nil {
			return nil //nolint:nilerr // stopping; these records are neither sent nor committed
		}
		s.staleLedger = false
	}
	if len(legs) > 0 {
		round := s.Relay.Decide(work, batches(legs))
		if err := s.land(); err != nil {
			return err
		}
		s.launch(work, round, legs)
	}
	if s.rebalanceDue.Swap(false) || s.flight != nil && len(s.flight.done) > 0 {
		return s.land()
	}
	return nil
}

// poll waits for records, or until there is something else to do.
func (s *Stream) poll(stop context.Context) kgo.Fetches {
	var retry <-chan time.Time
	for _, l := range s.lanes {
		if !l.unreadableAt.IsZero() && time.Since(l.unreadableAt) > fetchErrorLife {
			s.readable(l)
		}
		if retry == nil && (l.parked != nil || !l.unreadableAt.IsZero()) {
			retry = time.After(retryEvery)
		}
	}
	if s.flight == nil {
		s.client.AllowRebalance()
	}
	ctx, cancel := context.WithCancel(stop)
	polled, woken := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(woken)
		select {
		case <-s.wake:
		case <-retry:
		case <-polled:
		}
		cancel()
	}()
	fetches := s.client.PollFetches(ctx)
	close(polled)
	<-woken // so that it cannot take a nudge that is meant for the next poll
	fetches.EachError(s.fetchFailed)
	return fetches
}

func (s *Stream) nudge() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// fetchFailed reports the errors that the client does not retry in silence.
func (s *Stream) fetchFailed(topic string, id int32, err error) {
	_, ofGroup := errors.AsType[*kgo.ErrGroupSession](err)
	_, lost := errors.AsType[*kgo.ErrDataLoss](err)
	switch p := (partition{topic, id}); {
	case errors.Is(err, context.Canceled):
	case ofGroup:
		if !s.joined.Load() {
			s.Waits.Report(groupWaiter, fmt.Errorf("not a member of consumer group %s: %w", s.Group, err))
		}
	case lost:
		s.Log.Error("the brokers have lost records of the raw topic", "error", err)
	case s.lanes[p] != nil:
		s.lanes[p].unreadableAt = time.Now()
		s.Waits.Report(p.String(), fmt.Errorf("raw topic %s cannot be read: %w", topic, err))
	}
}

// A fetch error comes again for as long as its cause lasts, but nothing tells of an idle partition's recovery.
const fetchErrorLife = 20 * time.Second

func (s *Stream) readable(l *lane) {
	l.unreadableAt = time.Time{}
	s.Waits.Clear(l.String())
}

func (s *Stream) legs(fetches kgo.Fetches) []leg {
	var legs []leg
	now := time.Now()
	for _, fetch := range fetches {
		for _, topic := range fetch.Topics {
			for _, fetched := range topic.Partitions {
				l := s.lanes[partition{topic.Topic, fetched.Partition}]
				if l == nil || len(fetched.Records) == 0 {
					continue
				}
				if !l.unreadableAt.IsZero() {
					s.readable(l)
				}
				last := fetched.Records[len(fetched.Records)-1]
				batch := &relay.Batch{Events: l.events(s.spareEvents(), topic.TopicID, fetched.Records, now), CheckKeys: s.checksKeys(l)}
				legs = append(legs, leg{l, batch, kgo.EpochOffset{Epoch: last.LeaderEpoch, Offset: last.Offset + 1}})
			}
		}
	}
	return legs
}

func (s *Stream) retries() []leg {
	var legs []leg
	for _, l := range s.lanes {
		if p := l.parked; p != nil && !p.inFlight && time.Since(p.since) >= retryEvery {
			p.inFlight = true
			batch := &relay.Batch{Events: s.spareEvents(), CheckKeys: s.checksKeys(l), Retry: true}
			for _, input := range p.inputs {
				batch.Events = append(batch.Events, relay.Event{Input: input})
			}
			legs = append(legs, leg{l, batch, p.resume})
		}
	}
	return legs
}

func (s *Stream) checksKeys(l *lane) bool {
	return s.CheckKeys && (l.id > 0 || s.watch.partitions(l.topic) > 1)
}

func batches(legs []leg) []*relay.Batch {
	all := make([]*relay.Batch, len(legs))
	for i := range legs {
		all[i] = legs[i].batch
	}
	return all
}

func (s *Stream) launch(work context.Context, round *relay.Round, legs []leg) {
	// A lane that the last round has just parked will fetch these records again.
	legs = slices.DeleteFunc(legs, func(g leg) bool { return g.lane.parked != nil && !g.batch.Retry })
	round.Batches = batches(legs)
	f := &flight{round, legs, make(chan error, 1)}
	s.flight = f
	go func() {
		f.done <- s.Relay.Send(work, round)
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
		s.settle(g)
		if len(s.spare) < mostSpares {
			clear(g.batch.Events)
			s.spare = append(s.spare, g.batch.Events[:0])
		}
	}
	s.Relay.Release(f.round)
	return nil
}

const mostSpares = 16

func (s *Stream) spareEvents() []relay.Event {
	if len(s.spare) == 0 {
		return nil
	}
	last := len(s.spare) - 1
	events := s.spare[last]
	s.spare = s.spare[:last]
	return events
}
