package demo

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/internal/letters"
	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/registry"
)

// A reader is an ordinary consumer of the router's output.
type reader struct {
	client  *kgo.Client
	unshown map[string][]*kgo.Record
}

func (d *demo) newReader() (*reader, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(d.Broker()), kgo.ConsumeTopics(businessTopic, d.config.DeadLetter.Topic))
	return &reader{client, map[string][]*kgo.Record{}}, err
}

func (r *reader) close() { r.client.Close() }

// show waits for a topic's next records and shows each.
func (r *reader) show(ctx context.Context, topic string, count int, show func(*kgo.Record) error) error {
	for len(r.unshown[topic]) < count {
		fetches := r.client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("waiting for records on %s: %w", topic, err)
		}
		fetches.EachRecord(func(record *kgo.Record) { r.unshown[record.Topic] = append(r.unshown[record.Topic], record) })
	}
	for _, record := range r.unshown[topic][:count] {
		if err := show(record); err != nil {
			return err
		}
	}
	r.unshown[topic] = r.unshown[topic][count:]
	return nil
}

func (d *demo) showEvent(record *kgo.Record) error {
	client, err := sr.NewClient(sr.URLs(d.Registry.URL()))
	if err != nil {
		return err
	}
	text, err := registry.NewDecoder(registry.NewReader(client)).AppendJSON(context.Background(), nil, record.Value, subject)
	if err != nil {
		return err
	}
	id, _, _ := schema.Unframe(record.Value) // it has just been decoded
	fmt.Fprintf(d.out, "  key %s, partition %d, schema id %d, %d bytes\n    %s\n", record.Key, record.Partition, id, len(record.Value), text)
	for _, header := range record.Headers {
		if header.Key != event.HeaderVersion && header.Key != event.HeaderAggregateType && header.Key != event.HeaderAggregateID {
			fmt.Fprintf(d.out, "      %-15s %s\n", header.Key, header.Value)
		}
	}
	return nil
}

func (d *demo) showLetter(record *kgo.Record) error {
	letter, ok := letters.Parse(record)
	if !ok {
		return fmt.Errorf("record %d of %s is not a letter", record.Offset, record.Topic)
	}
	fmt.Fprintf(d.out, "  %-11s %s  %s: %s\n", event.HeaderValue(letter.EventHeaders, event.HeaderType), letter.Key, letter.Reason, letter.Error)
	return nil
}
