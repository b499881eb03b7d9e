package stream

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// Memory is three rounds: one fetched, one being decided and one being sent.
	// One partition may fill a fetch: at a lower limit each would end in a cut batch, which is sent again.
	fetchBytes = 1 << 20
	// A resumed partition joins the next fetch, so a long wait at the broker would delay it.
	fetchWait = 250 * time.Millisecond

	sessionTimeout    = 10 * time.Second
	heartbeatInterval = time.Second

	groupWaiter = "consumer group"
)

type partition struct {
	topic string
	id    int32
}

func (p partition) String() string { return fmt.Sprintf("%s partition %d", p.topic, p.id) }

func (s *Stream) clientOptions(connected context.Context) []kgo.Opt {
	return append(slices.Clone(s.Kafka),
		kgo.WithContext(connected),
		kgo.ConsumerGroup(s.Group),
		kgo.ConsumeTopics(s.Topics...),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // so that the commit passes a final transaction marker, and lag reaches zero
		kgo.FetchMaxBytes(fetchBytes),
		kgo.FetchMaxPartitionBytes(fetchBytes),
		kgo.WithHooks(&s.breaks),
		kgo.WithDecompressor(s.budget),
		kgo.WithPools(&s.buffers),
		kgo.WithHooks(&s.buffers),
		kgo.FetchMaxWait(fetchWait),
		kgo.MetadataMinAge(250*time.Millisecond),
		kgo.MetadataMaxAge(15*time.Second), // finds added partitions
		kgo.SessionTimeout(sessionTimeout),
		kgo.HeartbeatInterval(heartbeatInterval),
		kgo.DisableAutoCommit(),
		kgo.BlockRebalanceOnPoll(),
		kgo.OnPartitionsCallbackBlocked(func(context.Context, *kgo.Client) {
			s.rebalanceDue.Store(true)
			s.nudge()
		}),
		kgo.OnPartitionsAssigned(s.assigned),
		kgo.OnOffsetsFetched(s.offsetsFetched),
		kgo.AdjustFetchOffsetsFn(s.adjustOffsets),
		kgo.OnPartitionsRevoked(func(ctx context.Context, client *kgo.Client, topics map[string][]int32) {
			_ = s.offsets.commit(ctx, client)
			s.revoked(client, topics)
		}),
		kgo.OnPartitionsLost(func(_ context.Context, client *kgo.Client, topics map[string][]int32) {
			s.joined.Store(false)
			// Our last rounds ran beside the next owner's, so taking back a refused letter may have removed one of theirs.
			s.Letters.Distrust()
			s.revoked(client, topics)
		}),
	)
}

func (s *Stream) assigned(_ context.Context, _ *kgo.Client, topics map[string][]int32) {
	for _, p := range partitions(topics) {
		s.lanes[p] = &lane{partition: p}
		s.staleLedger = true
	}
	if len(topics) > 0 {
		s.Log.Info("partitions assigned", "partitions", topics)
	}
	s.Waits.Clear(groupWaiter)
	s.joined.Store(true)
}

// offsetsFetched runs beside the loop, so it touches no lane.
func (s *Stream) offsetsFetched(_ context.Context, _ *kgo.Client, response *kmsg.OffsetFetchResponse) error {
	for _, topic := range response.Topics {
		for _, fetched := range topic.Partitions {
			p, text := partition{topic.Topic, fetched.Partition}, ""
			if fetched.Metadata != nil {
				text = *fetched.Metadata
			}
			at, err := readPosition(kgo.EpochOffset{Epoch: fetched.LeaderEpoch, Offset: fetched.Offset}, text)
			if err != nil {
				s.Log.Warn(err.Error(), "partition", p.String())
			}
			if at.topicID != [16]byte{} && !s.watch.incarnation(p.topic).is(at.topicID) {
				at = position{EpochOffset: kgo.EpochOffset{Epoch: -1, Offset: -1}} // it was an offset into a deleted topic
			}
			s.offsets.own(p, at)
		}
	}
	return nil
}

func (s *Stream) adjustOffsets(_ context.Context, topics map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	for topic, offsets := range topics {
		for id := range offsets {
			if at, _ := s.offsets.position(partition{topic, id}); at.Offset < 0 {
				offsets[id] = kgo.NewOffset().AtStart()
			}
		}
	}
	return topics, nil
}

func (s *Stream) revoked(client *kgo.Client, topics map[string][]int32) {
	for _, p := range partitions(topics) {
		s.release(p)
	}
	client.ResumeFetchPartitions(topics)
	if len(topics) > 0 {
		s.Log.Info("partitions given up", "partitions", topics)
	}
}

func (s *Stream) release(p partition) {
	if l := s.lanes[p]; l != nil && l.parked != nil {
		s.paused.Add(-1)
	}
	delete(s.lanes, p)
	s.offsets.disown(p)
	s.Waits.Clear(p.String())
}

func partitions(topics map[string][]int32) []partition {
	var all []partition
	for topic, ids := range topics {
		for _, id := range ids {
			all = append(all, partition{topic, id})
		}
	}
	return all
}
