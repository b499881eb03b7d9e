package consumer_test

import (
	"context"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/inbox/consumer"
	"github.com/outboxrouter/outbox-router/internal/embedded"
)

// In a service, the inbox is from inbox.New, and tx is a pgx.Tx: see examples/billing.
func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	kafka := startKafkaWith("order-1", "order-1", "order-2")
	defer kafka.Close()

	type OrderPlaced struct {
		Total int `json:"total"`
	}
	c, err := consumer.New(&memoryInbox{name: "billing"}, consumer.Config{Brokers: []string{kafka.Broker()}, Topic: "orders"},
		func(ctx context.Context, _ memoryTx, m consumer.Message[OrderPlaced]) error {
			fmt.Printf("%s for %d; what it leads to is caused by %s\n", m.Type, m.Payload.Total, event.MetadataFrom(ctx).CausationID)
			if m.ID == "order-2" {
				stop()
			}
			return nil
		})
	if err != nil {
		panic(err)
	}
	if err := c.Run(ctx); err != nil {
		panic(err)
	}
	// Output:
	// OrderPlaced for 42; what it leads to is caused by order-1
	// OrderPlaced for 42; what it leads to is caused by order-2
}

func startKafkaWith(eventIDs ...string) *embedded.Stack {
	stack, err := embedded.Start()
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	keepAll := map[string]*string{"retention.ms": new("-1")}
	if _, err := kadm.NewClient(stack.Client).CreateTopics(ctx, 1, 1, keepAll, "orders", "orders.retry.now", "orders.dlq"); err != nil {
		log.Fatal(err)
	}
	for _, id := range eventIDs {
		if err := stack.Client.ProduceSync(ctx, record(id, `{"total": 42}`)).FirstErr(); err != nil {
			log.Fatal(err)
		}
	}
	return stack
}
