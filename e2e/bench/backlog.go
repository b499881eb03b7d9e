package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"syscall"
	"time"

	"github.com/outboxrouter/outbox-router/e2e/pipeline"
	"github.com/outboxrouter/outbox-router/e2e/workload"
)

// backlog is a pipeline whose raw topic holds the workload, and whose database and connector are gone.
type backlog struct {
	*pipeline.Pipeline

	events int
	wanted *expectation // nil if no run is checked
}

func loadBacklog(ctx context.Context, site pipeline.Site, o options) (*backlog, error) {
	p, err := pipeline.New(site, fmt.Sprint("bench", o.events))
	if err != nil {
		return nil, err
	}
	b := &backlog{Pipeline: p, events: o.events}
	if err := b.prepare(ctx, o); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *backlog) prepare(ctx context.Context, o options) error {
	loaded, err := b.loaded(ctx)
	if err == nil && !loaded {
		err = b.load(ctx)
	}
	if err == nil && o.checkedRuns > 0 {
		log.Print("reading the backlog, to check outputs against")
		b.wanted, err = b.expect(ctx)
	}
	if err != nil {
		return err
	}
	// With the source gone there is nothing for the router to watch.
	return errors.Join(b.Configure("{database: null, connect: null}"), b.Configure(o.routerConfig))
}

func (b *backlog) loaded(ctx context.Context) (bool, error) {
	topics, err := b.Kafka.Topics(ctx)
	if err != nil || !slices.Contains(topics, b.RawTopic()) {
		return false, err
	}
	end, err := b.Kafka.End(ctx, b.RawTopic())
	if err == nil && end != int64(b.events) {
		err = fmt.Errorf("%s has %d records, not %d; start afresh with: make down", b.RawTopic(), end, b.events)
	}
	return true, err
}

func (b *backlog) load(ctx context.Context) error {
	const perTransaction = 10_000
	log.Printf("loading %d events through Debezium", b.events)
	for _, step := range []func(context.Context) error{b.CreateDatabase, b.Apply, b.StartConnector} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if _, err := b.DB.Exec(ctx, workload.LoadSQL); err != nil {
		return err
	}
	for first := 1; first <= b.events; first += perTransaction {
		if _, err := b.DB.Exec(ctx, "SELECT add_orders($1, $2)", first, min(first+perTransaction-1, b.events)); err != nil {
			return err
		}
		// Staying near Debezium keeps the last wait short at any size.
		if err := b.AwaitRecords(ctx, b.RawTopic(), first-20*perTransaction); err != nil {
			return err
		}
	}
	if err := b.AwaitRecords(ctx, b.RawTopic(), b.events); err != nil {
		return err
	}
	// Vacuum and heartbeats must not compete with the programs.
	return b.RemoveSource(ctx)
}

// runOnce has a program drain the backlog, as a new group and into a new topic.
func (b *backlog) runOnce(ctx context.Context, p program, checked bool) (d drain, err error) {
	name := fmt.Sprintf("%s.%s-%d", b.Name, p.name, time.Now().UnixMilli())
	if err := b.Configure(fmt.Sprintf("{topic_prefix: %[1]s., source: {group: %[1]s}}", name)); err != nil {
		return d, err
	}
	if err := b.Apply(ctx); err != nil {
		return d, err
	}
	target := b.Topic(workload.OrdersTopic)
	defer func() { err = errors.Join(err, b.Kafka.DeleteTopics(context.WithoutCancel(ctx), target)) }()

	process, err := p.start(ctx, b.Pipeline)
	if err != nil {
		return d, err
	}
	d, err = measureDrain(ctx, process, int64(b.events), func() (int64, error) { return b.Kafka.Committed(ctx, b.Group(), b.RawTopic()) })
	_ = process.Stop(ctx, syscall.SIGTERM) // the peers die of the signal, which is no fault of theirs
	if err != nil {
		return d, err
	}
	if checked {
		return d, p.check(b, ctx)
	}
	end, err := b.Kafka.End(ctx, target)
	if err == nil && end < int64(b.events) {
		err = fmt.Errorf("it wrote %d records for %d events", end, b.events)
	}
	return d, err
}
