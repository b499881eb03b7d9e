package main

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/outboxrouter/outbox-router/e2e/await"
)

// The shipped connector's max.batch.size and producer.override.batch.size.
const connectorBatch, connectorBatchBytes = 8192, 512 << 10

// errEnough is how a visitor says that it needs no more of a partition.
var errEnough = errors.New("enough")

// scan visits the committed records of topics: each partition's in order, and several partitions at once.
func (l *lab) scan(ctx context.Context, visit func(*kgo.Record) error, topics ...string) error {
	ends, err := l.ends(ctx, topics...)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	unread, starts := 0, map[string]map[int32]kgo.Offset{}
	ends.Each(func(end kadm.ListedOffset) {
		if end.Offset == 0 {
			return
		}
		if starts[end.Topic] == nil {
			starts[end.Topic] = map[int32]kgo.Offset{}
		}
		starts[end.Topic][end.Partition] = kgo.NewOffset().At(0)
		unread++
	})
	// Markers are kept, since one may hold a partition's last offset.
	reader, err := l.client(kgo.ConsumePartitions(starts), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(8<<20), kgo.FetchMaxWait(50*time.Millisecond))
	if err != nil {
		return err
	}
	defer reader.Close()
	for unread > 0 && err == nil {
		patience, cancel := context.WithTimeout(ctx, await.Limit)
		fetches := reader.PollFetches(patience)
		cancel()
		var visitors errgroup.Group
		visitors.SetLimit(runtime.NumCPU())
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			visitors.Go(func() error {
				err := visitUpTo(ends[p.Topic][p.Partition].Offset, p.Records, visit)
				if !errors.Is(err, errEnough) {
					return errors.Join(err, p.Err)
				}
				reader.PauseFetchPartitions(map[string][]int32{p.Topic: {p.Partition}})
				mu.Lock()
				defer mu.Unlock()
				unread--
				return nil
			})
		})
		err = visitors.Wait()
	}
	return err
}

func visitUpTo(end int64, records []*kgo.Record, visit func(*kgo.Record) error) error {
	for _, r := range records {
		if !r.Attrs.IsControl() {
			if err := visit(r); err != nil {
				return err
			}
		}
		if r.Offset+1 >= end {
			return errEnough
		}
	}
	return nil
}

func (l *lab) ends(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
	ends, err := l.admin.ListEndOffsets(ctx, topics...)
	return ends, errors.Join(err, ends.Error())
}

// written sums a topic's end offsets.
func (l *lab) written(ctx context.Context, topic string) (sum int64, err error) {
	ends, err := l.ends(ctx, topic)
	ends.Each(func(end kadm.ListedOffset) { sum += end.Offset })
	return sum, err
}

// committed sums a group's offsets on a topic.
func (l *lab) committed(ctx context.Context, group, topic string) (sum int64, err error) {
	offsets, err := l.admin.FetchOffsets(ctx, group)
	for _, offset := range offsets[topic] {
		sum += max(offset.At, 0)
	}
	return sum, errors.Join(err, offsets.Error())
}

func (l *lab) createTopic(ctx context.Context, topic string, partitions int) error {
	_, err := l.admin.CreateTopic(ctx, int32(partitions), -1, nil, topic)
	return err
}

// write produces the changes' raw records, in batches of about the shipped connector's size.
func (l *lab) write(ctx context.Context, topic string, changes []change) error {
	// Unlike Java's producer, this one refuses a record that is larger than a batch.
	producer, err := l.producer(topic, kgo.ManualFlushing(), kgo.ProducerBatchMaxBytes(int32(max(connectorBatchBytes, len(changes[0].raw.Value)+20_000))))
	if err != nil {
		return err
	}
	defer producer.Close()
	var produced kgo.FirstErrPromise
	for batch := range slices.Chunk(changes, connectorBatch) {
		for _, c := range batch {
			producer.Produce(ctx, c.record(), produced.Promise())
		}
		if err := producer.Flush(ctx); err != nil {
			return err
		}
	}
	return produced.Err()
}

func (l *lab) producer(topic string, options ...kgo.Opt) (*kgo.Client, error) {
	return l.client(append(options, kgo.DefaultProduceTopic(topic), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.Lz4Compression()))...)
}
