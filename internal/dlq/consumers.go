package dlq

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/letters"
	"github.com/outboxrouter/outbox-router/internal/scan"
	"github.com/outboxrouter/outbox-router/router/deadletter"
	"github.com/outboxrouter/outbox-router/schema/registry"
)

// A Desk is what the commands need of an Office or a ConsumerOffice.
type Desk interface {
	Each(ctx context.Context, filter Filter, visit func(Item) error) error
	Payload(ctx context.Context, letter *deadletter.Letter) []byte
	Replay(ctx context.Context, filter Filter, payload []byte) (Replayed, error)
	Discard(ctx context.Context, filter Filter, confirm func([]*Group) error) (discarded int, err error)
}

// A ConsumerOffice handles the letters of all consumers of one topic. It takes no lock: their
// letters hold nothing back, and their inboxes pass over what two replays send twice.
type ConsumerOffice struct {
	Office // without Relay and Group; Admin must take the partition that a record names

	Decoder *registry.Decoder // nil without a registry
}

// Payload gives the letter's value as JSON, or nil if that cannot be had.
func (o *ConsumerOffice) Payload(ctx context.Context, letter *deadletter.Letter) []byte {
	payload, _ := letters.Payload(ctx, o.Decoder, letter.Value, registry.AnyContext) // the value itself is shown too
	return payload
}

// Replay hands the matching letters back to the consumers that failed on them, and closes each once
// Kafka has acknowledged that. Payload, if not nil, replaces theirs.
func (o *ConsumerOffice) Replay(ctx context.Context, filter Filter, payload []byte) (result Replayed, err error) {
	result.Failures = []*Group{}
	topic := deadletter.ReplayTopic(strings.TrimSuffix(o.Topic, deadletter.ConsumerSuffix))
	if err := o.Letters.CatchUp(ctx); err != nil {
		return result, err
	}
	if _, err := scan.Describe(ctx, o.Admin, topic); err != nil {
		return result, fmt.Errorf("topic %s takes the replays, and `outbox-router topics apply` creates it from topics.consumed: %w", topic, err)
	}
	err = o.inBatches(ctx, o.Ledger.PlacesToReplay(anyEntry), filter, func(batch []deadletter.Letter) error {
		replays, tombstones := make([]*kgo.Record, len(batch)), make([]*kgo.Record, len(batch))
		for i := range batch {
			replays[i] = letters.Record(topic, new(batch[i].Replay(payload))) // all in partition 0, and so in order
			tombstones[i] = o.replacing(&batch[i], &kgo.Record{Topic: o.Topic, Key: batch[i].Origin.Key(batch[i].Pipeline)})
		}
		for _, records := range [][]*kgo.Record{replays, tombstones} {
			if err := o.produce(ctx, records); err != nil {
				return err
			}
		}
		result.Delivered += len(batch)
		o.Progress(len(batch))
		return nil
	})
	return result, err
}

// Discard is as Office's.
func (o *ConsumerOffice) Discard(ctx context.Context, filter Filter, confirm func([]*Group) error) (discarded int, err error) {
	places, err := o.confirmed(ctx, filter, confirm)
	if err != nil {
		return 0, err
	}
	err = o.inBatches(ctx, places, Filter{}, func(batch []deadletter.Letter) error {
		marks := make([]*kgo.Record, len(batch))
		for i := range batch {
			marks[i] = o.replacing(&batch[i], letters.Record(o.Topic, new(batch[i].Discard(time.Now()))))
		}
		if err := o.produce(ctx, marks); err != nil {
			return err
		}
		discarded += len(batch)
		o.Progress(len(batch))
		return nil
	})
	return discarded, err
}

// replacing aims a record at the partition of the letter that it closes.
func (o *ConsumerOffice) replacing(letter *deadletter.Letter, record *kgo.Record) *kgo.Record {
	record.Partition = o.Letters.Place(letter).Partition
	return record
}

// produce sends a little at a time, so that no batch outgrows a topic which takes each of its records.
func (o *ConsumerOffice) produce(ctx context.Context, records []*kgo.Record) error {
	const bytesAtOnce = 512 << 10
	for len(records) > 0 && !o.DryRun {
		count, size := 1, recordBytes(records[0])
		for ; count < len(records); count++ {
			if size += recordBytes(records[count]); size > bytesAtOnce {
				break
			}
		}
		if err := o.Admin.ProduceSync(ctx, records[:count]...).FirstErr(); err != nil {
			return fmt.Errorf("topic %s does not take the records; check that this login may Write it, and run `outbox-router topics apply`: %w", records[0].Topic, err)
		}
		records = records[count:]
	}
	return nil
}

func recordBytes(record *kgo.Record) int {
	size := len(record.Key) + len(record.Value)
	for _, header := range record.Headers {
		size += len(header.Key) + len(header.Value)
	}
	return size
}
