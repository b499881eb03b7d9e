package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"syscall"
	"time"

	"github.com/segmentio/kafka-go"

	"github.com/outboxrouter/outbox-router/e2e/pipeline"
	"github.com/outboxrouter/outbox-router/e2e/workload"
)

const (
	pollBacklog   = 300_000
	publishedRows = 5_000_000

	latencyRate    = 200
	latencySeconds = 15

	columns = "aggregate_type, aggregate_id, event_type, topic, partition_key, payload, headers"
)

// polling is a pipeline with source.mode: poll.
type polling struct{ *pipeline.Pipeline }

// measurePolling drains a backlog from an otherwise empty table and from a large one, and times single events.
func measurePolling(ctx context.Context, site pipeline.Site, overlay string) (err error) {
	created, err := pipeline.New(site, fmt.Sprint("poll", time.Now().Unix()))
	if err != nil {
		return err
	}
	p := polling{created}
	defer func() {
		ctx := context.WithoutCancel(ctx)
		err = errors.Join(err, p.RemoveSource(ctx), p.RemoveTopics(ctx), p.Close())
	}()
	if err := errors.Join(p.Configure("source: {mode: poll}"), p.Configure(overlay), p.CreateDatabase(ctx), p.Apply(ctx)); err != nil {
		return err
	}
	if err := p.sql(ctx, workload.LoadSQL, "SELECT add_orders(1, 10000)", "CREATE TABLE samples AS TABLE event_outbox", "TRUNCATE event_outbox"); err != nil {
		return err
	}
	if err := p.drain(ctx, "an empty table"); err != nil {
		return err
	}
	log.Printf("adding %d published rows", publishedRows)
	if err := p.sql(ctx, fmt.Sprintf(`INSERT INTO event_outbox (id, %s, status)
		SELECT (lpad(to_hex(n * 800), 8, '0') || repeat('0', 24))::uuid, 'order', 'old', 'OrderPlaced', 'orders', 'old', '{}', '{}', 'PUBLISHED'
		FROM generate_series(1::bigint, %d) n`, columns, publishedRows), "VACUUM ANALYZE event_outbox"); err != nil {
		return err
	}
	if err := p.drain(ctx, "a table with 5 million published rows"); err != nil {
		return err
	}
	return p.latency(ctx)
}

func (p polling) sql(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := p.DB.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func (p polling) drain(ctx context.Context, what string) error {
	target := p.Topic(workload.OrdersTopic)
	before, err := p.Kafka.End(ctx, target)
	if err != nil {
		return err
	}
	if err := p.sql(ctx, fmt.Sprintf("INSERT INTO event_outbox (%s) SELECT %[1]s FROM generate_series(1, %d), samples", columns, pollBacklog/10_000), "CHECKPOINT"); err != nil {
		return err
	}
	router, err := p.StartRouter(ctx)
	if err != nil {
		return err
	}
	d, err := measureDrain(ctx, router.Process, pollBacklog, func() (int64, error) {
		end, err := p.Kafka.End(ctx, target)
		return end - before, err
	})
	if err = errors.Join(err, router.Stop(ctx, syscall.SIGTERM)); err == nil {
		fmt.Printf("a backlog of %d in %s: %.0f events a second, peak %.0f MiB\n", pollBacklog, what, d.perSecond, d.peakMiB)
	}
	return err
}

// latency times each event from just before its insert to a consumer's read. The first third is warm-up.
func (p polling) latency(ctx context.Context) (err error) {
	const topic, count = "latency", latencyRate * latencySeconds
	if err := errors.Join(p.Configure("{routes: [{topic: latency, schema_file: order.avsc}], topics: {defaults: {partitions: 1}}}"), p.Apply(ctx)); err != nil {
		return err
	}
	router, err := p.StartRouter(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, router.Stop(context.WithoutCancel(ctx), syscall.SIGTERM)) }()
	if err := router.AwaitReady(ctx); err != nil {
		return err
	}
	reader := kafka.NewReader(kafka.ReaderConfig{Brokers: p.Brokers, Topic: p.Topic(topic), MaxWait: time.Second})
	defer reader.Close()

	ctx, cancel := context.WithTimeout(ctx, 4*latencySeconds*time.Second)
	defer cancel()
	sent := make(chan time.Time, count)
	go func() {
		ticks := time.NewTicker(time.Second / latencyRate)
		defer ticks.Stop()
		for n := 0; n < count && ctx.Err() == nil; n++ {
			<-ticks.C
			row := workload.Order(fmt.Sprint("key-", n%100), n)
			row.Topic = topic
			sent <- time.Now()
			if err := workload.Insert(ctx, p.DB, row); err != nil {
				log.Print(err)
			}
		}
	}()
	var waits []time.Duration
	for len(waits) < count {
		message, err := reader.ReadMessage(ctx)
		if err != nil {
			return err
		}
		if len(message.Headers) > 0 { // kafka-go also hands over transaction markers
			waits = append(waits, time.Since(<-sent))
		}
	}
	waits = waits[count/3:]
	slices.Sort(waits)
	fmt.Printf("at %d events a second: median %s, 99th percentile %s\n", latencyRate,
		waits[len(waits)/2].Round(100*time.Microsecond), waits[len(waits)*99/100].Round(100*time.Microsecond))
	return nil
}
