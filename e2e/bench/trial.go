package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/outboxrouter/outbox-router/e2e/pipeline"
	"github.com/outboxrouter/outbox-router/e2e/proc"
	"github.com/outboxrouter/outbox-router/e2e/workload"
)

const usualPartitions = 6

// A setup says how a trial differs from one route of Avro orders, on 6 partitions, with default settings.
type setup struct {
	raw                string // default: a new, empty topic
	rawPartitions      int
	partitions         int // of each route's topic
	routes             []string
	routeSettings      string // more YAML members for each route
	schemaFile, schema string
	overlay            string
}

// A trial is one run's own pipeline: a new group, and new topics for the output.
type trial struct {
	*pipeline.Pipeline
	setup

	lab       *lab
	label     string
	processes []*proc.Process
	profiler  *proc.Process // of the first router, under -profile
}

// withTrial calls use once the trial's topics and subjects exist and the servers are at rest, and then removes it all.
func (l *lab) withTrial(ctx context.Context, label string, s setup, use func(*trial) error) (err error) {
	p, err := pipeline.New(l.site, fmt.Sprint("trial", time.Now().UnixMilli()))
	if err != nil {
		return err
	}
	s.raw, s.schemaFile, s.schema = cmp.Or(s.raw, p.RawTopic()), cmp.Or(s.schemaFile, "order.avsc"), cmp.Or(s.schema, workload.OrderSchema)
	s.rawPartitions, s.partitions = cmp.Or(s.rawPartitions, usualPartitions), cmp.Or(s.partitions, usualPartitions)
	if s.routes == nil {
		s.routes = []string{workload.OrdersTopic}
	}
	t := &trial{Pipeline: p, setup: s, lab: l, label: label}
	defer func() {
		ctx := context.WithoutCancel(ctx)
		err = errors.Join(err, t.stop(ctx), t.RemoveTopics(ctx), t.Close())
	}()
	if err := errors.Join(t.WriteFile(s.schemaFile, s.schema), t.Configure(s.yaml()), t.Configure(s.overlay), t.Configure(l.routerConfig)); err != nil {
		return err
	}
	if err := errors.Join(t.Apply(ctx), l.settle()); err != nil {
		return err
	}
	if err = use(t); err != nil {
		for _, process := range t.processes {
			err = fmt.Errorf("%w\n%s", err, proc.Tail(process.Log()))
		}
	}
	return err
}

func (s setup) yaml() string {
	var routes []string
	for _, route := range s.routes {
		routes = append(routes, fmt.Sprintf("{topic: %s, schema_file: %s, %s}", route, s.schemaFile, s.routeSettings))
	}
	// The backlog's database and connector are gone, so there is nothing for the router to watch.
	return fmt.Sprintf(`{database: null, connect: null, source: {topics: [%[1]s]}, routes: [%[2]s],
  topics: {defaults: {partitions: %[3]d}, overrides: {%[1]s: {partitions: %[4]d}}}}`, s.raw, strings.Join(routes, ", "), s.partitions, s.rawPartitions)
}

// startRouter starts an instance that ends with the trial.
func (t *trial) startRouter(ctx context.Context) (*pipeline.Router, error) {
	router, err := t.StartRouter(ctx)
	if err != nil {
		return nil, err
	}
	t.processes = append(t.processes, router.Process)
	if t.lab.profiles != "" && t.profiler == nil {
		t.profiler, err = startProfiler(ctx, router.Process, filepath.Join(t.lab.profiles, t.label+".perf"), t.Path("perf.log"))
	}
	return router, err
}

// stop ends the trial's programs. What they have committed stays.
func (t *trial) stop(ctx context.Context) (err error) {
	if t.profiler != nil {
		err = stopProfiler(ctx, t.profiler)
	}
	for _, process := range t.processes {
		process.Kill()
	}
	return err
}

func (t *trial) routerOutput(ctx context.Context) (output, error) {
	id, err := t.SchemaID(ctx, t.routes[0])
	return framed(id), err
}
