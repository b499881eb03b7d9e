// Package faults breaks pipelines under load, and then compares what their databases committed with
// what their topics hold. Several pipelines share one stack, so that one restart of a server tests them all.
package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/outboxrouter/outbox-router/e2e/pipeline"
	"github.com/outboxrouter/outbox-router/e2e/stack"
)

// A Mode is the source and the delivery of one pipeline, as its configuration spells them.
type Mode struct {
	Source, Delivery string

	// A sheltered pipeline has no faults of its own, and its routers are stopped for each outage and
	// started afresh. So only Debezium can cause a duplicate, and none is allowed under either delivery.
	Sheltered bool
}

// The sources and deliveries.
const (
	Debezium    = "debezium"
	Poll        = "poll"
	AtLeastOnce = "at_least_once"
	ExactlyOnce = "exactly_once"
)

func (m Mode) String() string {
	if m.Sheltered {
		return m.Source + "/" + m.Delivery + "/sheltered"
	}
	return m.Source + "/" + m.Delivery
}

// A Plan says what to run. It ends once each pipeline has had every kind of fault that applies to it,
// and as many faults and events as asked for.
type Plan struct {
	Seed    uint64 // fixes the order of faults, their victims and their lengths, but not their timing
	Modes   []Mode
	Outages []Outage // the kinds that hit the servers

	Faults, Events int
	Pause          time.Duration // of each writer, between transactions
	Rest           time.Duration // the longest time between two faults of a schedule
	OutageRest     time.Duration // between two outages
	HoldOneIn      int           // one event in so many holds its key until it is replayed
	HopelessOneIn  int           // one in so many is bad for good
	Compact        bool          // the brokers compact the letters all the time, which leaves less to explain a failure with

	Finish <-chan struct{} // optional: when closed, the run goes on to its checks early
	Logf   func(format string, args ...any)
}

// A run is a plan under way.
type run struct {
	Plan

	stack    *stack.Stack
	subjects []*subject
	rounds   atomic.Int64 // schedules that have yet to go through all their kinds
	turns    atomic.Int64 // beginnings and ends of outages, so odd during one
}

// Run carries out a plan on a stack that nothing else uses. It fails if a fault cannot be made to
// land or a pipeline does not recover; whether the promises were kept is in the results.
func Run(ctx context.Context, servers *stack.Stack, site pipeline.Site, plan Plan) (results []Result, err error) {
	site.Endpoints = servers.Endpoints
	r := &run{Plan: plan, stack: servers}
	for i, mode := range plan.Modes {
		r.subjects = append(r.subjects, &subject{run: r, Mode: mode, number: i, landed: map[string]int{}})
	}
	defer func() {
		failed := err != nil
		for _, result := range results {
			failed = failed || result.Err() != nil
		}
		for _, s := range r.subjects {
			err = errors.Join(err, s.close(failed))
		}
	}()
	if err := r.each(ctx, func(ctx context.Context, s *subject) error { return s.setUp(ctx, site) }); err != nil {
		return nil, err
	}
	if err := r.disturb(ctx); err != nil {
		return nil, err
	}
	results = make([]Result, len(r.subjects))
	err = r.each(ctx, func(ctx context.Context, s *subject) (err error) {
		if err := s.drain(ctx); err != nil {
			return err
		}
		if results[s.number], err = s.audit(ctx); err != nil {
			return err
		}
		return s.explain(ctx, results[s.number].culprits())
	})
	return slices.DeleteFunc(results, func(r Result) bool { return r.Findings == nil }), err
}

// each works on all pipelines at once.
func (r *run) each(ctx context.Context, do func(context.Context, *subject) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, s := range r.subjects {
		group.Go(func() error {
			if err := do(ctx, s); err != nil {
				return fmt.Errorf("%s: %w", s.Mode, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// eachOf is each for the pipelines that are wanted.
func (r *run) eachOf(ctx context.Context, wanted func(*subject) bool, do func(context.Context, *subject) error) error {
	return r.each(ctx, func(ctx context.Context, s *subject) error {
		if !wanted(s) {
			return nil
		}
		return do(ctx, s)
	})
}

func (s *subject) streamed() bool  { return s.Source == Debezium }
func (s *subject) sheltered() bool { return s.Sheltered }
func (s *subject) exposed() bool   { return !s.Sheltered }

// disturb runs the writers and the schedules side by side. The writers stop last, since faults need traffic to land.
func (r *run) disturb(ctx context.Context) error {
	schedules := []schedule{r.outages()}
	for _, s := range r.subjects {
		if !s.Sheltered {
			schedules = append(schedules, s.processFaults(), s.networkFaults(), s.replays())
		}
	}
	r.rounds.Store(int64(len(schedules)))
	calm := make(chan struct{})
	all, ctx := errgroup.WithContext(ctx)
	all.Go(func() error {
		return r.each(ctx, func(ctx context.Context, s *subject) error { return s.write(ctx, calm) })
	})
	all.Go(func() error {
		group, ctx := errgroup.WithContext(ctx)
		for i, next := range schedules {
			group.Go(func() error { return r.follow(ctx, next, rand.New(rand.NewPCG(r.Seed, uint64(i)))) })
		}
		defer close(calm)
		return group.Wait()
	})
	return all.Wait()
}

func (r *run) enough() bool {
	select {
	case <-r.Finish:
		return true
	default:
	}
	for _, s := range r.subjects {
		if !s.Sheltered && s.faults() < r.Faults || int(s.events.Load()) < r.Events {
			return false
		}
	}
	return r.rounds.Load() == 0
}
