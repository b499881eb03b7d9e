package demo

import (
	"context"
	"fmt"
	"math/big"

	"github.com/go-json-experiment/json"
	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/internal/letters"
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
	id, body, err := new(sr.ConfluentHeader).DecodeID(record.Value)
	if err != nil {
		return err
	}
	codec, err := goavro.NewCodecForStandardJSONFull(orderSchema)
	if err != nil {
		return err
	}
	value, _, err := codec.NativeFromBinary(body)
	if err != nil {
		return err
	}
	decimals := json.MarshalFunc(func(r *big.Rat) ([]byte, error) { return []byte(r.FloatString(2)), nil })
	text, err := json.Marshal(value, json.Deterministic(true), json.WithMarshalers(decimals))
	if err != nil {
		return err
	}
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
