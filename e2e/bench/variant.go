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
	repeated bool                                   // the raw topic holds them twice, unaltered, and the second time is timed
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

// derive writes a variant's raw topic, a part at a time, since a rewrite can make records many times larger.
func (l *lab) derive(ctx context.Context, v variant, topic string) (want expectation, err error) {
	sample, err := l.sample(ctx, v.events)
	if err != nil {
		return want, err
	}
	alter := rewrite(func(int, *change) error { return nil })
	if v.prepare != nil {
		if alter, err = v.prepare(ctx); err != nil {
			return want, err
		}
	}
	if err := l.createTopic(ctx, topic, cmp.Or(v.setup.rawPartitions, usualPartitions)); err != nil {
		return want, err
	}
	var f forecast
	for part := range slices.Chunk(sample, 4*connectorBatch) {
		part = slices.Clone(part)
		if err := inParallel(len(part), func(i int) error { return alter(f.changes+i, &part[i]) }); err != nil {
			return want, err
		}
		f.add(part...)
		if err := l.write(ctx, topic, part); err != nil {
			return want, err
		}
	}
	if want = f.expectation(); v.repeated {
		want.Changes, want.PayloadBytes = 2*want.Changes, 2*want.PayloadBytes
		err = l.write(ctx, topic, sample)
	}
	return want, err
}
