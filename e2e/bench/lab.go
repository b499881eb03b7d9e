package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/e2e/kept"
	"github.com/outboxrouter/outbox-router/e2e/pipeline"
	"github.com/outboxrouter/outbox-router/e2e/stack"
)

// A lab is the stack on which everything is measured.
type lab struct {
	options

	site            pipeline.Site
	admin           *kadm.Client
	broker, connect procfs.Proc
	own             *stack.Stack // nil if the stack is kept
	sampled         []change     // see sample
	picked          int          // cases that -cases has named
}

func openLab(ctx context.Context, o options) (*lab, error) {
	root, err := stack.Root(ctx)
	if err != nil {
		return nil, err
	}
	if missing := stack.Missing(ctx); len(missing) > 0 {
		return nil, fmt.Errorf("the benchmark needs %s", strings.Join(missing, ", "))
	}
	l := &lab{options: o, site: pipeline.Site{Root: root, Binary: cmp.Or(o.router, pipeline.Built(root))}}
	holder, err := l.obtainStack(ctx)
	if err == nil {
		err = l.attach(ctx, holder)
	}
	if err != nil {
		return nil, errors.Join(err, l.close(context.WithoutCancel(ctx)))
	}
	return l, nil
}

// obtainStack returns the id of the process whose children the servers are.
func (l *lab) obtainStack(ctx context.Context) (holder int, err error) {
	if l.kept {
		state, err := kept.Find(l.site.Root)
		if err == nil && !state.Ready {
			err = kept.ErrNone
		}
		l.site.Endpoints = state.Endpoints
		return state.PID, err
	}
	log.Print("starting the stack")
	if l.own, err = stack.Up(ctx); err == nil {
		l.site.Endpoints = l.own.Endpoints
	}
	return os.Getpid(), err
}

func (l *lab) attach(ctx context.Context, holder int) (err error) {
	if l.broker, err = childJVM(holder, "kafka.Kafka"); err != nil {
		return err
	}
	if l.connect, err = childJVM(holder, "org.apache.kafka.connect.cli.ConnectDistributed"); err != nil {
		return err
	}
	client, err := l.client()
	if err != nil {
		return err
	}
	l.admin = kadm.NewClient(client)
	// Or a deleted output would stay for a minute, and be written to disk during the next run.
	altered, err := l.admin.AlterBrokerConfigs(ctx, []kadm.AlterConfig{{Name: "log.segment.delete.delay.ms", Value: new("500")}})
	if err != nil {
		return err
	}
	return altered[0].Err
}

func childJVM(parent int, class string) (procfs.Proc, error) {
	all, err := procfs.AllProcs()
	for _, process := range all {
		// A process that cannot be read has ended, and is not the one.
		if stat, err := process.Stat(); err == nil && stat.PPID == parent {
			if args, _ := process.CmdLine(); slices.Contains(args, class) {
				return process, nil
			}
		}
	}
	return procfs.Proc{}, errors.Join(fmt.Errorf("the stack runs no %s", class), err)
}

func (l *lab) client(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(options, kgo.SeedBrokers(l.site.Brokers...), kgo.DisableClientMetrics(), kgo.MetadataMinAge(100*time.Millisecond))...)
}

func (l *lab) close(ctx context.Context) error {
	if l.admin != nil {
		l.admin.Close()
	}
	if l.own != nil {
		return l.own.Down(ctx)
	}
	return nil
}

// wants reports whether a case is to be measured.
func (l *lab) wants(name string) bool { return l.cases == "" || l.names(name) }

// names reports whether -cases lists a case.
func (l *lab) names(name string) bool {
	named := slices.Contains(strings.Split(l.cases, ","), name)
	if named {
		l.picked++
	}
	return named
}

// settle waits a few seconds at most for the servers to finish with the last run, and with compiling its code.
func (l *lab) settle() error {
	const pause, calm = 200 * time.Millisecond, 0.15 // of a core
	before := 0.0
	for range 20 {
		used, err := cpuSeconds(l.broker, l.connect)
		if err != nil || used-before < calm*pause.Seconds() {
			return err
		}
		before = used
		time.Sleep(pause)
	}
	return nil
}
