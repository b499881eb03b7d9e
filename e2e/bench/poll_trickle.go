package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/procfs"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/outboxrouter/outbox-router/e2e/await"
	"github.com/outboxrouter/outbox-router/e2e/pipeline"
	"github.com/outboxrouter/outbox-router/e2e/workload"
)

const (
	idleDatabaseCPU figure = "PostgreSQL's idle CPU, % of a core"

	trickleRate   = 200
	trickleWarmUp = 3 * trickleRate // events
)

// trickle times single events, and then measures what the router costs with nothing to do.
func (p *polling) trickle(ctx context.Context, delivery string) (measured figures, err error) {
	err = p.run(ctx, delivery, func() error { return nil }, func(router *pipeline.Router) error {
		if err := router.AwaitReady(ctx); err != nil {
			return err
		}
		count := trickleWarmUp + trickleRate*p.lab.seconds
		var waits []float64
		both, running := errgroup.WithContext(ctx)
		both.Go(func() error { return p.writeSteadily(running, count) })
		both.Go(func() (err error) { waits, err = p.readWaits(running, count); return err })
		if err := both.Wait(); err != nil {
			return err
		}
		waits = waits[trickleWarmUp:]
		slices.Sort(waits)
		measured = figures{medianWait: median(waits), tailWait: waits[len(waits)*99/100]}
		return p.measureIdle(ctx, router, measured)
	})
	return measured, err
}

// writeSteadily commits each event by itself. After a slow commit it catches up, so the rate holds.
func (p *polling) writeSteadily(ctx context.Context, count int) error {
	began := time.Now()
	for n := range count {
		time.Sleep(time.Until(began.Add(time.Duration(n) * time.Second / trickleRate)))
		row := workload.Order(fmt.Sprint("key-", n%100), n)
		row.Topic = p.topic
		if err := workload.Insert(ctx, p.DB, row); err != nil {
			return err
		}
	}
	return nil
}

// readWaits gives each event's age in milliseconds, in the order of arrival.
func (p *polling) readWaits(ctx context.Context, count int) (waits []float64, err error) {
	reader, err := p.lab.client(kgo.ConsumeTopics(p.Topic(p.topic)), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	for len(waits) < count {
		patience, cancel := context.WithTimeout(ctx, await.Limit)
		fetches := reader.PollFetches(patience)
		cancel()
		if err := fetches.Err(); err != nil {
			return nil, fmt.Errorf("after %d of %d events: %w", len(waits), count, err)
		}
		for record := range fetches.RecordsAll() {
			created, err := time.Parse(time.RFC3339, string(header(record, "event_time")))
			if err != nil {
				return nil, err
			}
			waits = append(waits, milliseconds(time.Since(created)))
		}
	}
	return waits, nil
}

func (p *polling) measureIdle(ctx context.Context, router *pipeline.Router, into figures) error {
	process, err := procfs.NewProc(router.PID())
	if err != nil {
		return err
	}
	add := func(sign float64) error {
		own, ownErr := cpuSeconds(process)
		database, err := p.databaseSeconds(ctx)
		into[idleCPU] += sign * 100 * own / float64(p.lab.seconds)
		into[idleDatabaseCPU] += sign * 100 * database / float64(p.lab.seconds)
		return errors.Join(ownErr, err)
	}
	const untilLongestPause = 5 * time.Second
	time.Sleep(untilLongestPause)
	if err := add(-1); err != nil {
		return err
	}
	time.Sleep(time.Duration(p.lab.seconds) * time.Second)
	return add(+1)
}
