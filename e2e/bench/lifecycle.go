package main

import (
	"context"
	"fmt"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/outboxrouter/outbox-router/e2e/pipeline"
)

// The figures of a router's life.
const (
	longestWait figure = "Longest wait, ms"
	repeats     figure = "Events delivered twice"
	idleCPU     figure = "Idle CPU, % of a core"
)

// lifecycleRate is in events a second.
const lifecycleRate = 200

// measureLifecycle times the router's start and its hand-over, and watches it idle.
func (l *lab) measureLifecycle(ctx context.Context) error {
	changes, err := l.sample(ctx, min(l.events, 60*lifecycleRate))
	if err != nil {
		return err
	}
	var contenders []contender
	for _, c := range []struct {
		name    string
		measure func(*flow, context.Context) (figures, error)
	}{
		{"start-up", (*flow).startUp},
		{"hand-over", func(f *flow, ctx context.Context) (figures, error) { return f.handOver(ctx, syscall.SIGTERM) }},
		{"kill", func(f *flow, ctx context.Context) (figures, error) { return f.handOver(ctx, syscall.SIGKILL) }},
		{"idle", (*flow).idle},
	} {
		if !l.wants(c.name) {
			continue
		}
		contenders = append(contenders, contender{name: c.name, run: func(ctx context.Context) (measured figures, err error) {
			err = l.withTrial(ctx, c.name, setup{}, func(t *trial) error {
				o, err := t.routerOutput(ctx)
				if err != nil {
					return err
				}
				return t.withFlow(ctx, o, changes, nil, func(f *flow) (err error) {
					measured, err = c.measure(f, ctx)
					return err
				})
			})
			return measured, err
		}})
	}
	return l.compare(ctx, table{
		title:   fmt.Sprintf("A router's start, the end of one of two at %d events a second, and %d s of idling.", lifecycleRate, l.seconds),
		columns: []column{{longestWait, nil}, {repeats, nil}, {idleCPU, nil}},
	}, contenders)
}

// startUp sends one event just before the router is started.
func (f *flow) startUp(ctx context.Context) (figures, error) {
	if err := f.feed(ctx, 1, 0); err != nil {
		return nil, err
	}
	if _, err := f.trial.startRouter(ctx); err != nil {
		return nil, err
	}
	return f.finish(ctx, 1, 0)
}

// handOver ends one of two routers that both have work.
func (f *flow) handOver(ctx context.Context, signal syscall.Signal) (figures, error) {
	var last *pipeline.Router
	for range 2 {
		var err error
		if last, err = f.startWorking(ctx); err != nil {
			return nil, err
		}
	}
	if err := f.feed(ctx, lifecycleRate/2, lifecycleRate); err != nil {
		return nil, err
	}
	if err := last.Signal(signal); err != nil {
		return nil, err
	}
	return f.finish(ctx, lifecycleRate/10, 2*lifecycleRate)
}

// finish sends more events, and gives the longest wait among those and the last that were sent before.
func (f *flow) finish(ctx context.Context, before, more int) (figures, error) {
	if err := f.deliver(ctx, more, lifecycleRate); err != nil {
		return nil, err
	}
	waits, repeated := f.waits(before + more)
	return figures{longestWait: highest(waits), repeats: float64(repeated)}, nil
}

// startWorking starts a router, and sends events until it has routed some.
func (f *flow) startWorking(ctx context.Context) (*pipeline.Router, error) {
	router, err := f.trial.startRouter(ctx)
	if err == nil {
		err = router.AwaitReady(ctx)
	}
	for routed := 0.0; err == nil && routed == 0; {
		if err = f.deliver(ctx, lifecycleRate/4, lifecycleRate); err == nil {
			routed, err = router.Metric(ctx, "outbox_router_events_total", `outcome="routed"`)
		}
	}
	return router, err
}

func (f *flow) idle(ctx context.Context) (figures, error) {
	router, err := f.startWorking(ctx)
	if err != nil {
		return nil, err
	}
	process, err := procfs.NewProc(router.PID())
	if err != nil {
		return nil, err
	}
	time.Sleep(time.Second) // for its last commit
	before, err := cpuSeconds(process)
	if err != nil {
		return nil, err
	}
	time.Sleep(time.Duration(f.trial.lab.seconds) * time.Second)
	after, err := cpuSeconds(process)
	return figures{idleCPU: 100 * (after - before) / float64(f.trial.lab.seconds)}, err
}
