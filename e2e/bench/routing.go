package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/prometheus/procfs"
)

const payloadRate figure = "Payload MB/s"

// measureRouting has the router and its peers drain the main backlog.
func (l *lab) measureRouting(ctx context.Context) error {
	rivals, err := l.rivals(ctx)
	if err != nil {
		return err
	}
	others, err := l.goPeers(ctx)
	if err != nil {
		return err
	}
	b, err := l.mainBacklog(ctx)
	if err != nil {
		return err
	}
	var contenders []contender
	for _, p := range append(rivals, others...) {
		job := draining{lab: l, program: p, backlog: b, untimed: b.Changes / 3}
		if p.expect != nil {
			if job.backlog.expectation, err = p.expect(ctx, b); err != nil {
				return err
			}
		}
		contenders = append(contenders, contender{name: p.name, run: job.run, warmUp: job.warmUp})
	}
	return l.compare(ctx, table{
		title:    fmt.Sprintf("A backlog of %d events, JSON to Avro. Ratios are to the best of Streams.", b.Changes),
		columns:  []column{{eventRate, highest}, {cpuRate, highest}, {peak, lowest}, {brokerCPU, nil}, {otherCPU, nil}},
		baseline: "streams-",
	}, contenders)
}

// A draining is a program's work on a backlog.
type draining struct {
	lab     *lab
	program program
	backlog backlog
	setup   setup
	untimed int
}

func (d draining) run(ctx context.Context) (measured figures, err error) {
	err = d.drain(ctx, d.backlog.Changes, func(t *trial, o output, timed drain) error {
		measured = timed.figures()
		measured[payloadRate] = timed.perSecond * float64(d.backlog.PayloadBytes) / float64(d.backlog.Changes) / 1e6
		return errors.Join(t.stop(ctx), t.checkTopics(ctx, o, d.backlog.expectation))
	})
	return measured, err
}

// warmUp has the broker compile the code for this program's requests and compression.
func (d draining) warmUp(ctx context.Context) error {
	d.untimed = 0
	return d.drain(ctx, d.backlog.Changes/3, func(*trial, output, drain) error { return nil })
}

func (d draining) drain(ctx context.Context, events int, then func(*trial, output, drain) error) error {
	d.setup.raw, d.setup.overlay = d.backlog.topic, d.program.overlay
	return d.lab.withTrial(ctx, d.program.name, d.setup, func(t *trial) error {
		process, o, err := d.program.start(ctx, t)
		if err != nil {
			return err
		}
		timed, err := meter{
			total: int64(events), untimed: int64(d.untimed), process: process, brokers: []procfs.Proc{d.lab.broker},
			progress: func() (int64, error) { return d.lab.committed(ctx, t.Group(), t.raw) },
		}.follow(ctx)
		if err != nil {
			return err
		}
		return then(t, o, timed)
	})
}
