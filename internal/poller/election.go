package poller

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/outboxrouter/outbox-router/internal/dlq"
)

const (
	sessionTimeout    = 6 * time.Second // the least that brokers allow by default; a standby takes over after it
	heartbeatInterval = 500 * time.Millisecond
)

// A session is one membership of the group, with any number of terms.
type session struct {
	*Poller
	stop, work context.Context
	fail       func(error)

	mu       sync.Mutex
	stepDown func() // ends the present term and waits for it; nil while standing by
}

// session lasts until stop ends, or until the membership or a term fails.
func (p *Poller) session(stop, work context.Context) error {
	stop, end := context.WithCancelCause(stop)
	work, abandon := context.WithCancel(work)
	defer abandon()
	s := &session{Poller: p, stop: stop, work: work, fail: end}
	connected, disconnect := context.WithCancel(context.Background())
	defer disconnect()
	client, err := kgo.NewClient(append(slices.Clone(p.Kafka),
		kgo.WithContext(connected), kgo.ConsumerGroup(p.Group), kgo.ConsumeTopics(p.DeadLetterTopic), kgo.DisableAutoCommit(),
		kgo.SessionTimeout(sessionTimeout), kgo.HeartbeatInterval(heartbeatInterval),
		kgo.OnPartitionsAssigned(func(context.Context, *kgo.Client, map[string][]int32) {
			p.Waits.Clear(groupWaiter)
			p.joined.Store(true)
		}),
		kgo.OnOffsetsFetched(s.offsetsFetched),
		kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, topics map[string][]int32) {
			if slices.Contains(topics[p.DeadLetterTopic], 0) {
				s.endTerm() // the next instance starts only when this one's batch is marked
			}
		}),
		kgo.WithHooks(dlq.OnGroupError(func(err error) {
			end(fmt.Errorf("not a member of consumer group %s: %w", p.Group, err))
			abandon()
		})),
	)...)
	if err != nil {
		end(err)
		return err
	}
	client.PauseFetchTopics(p.DeadLetterTopic)

	<-stop.Done()
	s.endTerm()
	leaving, cancel := context.WithTimeout(context.Background(), p.Drain/6)
	defer cancel()
	_ = client.LeaveGroupContext(leaving) // otherwise the session times out
	disconnect()
	client.Close()
	p.joined.Store(false)
	return context.Cause(stop)
}

// offsetsFetched starts a term when partition 0 arrives. Its offset's metadata holds the receipts.
func (s *session) offsetsFetched(_ context.Context, member *kgo.Client, response *kmsg.OffsetFetchResponse) error {
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			if partition.Partition == 0 {
				s.startTerm(member, partition.Metadata)
			}
		}
	}
	return nil
}

func (s *session) startTerm(member *kgo.Client, metadata *string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stepDown != nil || s.stop.Err() != nil {
		return
	}
	if metadata == nil {
		metadata = new("")
	}
	s.Log.Info("this instance now polls the table")
	stop, cancel := context.WithCancel(s.stop)
	var running sync.WaitGroup
	running.Go(func() {
		if err := newTerm(s.Poller, member).run(stop, s.work, *metadata); err != nil && stop.Err() == nil {
			s.fail(err)
		}
	})
	s.stepDown = func() {
		cancel()
		running.Wait()
	}
}

func (s *session) endTerm() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stepDown != nil {
		s.stepDown()
		s.stepDown = nil
	}
}
