// Package scan reads a known range of a Kafka partition and stops at its end.
//
// A consumer cannot do that: where compaction or an aborted transaction has emptied the end of the
// range, no record ever arrives to say that it was reached.
package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// It bounds each call, not a whole read, which may take long.
	callTimeout = 10 * time.Second

	fetchBytes    = 1 << 20
	fetchWaitMs   = 250
	readCommitted = 1
)

// A Range is the offsets of one partition from From up to, but without, To.
type Range struct {
	Topic     string
	TopicID   [16]byte
	Partition int32
	Leader    int32 // or the replica that the leader has named for reading
	From, To  int64

	emptyUntil int64 // the last stable offset of the previous answer, if that had no records
}

// Ranges gives all that each partition of a topic holds now, in partition order.
func Ranges(ctx context.Context, client *kgo.Client, topic string) ([]Range, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	described, err := Describe(ctx, client, topic)
	if err != nil {
		return nil, err
	}
	admin := kadm.NewClient(client)
	starts, err := admin.ListStartOffsets(ctx, topic)
	if err = cmp.Or(err, starts.Error()); err != nil {
		return nil, err
	}
	ends, err := admin.ListEndOffsets(ctx, topic)
	if err = cmp.Or(err, ends.Error()); err != nil {
		return nil, err
	}
	ranges := make([]Range, 0, len(described.Partitions))
	for _, partition := range described.Partitions {
		start, hasStart := starts.Lookup(topic, partition.Partition)
		end, hasEnd := ends.Lookup(topic, partition.Partition)
		if !hasStart || !hasEnd {
			return nil, fmt.Errorf("partition %d has no offsets yet", partition.Partition)
		}
		ranges = append(ranges, Range{
			Topic: topic, TopicID: described.TopicID, Partition: partition.Partition, Leader: partition.Leader, From: start.Offset, To: end.Offset,
		})
	}
	slices.SortFunc(ranges, func(a, b Range) int { return cmp.Compare(a.Partition, b.Partition) })
	return ranges, nil
}

// Describe asks the broker about a topic. It passes by the client's cache, and never creates the topic.
func Describe(ctx context.Context, client *kgo.Client, topic string) (kmsg.MetadataResponseTopic, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return kmsg.MetadataResponseTopic{}, err
	}
	if len(response.Topics) != 1 {
		return kmsg.MetadataResponseTopic{}, fmt.Errorf("the broker described %d topics when asked for one", len(response.Topics))
	}
	return response.Topics[0], kerr.ErrorForCode(response.Topics[0].ErrorCode)
}

// Done reports whether the whole range has been read.
func (r *Range) Done() bool { return r.From >= r.To }

// Next returns the next committed records of the range, possibly none, and moves From past them.
// While a transaction within the range is open, it waits a moment and returns none.
func (r *Range) Next(ctx context.Context, client *kgo.Client) ([]*kgo.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = r.Partition, r.From, fetchBytes
	request := kmsg.NewPtrFetchRequest()
	request.MaxWaitMillis, request.MinBytes, request.MaxBytes, request.IsolationLevel = fetchWaitMs, 1, fetchBytes, readCommitted
	request.Topics = []kmsg.FetchRequestTopic{{Topic: r.Topic, TopicID: r.TopicID, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}

	response, err := request.RequestWith(ctx, client.Broker(int(r.Leader)))
	if err != nil {
		return nil, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return nil, fmt.Errorf("the broker left partition %d out of its answer: %w", r.Partition, cmp.Or(kerr.ErrorForCode(response.ErrorCode), error(kerr.UnknownServerError)))
	}
	answer := &response.Topics[0].Partitions[0]
	fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
		Topic: r.Topic, Partition: r.Partition, Offset: r.From, IsolationLevel: kgo.ReadCommitted(),
	}, answer, NewBudget(), nil)
	if fetched.Err != nil && !errors.Is(fetched.Err, ErrBudgetSpent) {
		return nil, fetched.Err
	}
	// A leader that sends the reader to another replica gives no records, whatever it holds.
	if answer.PreferredReadReplica >= 0 {
		r.Leader = answer.PreferredReadReplica
		return nil, nil
	}
	// No records below the last stable offset means that compaction has taken them. A broker also gives
	// none for the moment in which it cannot place that offset in its files, so two answers must agree.
	emptyUntil := r.emptyUntil
	if r.emptyUntil = 0; len(answer.RecordBatches) == 0 {
		r.emptyUntil = answer.LastStableOffset
		next = max(next, min(emptyUntil, r.emptyUntil))
	}
	r.From = min(max(r.From, next), r.To)
	within, _ := slices.BinarySearchFunc(fetched.Records, r.To, func(record *kgo.Record, to int64) int { return cmp.Compare(record.Offset, to) })
	return fetched.Records[:within], nil
}
