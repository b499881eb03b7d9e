package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/scan"
	"github.com/outboxrouter/outbox-router/internal/waits"
)

// readPatience is how long a partition may give nothing: a leader moves, or a transaction is open.
const readPatience = 90 * time.Second

func unreadable(topic string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("topic %s cannot be read: %w", topic, scan.Explain(err))
}

// ranges gives none for a topic that does not exist.
func (t *Topology) ranges(ctx context.Context, topic string) ([]scan.Range, error) {
	const tries = 5
	ranges, err := backoff.Retry(ctx, func() ([]scan.Range, error) {
		ranges, err := scan.Ranges(ctx, t.Admin, topic)
		if errors.Is(err, kerr.UnknownTopicOrPartition) {
			// A broker says that of a partition too, while it moves.
			if _, err := scan.Describe(ctx, t.Admin, topic); errors.Is(err, kerr.UnknownTopicOrPartition) {
				return nil, nil
			}
		}
		if err != nil && !kerr.IsRetriable(err) {
			return nil, backoff.Permanent(err)
		}
		return ranges, err
	}, backoff.WithMaxTries(tries))
	return ranges, unreadable(topic, err)
}

// rangesSince leaves out the records that were sent before a time.
func (t *Topology) rangesSince(ctx context.Context, topic string, since time.Time) ([]scan.Range, error) {
	ranges, err := t.ranges(ctx, topic)
	if err != nil || len(ranges) == 0 || since.UnixMilli() <= 0 {
		return ranges, err
	}
	starts, err := kadm.NewClient(t.Admin).ListOffsetsAfterMilli(ctx, since.UnixMilli(), topic)
	for i := range ranges {
		if start, found := starts.Lookup(topic, ranges[i].Partition); found && start.Err == nil {
			ranges[i].From = max(ranges[i].From, min(start.Offset, ranges[i].To))
		}
	}
	return ranges, unreadable(topic, err)
}

// A visitor takes some records of a partition, and says whether it wants more of that partition.
type visitor func([]*kgo.Record) (more bool, err error)

func eachRecord(visit func(*kgo.Record)) visitor {
	return func(records []*kgo.Record) (bool, error) {
		for _, record := range records {
			visit(record)
		}
		return true, nil
	}
}

// readRange hands over a range's committed records. It follows a leader that moves, and passes over
// what expires meanwhile.
func (t *Topology) readRange(ctx context.Context, unread *scan.Range, visit visitor) error {
	for movedAt := time.Now(); !unread.Done(); {
		from := unread.From
		records, err := unread.Next(ctx, t.Admin)
		if unread.From > from {
			movedAt = time.Now()
		}
		if time.Since(movedAt) > readPatience {
			return cmp.Or(unreadable(unread.Topic, err), fmt.Errorf(
				"topic %s cannot be read to its end: a transaction stays open at offset %d of partition %d; `kafka-transactions.sh find-hanging` names its producer",
				unread.Topic, from, unread.Partition))
		}
		if err != nil {
			if err := t.refresh(ctx, unread, err); err != nil {
				return err
			}
		}
		if len(records) > 0 {
			t.Progress(len(records))
			if more, err := visit(records); err != nil || !more {
				return err
			}
		}
	}
	return nil
}

// refresh finds out where a range is now, after a read of it has failed.
func (t *Topology) refresh(ctx context.Context, unread *scan.Range, failure error) error {
	if refusal, ok := errors.AsType[*kerr.Error](failure); ok && !refusal.Retriable && refusal != kerr.OffsetOutOfRange {
		return unreadable(unread.Topic, failure)
	}
	if err := waits.Sleep(ctx, lookEvery); err != nil {
		return err
	}
	ranges, err := t.ranges(ctx, unread.Topic)
	if err != nil {
		return err
	}
	if int(unread.Partition) >= len(ranges) || ranges[unread.Partition].TopicID != unread.TopicID {
		return recreated(unread.Topic)
	}
	now := ranges[unread.Partition]
	unread.Leader, unread.From = now.Leader, max(unread.From, now.From)
	return nil
}

func recreated(topic string) error {
	return fmt.Errorf("topic %s was deleted while it was read; run the command again", topic)
}

func (t *Topology) readRanges(ctx context.Context, ranges []scan.Range, visit visitor) error {
	for _, unread := range ranges {
		if err := t.readRange(ctx, &unread, visit); err != nil {
			return err
		}
	}
	return nil
}

func (t *Topology) readSince(ctx context.Context, topic string, since time.Time, visit visitor) error {
	ranges, err := t.rangesSince(ctx, topic, since)
	if err != nil {
		return err
	}
	return t.readRanges(ctx, ranges, visit)
}

// A covered is what has been read of a topic, by partition.
type covered []scan.Range

// extend takes in ranges as they are now, and gives the parts of them that are new at either end.
func (c *covered) extend(ranges []scan.Range) (fresh []scan.Range, err error) {
	for i, now := range ranges {
		if i == len(*c) {
			*c, fresh = append(*c, now), append(fresh, now)
			continue
		}
		read := &(*c)[i]
		if read.TopicID != now.TopicID {
			return nil, recreated(now.Topic)
		}
		before, after := now, now
		before.To, after.From = read.From, max(read.To, now.From)
		read.From, read.To = min(read.From, now.From), max(read.To, now.To)
		fresh = append(fresh, before, after)
	}
	return fresh, nil
}
