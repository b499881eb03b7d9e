package consumer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/letters"
	"github.com/outboxrouter/outbox-router/internal/scan"
	"github.com/outboxrouter/outbox-router/internal/topics"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

const (
	commitEvery  = time.Second
	leaveTimeout = 5 * time.Second
	pruneEvery   = time.Hour
	fetchWait    = 250 * time.Millisecond // a partition that is resumed waits for the fetch in flight
)

// A session is one Run.
type session struct {
	*Consumer
	client *kgo.Client

	mu    sync.Mutex
	lanes map[deadletter.Source]*lane
}

// Run consumes until ctx ends, then commits what was handled and returns nil. It waits out any outage.
// It fails only at the start: if the Kafka options are wrong, one of its topics does not exist,
// or its dead letters would expire.
func (c *Consumer) Run(ctx context.Context) error {
	s := &session{Consumer: c, lanes: map[deadletter.Source]*lane{}}
	// The options that the promises rest on come last, so that they win.
	client, err := kgo.NewClient(slices.Concat([]kgo.Opt{kgo.FetchMaxWait(fetchWait), kgo.AutoCommitInterval(commitEvery)}, c.config.Kafka, []kgo.Opt{
		kgo.SeedBrokers(c.config.Brokers...), kgo.ConsumerGroup(c.name),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.AutoCommitMarks(), kgo.BlockRebalanceOnPoll(),
		kgo.OnPartitionsRevoked(s.revoked), kgo.OnPartitionsLost(s.lost),
		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.ProducerBatchMaxBytes(letters.MaxRecordBytes), kgo.ProducerLinger(0),
		kgo.AllowIdempotentProduceCancellation(), kgo.RecordDeliveryTimeout(longestBackoff), // a letter written twice is one letter
	})...)
	if err != nil {
		return fmt.Errorf("consumer: %w", err)
	}
	s.client = client
	defer s.leave(ctx)
	consumed := slices.Sorted(maps.Keys(c.stages))
	if err := s.awaitTopics(ctx, append(slices.Clone(consumed), c.letterTopic())); err != nil || ctx.Err() != nil {
		return err
	}
	client.AddConsumeTopics(consumed...)

	var pruning sync.WaitGroup
	pruning.Go(func() { c.keepPruned(ctx) })
	defer pruning.Wait()
	for ctx.Err() == nil {
		s.poll(ctx)
	}
	return nil
}

func (c *Consumer) letterTopic() string { return c.config.Topic + deadletter.ConsumerSuffix }

// awaitTopics finds a missing topic now, and not when the first failure has nowhere to go.
func (s *session) awaitTopics(ctx context.Context, names []string) error {
	var missing []string
	var letterSettings map[string]string
	for _, topic := range names {
		s.persist(ctx, "Kafka does not describe "+topic+"; check Config.Brokers, Config.Kafka and this login's rights", func() error {
			_, err := scan.Describe(ctx, s.client, topic)
			if errors.Is(err, kerr.UnknownTopicOrPartition) {
				missing, err = append(missing, topic), nil
			} else if err == nil && topic == s.letterTopic() {
				letterSettings, err = topics.Settings(ctx, s.client, topic)
			}
			return err
		})
	}
	if len(missing) > 0 {
		return fmt.Errorf("consumer: the topics %v do not exist; list %s and its retry_tiers under topics.consumed, and run `outbox-router topics apply`",
			missing, s.config.Topic)
	}
	if topics.Expires(letterSettings) {
		return fmt.Errorf("consumer: topic %s %s", s.letterTopic(), topics.LosesLetters)
	}
	return nil
}

// poll hands records to their partitions' lanes, and never waits for one, so rebalances are not held up.
func (s *session) poll(ctx context.Context) {
	fetches := s.client.PollFetches(ctx)
	defer s.client.AllowRebalance()
	if ctx.Err() != nil {
		return
	}
	fetches.EachError(func(topic string, partition int32, err error) {
		s.log.Warn("fetching failed, and is tried again; if that lasts, check the brokers, and that this login may read the topic and the group", "topic", topic, "partition", partition, "error", err)
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	fetches.EachTopic(func(topic kgo.FetchTopic) {
		for _, fetched := range topic.Partitions {
			if len(fetched.Records) == 0 {
				continue
			}
			source := deadletter.Source{Topic: topic.Topic, TopicID: topic.TopicID, Partition: fetched.Partition}
			if s.lanes[source] == nil {
				s.lanes[source] = startLane(ctx, s.client, source, s.settle)
			}
			s.lanes[source].add(fetched.Records)
		}
	})
}

func (s *session) lost(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
	s.stopLanes(func(source deadletter.Source) bool {
		return slices.Contains(partitions[source.Topic], source.Partition)
	})
}

func (s *session) revoked(ctx context.Context, client *kgo.Client, partitions map[string][]int32) {
	s.lost(ctx, client, partitions)
	ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
	defer cancel()
	if err := client.CommitMarkedOffsets(ctx); err != nil {
		s.log.Warn("offsets were not committed; the inbox will pass over the repeats", "error", err)
	}
}

func (s *session) stopLanes(picked func(deadletter.Source) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var stopping sync.WaitGroup
	for source, l := range s.lanes {
		if picked(source) {
			delete(s.lanes, source)
			stopping.Go(l.stop)
		}
	}
	stopping.Wait()
}

// leave commits by way of revoked.
func (s *session) leave(ctx context.Context) {
	s.stopLanes(func(deadletter.Source) bool { return true })
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*leaveTimeout)
	defer cancel()
	if err := s.client.LeaveGroupContext(ctx); err != nil {
		s.log.Warn("the group was not left; it will notice by itself", "error", err)
	}
	s.client.Close()
}

func (c *Consumer) keepPruned(ctx context.Context) {
	for ok := true; ok; ok = sleep(ctx, pruneEvery) {
		if _, err := c.prune(ctx); err != nil && ctx.Err() == nil {
			c.log.Warn("the inbox was not pruned, which is tried again in an hour; check the database, and that this login may DELETE from the inbox's table", "error", err)
		}
	}
}
