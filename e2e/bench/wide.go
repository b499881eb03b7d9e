package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/outboxrouter/outbox-router/e2e/workload"
)

// measureWide gives the router inputs and surroundings that are unlike the main backlog's.
func (l *lab) measureWide(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	registry, err := delayLine(ctx, strings.TrimPrefix(l.site.RegistryURL, "http://"), 50*time.Millisecond)
	if err != nil {
		return err
	}
	broker, err := delayLine(ctx, l.site.Brokers[0], 20*time.Millisecond)
	if err != nil {
		return err
	}
	routes := make([]string, 500)
	for i := range routes {
		routes[i] = fmt.Sprint("orders", i)
	}
	events := l.events / 3
	return l.compareVariants(ctx, fmt.Sprintf("Backlogs of %d events, or fewer where they are larger.", events), []variant{
		{name: reference, events: events},
		shaped("payload-100B", events, workload.Sized(100)),
		shaped("payload-10kB", events/10, workload.Sized(10_000)),
		shaped("payload-900kB", max(events/1000, 30), workload.Sized(900_000)),
		shaped("wide-schema", events/4, workload.Wide()),
		shaped("deep-schema", events/2, workload.Deep()),
		shaped("union-schema", events/2, workload.Unions()),
		{name: "partitions-1", events: events, setup: setup{rawPartitions: 1, partitions: 1}},
		{name: "partitions-200", events: events, setup: setup{rawPartitions: 200, partitions: 200}},
		{
			name: "routes-500", events: events, setup: setup{routes: routes, partitions: 1},
			prepare: always(func(_ int, c *change) { c.setRoute(routes[xxhash.Sum64(c.key)%uint64(len(routes))]) }),
		},
		{name: "hot-key", events: events, prepare: always(func(_ int, c *change) { c.setKey("hot") })},
		{name: "far-registry", events: events, backlog: reference, setup: setup{overlay: fmt.Sprintf("registry: {url: 'http://%s'}", registry)}},
		{name: "far-broker", events: events, backlog: reference, setup: setup{overlay: fmt.Sprintf("kafka: {brokers: ['%s']}", broker)}},
	})
}

// shaped replaces the payloads. They recur, but too far apart for a batch's compression to gain by it.
func shaped(name string, events int, shape workload.Shape) variant {
	random := rand.New(rand.NewPCG(1, 2))
	return variant{
		name: name, events: events, setup: setup{schema: shape(random).Schema},
		prepare: func(ctx context.Context) (rewrite, error) {
			var pool []workload.Value
			for size := 0; size < 4<<20; size += len(pool[len(pool)-1].JSON) {
				pool = append(pool, shape(random))
			}
			return always(func(n int, c *change) { c.setPayload([]byte(pool[n%len(pool)].JSON), pool[n%len(pool)].Avro) })(ctx)
		},
	}
}
