package trial

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/internal/scan"
	"github.com/outboxrouter/outbox-router/router/deadletter"
	"github.com/outboxrouter/outbox-router/router/debezium"
)

// Live says what to read of the raw topics.
type Live struct {
	Client   *kgo.Client
	Topics   []string
	Last     int64 // offsets from the end of each partition; 0 for all
	Ordered  bool  // source.ordering is per_key
	Progress func(records int)
}

// ReadTopics decides what the raw topics hold now. It joins no group and commits nothing.
func (t *Trial) ReadTopics(ctx context.Context, live Live) error {
	for _, topic := range live.Topics {
		ranges, err := scan.Ranges(ctx, live.Client, topic)
		if err != nil {
			return fmt.Errorf("raw topic %s cannot be read: %w", topic, scan.Explain(err))
		}
		for _, unread := range ranges {
			if live.Last > 0 {
				unread.From = max(unread.From, unread.To-live.Last)
			}
			if err := t.readRange(ctx, live, unread, live.Ordered && len(ranges) > 1); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *Trial) readRange(ctx context.Context, live Live, unread scan.Range, checkKeys bool) error {
	source := func(origin deadletter.Origin) string {
		return fmt.Sprintf("%s partition %d offset %d", unread.Topic, unread.Partition, origin.Offset)
	}
	for !unread.Done() {
		records, err := unread.Next(ctx, live.Client)
		if err != nil {
			return fmt.Errorf("raw topic %s cannot be read: %w", unread.Topic, scan.Explain(err))
		}
		inputs := make([]relay.Input, len(records))
		for i, record := range records {
			inputs[i] = t.input(record.Key, record.Value)
			inputs[i].Origin.Topic, inputs[i].Origin.Offset = record.Topic, record.Offset
			if slices.ContainsFunc(record.Headers, func(h kgo.RecordHeader) bool { return h.Key == debezium.OldKeyHeader }) {
				inputs[i].Skip = debezium.Update
			}
		}
		if err := t.decide(ctx, inputs, checkKeys, source); err != nil {
			return err
		}
		live.Progress(len(inputs))
	}
	return nil
}
