package main

import (
	"bytes"
	"context"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/outboxrouter/outbox-router/e2e/workload"
)

// measureFormats gives the router the same orders in other forms, with bad ones among them, and twice.
func (l *lab) measureFormats(ctx context.Context) error {
	events, repeats := l.events/2, 2*l.events/3
	return l.compareVariants(ctx, fmt.Sprintf("Backlogs of %d events, and a repeat of %d.", events, repeats), []variant{
		{name: reference, events: events},
		{name: "raw-avro", events: events, prepare: l.asAvro},
		{name: "with-schemas", events: events, prepare: l.withSchemas},
		{
			name: "json-schema", events: events, setup: setup{schemaFile: "order.json", schema: workload.OrderJSONSchema},
			prepare: always(func(_ int, c *change) { c.body = c.payload }),
		},
		{
			name: "protobuf", events: events, setup: setup{schemaFile: "order.proto", schema: workload.OrderProtoSchema},
			prepare: func(context.Context) (rewrite, error) { return expectProtobuf, nil },
		},
		{
			name: "bad-events", events: events, setup: setup{routeSettings: "on_failure: continue"},
			prepare: always(func(n int, c *change) { spoil(c, n%10 == 0) }),
		},
		{name: "bad-keys", events: events, prepare: always(func(_ int, c *change) { spoil(c, xxhash.Sum64(c.key)%10 == 0) })},
		{name: "repeat", events: repeats, repeated: true},
	})
}

func expectProtobuf(_ int, c *change) (err error) {
	c.body, err = workload.OrderProto(c.payload)
	return err
}

// spoil gives an order a status that its schema lacks.
func spoil(c *change, bad bool) {
	if c.bad = bad; bad {
		c.setPayload(bytes.Replace(c.payload, []byte(`"status": "`), []byte(`"status": "UN`), 1), nil)
	}
}
