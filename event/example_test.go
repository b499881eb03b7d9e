package event_test

import (
	"context"
	"fmt"

	"github.com/outboxrouter/outbox-router/event"
)

func ExampleCausedBy() {
	e, err := event.Parse([]byte("order-1"), []event.Header{
		{Key: "event_id", Value: []byte("e-2")},
		{Key: "correlation_id", Value: []byte("checkout-1")},
		{Key: "causation_id", Value: []byte("e-1")},
		{Key: "tenant_id", Value: []byte("acme")},
		{Key: "source_service", Value: []byte("orders")},
	})
	if err != nil {
		panic(err)
	}
	fmt.Println(event.MetadataFrom(event.CausedBy(context.Background(), e)).AsHeaders())
	// Output: map[causation_id:e-2 correlation_id:checkout-1 tenant_id:acme]
}
