// Command soak runs a long schedule of faults on a stack of its own. docs/testing.md describes it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/outboxrouter/outbox-router/e2e/faults"
	"github.com/outboxrouter/outbox-router/e2e/pipeline"
	"github.com/outboxrouter/outbox-router/e2e/stack"
)

func main() {
	plan := faults.Plan{Outages: faults.Outages(), Logf: log.Printf}
	options := stack.Options{BriefBrokers: true}
	flag.Uint64Var(&plan.Seed, "seed", rand.Uint64N(1_000_000), "fixes the schedule")
	flag.IntVar(&plan.Faults, "faults", 200, "the fewest faults for each pipeline")
	flag.IntVar(&plan.Events, "events", 2_000_000, "the fewest events for each pipeline")
	flag.DurationVar(&plan.Pause, "pause", 70*time.Millisecond, "each writer's rest between transactions")
	flag.DurationVar(&plan.Rest, "rest", 3*time.Second, "the longest rest between two faults of a schedule")
	flag.DurationVar(&plan.OutageRest, "outage-rest", time.Minute, "the rest between two outages of a server")
	flag.IntVar(&plan.HoldOneIn, "hold", 250, "one event in so many holds its key until it is replayed")
	flag.IntVar(&plan.HopelessOneIn, "bad", 5000, "one event in so many is bad for good")
	flag.BoolVar(&plan.Compact, "compact", false, "have the brokers compact the dead-letter topic all the time")
	flag.IntVar(&options.Brokers, "brokers", 3, "how many brokers to start")
	flag.IntVar(&options.TransactionVersion, "transaction-version", 0, "Kafka's transaction.version (default: its newest)")
	sources := flag.String("sources", faults.Debezium+","+faults.Poll, "the sources to test, with commas between")
	deliveries := flag.String("deliveries", faults.AtLeastOnce+","+faults.ExactlyOnce, "the deliveries to test, with commas between")
	flag.Func("outages", fmt.Sprintf("some of %q, with commas between (default: all)", plan.Outages), func(list string) error {
		plan.Outages = nil
		for name := range strings.SplitSeq(list, ",") {
			if !slices.Contains(faults.Outages(), faults.Outage(name)) {
				return fmt.Errorf("no outage is called %q", name)
			}
			plan.Outages = append(plan.Outages, faults.Outage(name))
		}
		return nil
	})
	flag.Parse()
	debug.SetGCPercent(300) // each collection walks the ledgers' millions of ids
	for source := range strings.SplitSeq(*sources, ",") {
		for delivery := range strings.SplitSeq(*deliveries, ",") {
			plan.Modes = append(plan.Modes, faults.Mode{Source: source, Delivery: delivery})
		}
	}
	if err := soak(options, plan); err != nil {
		log.Fatalf("seed %d: %v", plan.Seed, err)
	}
}

func soak(options stack.Options, plan faults.Plan) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	early, stopEarly := signal.NotifyContext(ctx, syscall.SIGUSR1)
	defer stopEarly()
	plan.Finish = early.Done()
	root, err := stack.Root(ctx)
	if err != nil {
		return err
	}
	log.Printf("seed %d; `kill -USR1 %d` ends the faults early", plan.Seed, os.Getpid())
	servers, err := stack.UpWith(ctx, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, servers.Down(context.WithoutCancel(ctx))) }()
	results, err := faults.Run(ctx, servers, pipeline.Site{Root: root, Binary: pipeline.Built(root)}, plan)
	for _, result := range results {
		fmt.Println(result)
		if broken := result.Err(); broken != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", result.Mode, broken))
		}
	}
	return err
}
