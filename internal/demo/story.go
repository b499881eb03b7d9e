package demo

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/outboxrouter/outbox-router/internal/app"
	"github.com/outboxrouter/outbox-router/internal/dlq"
	"github.com/outboxrouter/outbox-router/internal/embedded"
)

func sampleRows() []embedded.Row {
	row := func(n int, eventType, order, payload, headers string) embedded.Row {
		return embedded.Row{
			ID: fmt.Sprintf("0194a7c0-0000-7000-8000-%012d", n), AggregateType: "order", AggregateID: order, EventType: eventType, EventVersion: 1,
			Topic: businessTopic, PartitionKey: order, Payload: payload, Headers: headers, CreatedAt: time.Now().UTC().Truncate(time.Millisecond),
		}
	}
	return []embedded.Row{
		row(1, "OrderPlaced", "ord-1", `{"order_id": "ord-1", "total": 42.50, "at": "2027-01-02T10:00:00Z", "coupon": "WINTER"}`,
			`{"X-Correlation-Id": "checkout-71", "traceparent": "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"}`),
		row(2, "OrderPlaced", "ord-2", `{"order_id": "ord-2", "total": 19.99, "at": "2027-01-02T10:00:01Z", "gift_wrap": true}`, `{}`),
		row(3, "OrderPaid", "ord-2", `{"order_id": "ord-2", "total": 19.99, "at": "2027-01-02T10:00:02Z"}`, `{}`),
		row(4, "OrderPaid", "ord-1", `{"order_id": "ord-1", "total": 42.50, "at": "2027-01-02T17:00:03+07:00"}`,
			`{"correlationId": "checkout-71", "causationId": "0194a7c0-0000-7000-8000-000000000001"}`),
	}
}

func (d *demo) tell(ctx context.Context) error {
	fmt.Fprintf(d.out, "The real router, on an embedded Kafka broker and Schema Registry.\n")
	fmt.Fprintf(d.out, "\nIN: Debezium change events on %s\n", d.config.Source.Topics[0])
	for i, row := range sampleRows() {
		record, err := embedded.Insert(d.config.Source.Topics[0], row, int64(i+1))
		if err != nil {
			return err
		}
		if err := d.Client.ProduceSync(ctx, record).FirstErr(); err != nil {
			return err
		}
		fmt.Fprintf(d.out, "  %-11s %s  %s\n", row.EventType, row.PartitionKey, row.Payload)
	}

	reader, err := d.newReader()
	if err != nil {
		return err
	}
	defer reader.close()
	fmt.Fprintf(d.out, "\nOUT: registry-framed Avro on %s, decoded\n", businessTopic)
	if err := reader.show(ctx, businessTopic, 2, d.showEvent); err != nil {
		return err
	}
	fmt.Fprintf(d.out, "\nDEAD LETTERS on %s: the bad event holds back its own key, and nothing else\n", d.config.DeadLetter.Topic)
	if err := reader.show(ctx, d.config.DeadLetter.Topic, 2, d.showLetter); err != nil {
		return err
	}

	fmt.Fprintf(d.out, "\nTHE FIX: register a schema that has gift_wrap, then `outbox-router dlq replay --all`\n")
	if err := d.mend(ctx); err != nil {
		return err
	}
	return reader.show(ctx, businessTopic, 2, d.showEvent)
}

func (d *demo) mend(ctx context.Context) error {
	if err := d.register(giftSchema); err != nil {
		return err
	}
	office, done, err := app.OpenOffice(d.config, false, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer done()
	_, err = office.Replay(ctx, dlq.Filter{}, nil)
	return err
}
