package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/procfs"

	"github.com/outboxrouter/outbox-router/e2e/pipeline"
	"github.com/outboxrouter/outbox-router/e2e/proc"
	"github.com/outboxrouter/outbox-router/e2e/workload"
)

// measureDatabase compares whole paths from the table to a consumer. Each run drains the same rows
// from the WAL, and then times single inserts.
func (l *lab) measureDatabase(ctx context.Context) error {
	paths := []path{{name: shipped}, {name: expanded, tuned: true, expand: true}, {name: "eventrouter-strings", tuned: true}, {name: "eventrouter-default"}}
	paths = slices.DeleteFunc(paths, func(p path) bool { return !l.wants(p.name) })
	if len(paths) == 0 || l.runs == 0 {
		return nil
	}
	w := walBacklog{lab: l, events: l.events / 5, pace: pace{burst: 1, perSecond: 200, seconds: l.seconds}}
	changes, err := l.sample(ctx, w.events+w.pace.events())
	if err != nil {
		return err
	}
	w.want, w.live = expect(changes[:w.events]), slices.Clone(changes[w.events:])
	return l.withDatabase(ctx, "wal", func(source *pipeline.Pipeline) error {
		if err := w.load(ctx, source, changes[:w.events]); err != nil {
			return err
		}
		var contenders []contender
		for _, p := range paths {
			contenders = append(contenders, w.contender(p))
		}
		return l.compare(ctx, table{
			title: fmt.Sprintf("From the table to a consumer: %d rows in the WAL, and %d inserts a second over %d s. CPU time is Connect's and the router's. Ratios are to %s.",
				w.events, w.pace.perSecond, l.seconds, expanded),
			columns:  []column{{eventRate, highest}, {cpuRate, highest}, {medianWait, lowest}, {tailWait, lowest}, {brokerCPU, nil}},
			baseline: expanded,
		}, contenders)
	})
}

// withDatabase lends use a pipeline that has the shipped table and nothing else.
func (l *lab) withDatabase(ctx context.Context, purpose string, use func(*pipeline.Pipeline) error) (err error) {
	p, err := pipeline.New(l.site, fmt.Sprint(purpose, time.Now().UnixMilli()))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.RemoveSource(context.WithoutCancel(ctx)), p.Close()) }()
	if err := p.CreateDatabase(ctx); err != nil {
		return err
	}
	if _, err := p.DB.Exec(ctx, "ALTER TABLE event_outbox SET (autovacuum_enabled = false)"); err != nil {
		return err
	}
	return use(p)
}

// insertRows writes the rows from which changes came.
func insertRows(ctx context.Context, p *pipeline.Pipeline, changes []change) error {
	for chunk := range slices.Chunk(changes, perTransaction) {
		rows, err := rowsOf(chunk)
		if err == nil {
			err = workload.Insert(ctx, p.DB, rows...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// createSlot makes the slot that each connector gets a copy of.
func createSlot(ctx context.Context, p *pipeline.Pipeline) error {
	_, err := p.DB.Exec(ctx, "SELECT pg_create_logical_replication_slot($1, 'pgoutput')", p.Name)
	return err
}

// A walBacklog is rows that wait behind a slot.
type walBacklog struct {
	lab    *lab
	source *pipeline.Pipeline
	events int
	want   expectation
	pace   pace
	live   []change // for the single inserts
}

func (w *walBacklog) load(ctx context.Context, source *pipeline.Pipeline, changes []change) error {
	w.source = source
	if err := createSlot(ctx, source); err != nil {
		return err
	}
	if err := insertRows(ctx, source, changes); err != nil {
		return err
	}
	_, err := source.DB.Exec(ctx, "CHECKPOINT")
	return err
}

func (w *walBacklog) contender(p path) contender {
	return contender{
		name: p.name,
		run: func(ctx context.Context) (figures, error) {
			measured, err := w.drain(ctx, p, true)
			if err != nil {
				return nil, err
			}
			waits, err := w.latency(ctx, p)
			maps.Copy(measured, waits)
			return measured, err
		},
		warmUp: func(ctx context.Context) error {
			_, err := w.drain(ctx, p, false)
			return err
		},
	}
}

// follow starts a path on a source's slot, and calls use with the router, if the path has one.
func (l *lab) follow(ctx context.Context, p path, source *pipeline.Pipeline, use func(*trial, *proc.Process, output) error) error {
	return l.withTrial(ctx, "database-"+p.name, setup{}, func(t *trial) (err error) {
		var router *proc.Process
		o := eventRouterOutput()
		if p.name == shipped {
			if router, o, err = routerProgram(p.name, "").start(ctx, t); err != nil {
				return err
			}
		}
		return p.withConnector(ctx, source, t, func() error { return use(t, router, o) })
	})
}

// drain takes half the rows and checks none, unless whole.
func (w *walBacklog) drain(ctx context.Context, p path, whole bool) (measured figures, err error) {
	l := w.lab
	err = l.follow(ctx, p, w.source, func(t *trial, router *proc.Process, o output) error {
		m := meter{total: int64(w.events / 2), process: router, helpers: []procfs.Proc{l.connect}, brokers: []procfs.Proc{l.broker}}
		if whole {
			m.total, m.untimed = int64(w.events), int64(w.events/3)
		}
		m.progress = func() (int64, error) { return l.delivered(ctx, t, router != nil) }
		timed, err := m.follow(ctx)
		if measured = timed.figures(); err != nil || !whole {
			return err
		}
		return t.checkTopics(ctx, o, w.want)
	})
	return measured, err
}

// delivered counts by the router's offsets where there is a router, since its transactions would add markers to the topic.
func (l *lab) delivered(ctx context.Context, t *trial, byRouter bool) (int64, error) {
	if byRouter {
		return l.committed(ctx, t.Group(), t.raw)
	}
	return l.written(ctx, t.Topic(workload.OrdersTopic))
}

// latency uses a database of its own, or later drains would meet its rows in the WAL.
func (w *walBacklog) latency(ctx context.Context, p path) (measured figures, err error) {
	rows, err := rowsOf(w.live)
	if err != nil {
		return nil, err
	}
	err = w.lab.withDatabase(ctx, "live", func(source *pipeline.Pipeline) error {
		if err := createSlot(ctx, source); err != nil {
			return err
		}
		return w.lab.follow(ctx, p, source, func(t *trial, _ *proc.Process, o output) error {
			insert := func(n int) error { return workload.Insert(ctx, source.DB, rows[n]) }
			return t.withFlow(ctx, o, w.live, insert, func(f *flow) (err error) {
				measured, err = f.latency(ctx, w.pace)
				return err
			})
		})
	})
	return measured, err
}
