// Command bench measures the router and its peers side by side, from outside, on events that real
// Debezium wrote. It needs Linux. docs/benchmark.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

type options struct {
	events, runs, seconds int
	works, cases          string
	router, routerConfig  string
	profiles              string
	kept, warm            bool
}

// A work measures one kind of thing, and prints its tables.
type work func(*lab, context.Context) error

func works() map[string]work {
	return map[string]work{
		"route": (*lab).measureRouting, "latency": (*lab).measureLatency, "formats": (*lab).measureFormats,
		"database": (*lab).measureDatabase, "wide": (*lab).measureWide, "lifecycle": (*lab).measureLifecycle,
		"commands": (*lab).measureCommands,
		"poll":     (*lab).measurePolling,
	}
}

func main() {
	var o options
	flag.StringVar(&o.works, "work", "route", "`list` of route, latency, formats, database, wide, lifecycle, commands and poll")
	flag.StringVar(&o.cases, "cases", "", "`list` of the rows to measure, by name (default: all but the peers straight and copy)")
	flag.IntVar(&o.events, "events", 1_500_000, "events in the main backlog; the others are shares of it")
	flag.IntVar(&o.runs, "runs", 3, "runs of each case; 0 only makes the backlogs")
	flag.IntVar(&o.seconds, "seconds", 8, "how long latency and idle CPU are timed in each run")
	flag.BoolVar(&o.warm, "warm", true, "warm the servers up with untimed runs")
	flag.StringVar(&o.router, "router", "", "absolute `path` of the router's binary (default bin/outbox-router)")
	flag.StringVar(&o.routerConfig, "config", "", "`YAML` to lay over the router's configuration")
	flag.StringVar(&o.profiles, "profile", "", "absolute path of a `folder` for a perf profile of each case's last router")
	flag.BoolVar(&o.kept, "kept", false, "use the stack that is kept running, and leave the backlogs in it for next time")
	flag.Parse()
	valid := o.events >= 1500 && o.runs >= 0 && o.seconds > 0 && flag.NArg() == 0
	for name := range strings.SplitSeq(o.works, ",") {
		valid = valid && works()[name] != nil
	}
	if !valid {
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
	l, err := openLab(ctx, o)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.close(context.WithoutCancel(ctx))) }()
	for name := range strings.SplitSeq(o.works, ",") {
		began := time.Now()
		if failure := works()[name](l, ctx); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", name, failure))
		}
		log.Printf("%s took %s", name, time.Since(began).Round(time.Second))
	}
	if l.picked == 0 && o.cases != "" {
		err = errors.Join(err, fmt.Errorf("-work %s has none of the cases %s", o.works, o.cases))
	}
	return errors.Join(err, l.printConditions(ctx))
}
