// Command bench measures the router and its peers side by side, from outside, on one backlog of
// events that real Debezium wrote. It needs Linux. docs/testing.md gives the method.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/outboxrouter/outbox-router/e2e/kept"
	"github.com/outboxrouter/outbox-router/e2e/pipeline"
	"github.com/outboxrouter/outbox-router/e2e/stack"
)

type options struct {
	events, runs, checkedRuns int
	work, programs            string
	router, routerConfig      string
	kept                      bool
}

func main() {
	var o options
	flag.StringVar(&o.work, "work", "route", "route: against the peers; replay: dead letters; poll: the polling relay")
	flag.IntVar(&o.events, "events", 1_500_000, "events in the backlog")
	flag.IntVar(&o.runs, "runs", 3, "runs of each program")
	flag.IntVar(&o.checkedRuns, "check", 1, "how many of each program's runs have every output record checked")
	flag.StringVar(&o.programs, "programs", "router,streams-1,streams-2,straight,copy", "what to measure; streams-N has N threads")
	flag.StringVar(&o.router, "router", "", "absolute `path` of the router's binary (default bin/outbox-router)")
	flag.StringVar(&o.routerConfig, "config", "", "`YAML` to lay over the router's configuration")
	flag.BoolVar(&o.kept, "kept", false, "use the stack that is kept running, and leave the backlog in it for next time")
	flag.Parse()
	if o.events < 1 || o.runs < 1 || flag.NArg() > 0 || !slices.Contains([]string{"route", "replay", "poll"}, o.work) {
		flag.Usage()
		os.Exit(2)
	}
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, o options) (err error) {
	root, err := stack.Root(ctx)
	if err != nil {
		return err
	}
	if missing := stack.Missing(ctx); len(missing) > 0 {
		return fmt.Errorf("the benchmark needs %s", strings.Join(missing, ", "))
	}
	if o.work != "route" {
		o.programs, o.checkedRuns = "router", 0
	}
	programs, err := buildPrograms(ctx, root, strings.Split(o.programs, ","))
	if err != nil {
		return err
	}
	endpoints, release, err := obtainStack(ctx, root, o.kept)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, release(context.WithoutCancel(ctx))) }()

	site := pipeline.Site{Endpoints: endpoints, Root: root, Binary: cmp.Or(o.router, pipeline.Built(root))}
	if o.work == "poll" {
		return measurePolling(ctx, site, o.routerConfig)
	}
	b, err := loadBacklog(ctx, site, o)
	if err != nil {
		return err
	}
	defer b.Close()
	if o.work == "replay" {
		return b.measureReplay(ctx)
	}

	// Programs take turns, so that a slow spell of the machine does not fall on one alone.
	results := make([]result, len(programs))
	for round := range o.runs {
		for i, program := range programs {
			d, err := b.runOnce(ctx, program, round < o.checkedRuns)
			if err != nil {
				return fmt.Errorf("%s: %w", program.name, err)
			}
			log.Printf("run %d, %s: %.0f events/s, %.0f per CPU second, %.0f MiB", round+1, program.name, d.perSecond, d.perCPUSecond, d.peakMiB)
			results[i] = result{program.name, append(results[i].runs, d)}
		}
	}
	return report(ctx, os.Stdout, o, results)
}

func obtainStack(ctx context.Context, root string, useKept bool) (stack.Endpoints, func(context.Context) error, error) {
	if useKept {
		state, err := kept.Find(root)
		if err == nil && !state.Ready {
			err = kept.ErrNone
		}
		return state.Endpoints, func(context.Context) error { return nil }, err
	}
	log.Print("starting the stack")
	s, err := stack.Up(ctx)
	if err != nil {
		return stack.Endpoints{}, nil, err
	}
	return s.Endpoints, s.Down, nil
}
