package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/outboxrouter/outbox-router/e2e/pipeline"
)

// reference names the variant that changes nothing.
const reference = "json-to-avro"

// A variant is a backlog for the router alone, made from the first changes of the main one.
type variant struct {
	name     string
	events   int
	setup    setup
	prepare  func(context.Context) (rewrite, error) // nil if the changes stay as they are
	repeated bool                                   // the raw topic holds them twice, and the second time is timed
	backlog  string                                 // the name of another variant whose backlog serves
}

// A rewrite alters the nth change. It is called from several goroutines.
type rewrite func(n int, c *change) error

func always(alter func(n int, c *change)) func(context.Context) (rewrite, error) {
	return func(context.Context) (rewrite, error) {
		return func(n int, c *change) error {
			alter(n, c)
			return nil
		}, nil
	}
}

// compareVariants measures the wanted ones beside the first, which is the reference.
func (l *lab) compareVariants(ctx context.Context, title string, variants []variant) error {
	variants = slices.DeleteFunc(variants, func(v variant) bool { return !l.wants(v.name) && v.name != reference })
	if len(variants) == 1 && !l.wants(reference) {
		return nil
	}
	var contenders []contender
	for _, v := range variants {
		b, err := l.stocked(ctx, cmp.Or(v.backlog, v.name), v.events, func(p *pipeline.Pipeline) (expectation, error) { return l.derive(ctx, v, p.RawTopic()) })
		if err != nil {
			return err
		}
		job := draining{lab: l, program: routerProgram(v.name, v.setup.overlay), backlog: b, setup: v.setup, untimed: b.Changes / 3}
		if v.repeated {
			job.untimed = b.Changes / 2
		}
		c := contender{name: v.name, run: job.run}
		if v.name == reference {
			c.warmUp = c.untimed
		}
		contenders = append(contenders, c)
	}
	return l.compare(ctx, table{
		title:    title + " Ratios are to " + reference + ".",
		columns:  []column{{eventRate, highest}, {cpuRate, highest}, {payloadRate, highest}, {peak, nil}, {brokerCPU, nil}, {otherCPU, nil}},
		baseline: reference,
	}, contenders)
}

// derive writes a variant's raw topic.
func (l *lab) derive(ctx context.Context, v variant, topic string) (expectation, error) {
	sample, err := l.sample(ctx, v.events)
	if err != nil {
		return expectation{}, err
	}
	changes := slices.Clone(sample)
	if v.prepare != nil {
		alter, err := v.prepare(ctx)
		if err == nil {
			err = inParallel(len(changes), func(n int) error { return alter(n, &changes[n]) })
		}
		if err != nil {
			return expectation{}, err
		}
	}
	want := expect(changes)
	if v.repeated {
		changes, want.Changes, want.PayloadBytes = slices.Repeat(changes, 2), 2*want.Changes, 2*want.PayloadBytes
	}
	return want, l.newTopic(ctx, topic, cmp.Or(v.setup.rawPartitions, usualPartitions), changes)
}
