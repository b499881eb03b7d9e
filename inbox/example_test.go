package inbox_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/inbox"
	"github.com/outboxrouter/outbox-router/internal/exampledb"
)

func TestMain(m *testing.M) {
	exampledb.Require("^Example")
	m.Run()
}

func ExampleInbox_Once() {
	pool := exampledb.Pool()
	defer pool.Close()
	in, err := inbox.New(pool, inbox.Config{Consumer: "billing"})
	exampledb.Must(err)

	// A record's key and headers, from any Kafka client.
	e, err := event.Parse([]byte("order-1"), []event.Header{{Key: "event_id", Value: []byte("0194a7c0-0000-7000-8000-000000000001")}})
	exampledb.Must(err)
	for range 2 {
		handled, err := in.Once(context.Background(), e, func(context.Context, pgx.Tx) error {
			fmt.Println("invoicing", e.Key)
			return nil
		})
		exampledb.Must(err)
		fmt.Println("handled:", handled) // either way, the record's offset may now be committed
	}
	// Output:
	// invoicing order-1
	// handled: true
	// handled: false
}
