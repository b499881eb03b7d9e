package stream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/internal/scan"
)

// A fetch error comes again for as long as its cause lasts, but nothing tells of an idle partition's recovery.
const fetchErrorLife = 20 * time.Second

// poll waits for records, or until there is something else to do.
func (s *Stream) poll(stop context.Context) kgo.Fetches {
	patience := time.Until(s.releaseAt)
	for _, l := range s.lanes {
		if !l.unreadableAt.IsZero() && time.Since(l.unreadableAt) > fetchErrorLife {
			s.readable(l)
		}
		if l.parked != nil {
			patience = min(patience, retryEvery)
		}
	}
	if s.flight == nil {
		s.client.AllowRebalance()
	}
	fetches := s.fetch(stop, patience)
	// A round cannot leave before the one in flight is over, so a small one takes in what arrives until then.
	for s.pace.begin(fetches); s.pace.wantsMore() && s.flight.busy() && !s.rebalanceDue.Load() && stop.Err() == nil; {
		// Empty answers would pile up for as long as an outage lasts.
		if more := s.fetch(stop, fetchWait); !more.Empty() {
			fetches = append(fetches, more...)
			s.pace.add(more)
		}
	}
	return fetches
}

func (s *Stream) fetch(stop context.Context, patience time.Duration) kgo.Fetches {
	// Not a deadline: with one that has passed, the client would hand over nothing that it has buffered.
	ctx, cancel := context.WithCancel(stop)
	polled, woken := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(woken)
		select {
		case <-s.wake:
		case <-time.After(max(patience, time.Millisecond)):
		case <-polled:
		}
		cancel()
	}()
	fetches := s.client.PollFetches(ctx)
	// A poll that gave up with nothing has taken none of what is being unpacked.
	if !errors.Is(fetches.Err0(), context.Canceled) {
		s.budget.Renew()
	}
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
	case errors.Is(err, context.Canceled), errors.Is(err, scan.ErrBudgetSpent):
	case ofGroup:
		if !s.joined.Load() {
			s.Waits.Report(groupWaiter, fmt.Errorf("not a member of consumer group %s; check the brokers, and that this login may Read the group: %w", s.Group, err))
		}
	case lost:
		s.watch.gap(truncation, err.Error())
	case s.lanes[p] != nil:
		s.lanes[p].unreadableAt = time.Now()
		s.Waits.Report(p.String(), fmt.Errorf("raw topic %s cannot be read: %w", topic, scan.Explain(err)))
	}
}

func (s *Stream) readable(l *lane) {
	l.unreadableAt = time.Time{}
	s.Waits.Clear(l.String())
}

// legs turns fetched records into each lane's part of a round.
func (s *Stream) legs(fetches kgo.Fetches) []leg {
	var legs []leg
	now, places := time.Now(), map[*lane]int{}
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
				l.topicID = topic.TopicID
				s.follow(l, fetched)
				place, begun := places[l]
				if !begun {
					place, places[l] = len(legs), len(legs)
					legs = append(legs, leg{lane: l, batch: &relay.Batch{Events: s.spareEvents(), CheckKeys: s.checksKeys(l)}})
				}
				g, last := &legs[place], fetched.Records[len(fetched.Records)-1]
				l.next = last.Offset + 1
				g.batch.Events, g.records = l.events(g.batch.Events, fetched.Records, now), append(g.records, fetched.Records...)
				g.end = kgo.EpochOffset{Epoch: last.LeaderEpoch, Offset: l.next}
			}
		}
	}
	return legs
}

// follow checks that a fetch goes on where the last one, or the last owner, ended.
func (s *Stream) follow(l *lane, fetched kgo.FetchPartition) {
	first := fetched.Records[0].Offset
	if l.history == nil {
		committed, _ := s.offsets.position(l.partition)
		l.next, l.history = committed.Offset, newHistory(committed.bookmark, first)
	}
	s.watch.expired(l.partition, l.next, min(first, fetched.LogStartOffset))
	if first < l.next {
		s.Log.Warn("the raw partition is read again from an earlier offset, because the expected one is gone; events may repeat, and `outbox-router verify` finds any that are missing",
			"partition", l.String(), "expected", l.next, "offset", first)
	}
	if l.next < 0 || first < l.next {
		l.history = newHistory(bookmark{floor: first, markAt: first}, first)
	}
}

func (s *Stream) checksKeys(l *lane) bool {
	return s.CheckKeys && (l.id > 0 || s.watch.incarnation(l.topic).Partitions > 1)
}
