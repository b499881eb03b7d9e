package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/e2e/await"
)

// The figures of a flow.
const (
	medianWait figure = "Median ms"
	tailWait   figure = "99th percentile ms"
)

// A flow feeds changes to a running program, and notes when a consumer that reads committed has each.
type flow struct {
	trial   *trial
	output  output
	changes []change
	send    func(n int) error
	sent    []time.Time

	mu       sync.Mutex
	arrived  map[string]time.Time // by event id
	firsts   []*kgo.Record
	repeated int
	failure  error
}

// withFlow listens to a trial's topic while use sends, and then checks all that has arrived.
// Without a send, the changes go straight to the raw topic.
func (t *trial) withFlow(ctx context.Context, o output, changes []change, send func(n int) error, use func(*flow) error) error {
	f := &flow{trial: t, output: o, changes: changes, send: send, arrived: make(map[string]time.Time, len(changes))}
	client, err := t.lab.producer(t.raw, kgo.ConsumeTopics(t.Topic(t.routes[0])), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(100*time.Millisecond))
	if err != nil {
		return err
	}
	if send == nil {
		f.send = func(n int) error {
			client.Produce(ctx, changes[n].record(), func(_ *kgo.Record, err error) { f.fail(err) })
			return nil
		}
	}
	listening, cancel := context.WithCancel(ctx)
	var listener sync.WaitGroup
	listener.Go(func() { f.listen(listening, client) })
	err = use(f)
	cancel()
	listener.Wait()
	client.Close()
	if err != nil {
		return err
	}
	return t.check(o, expect(changes[:len(f.sent)]).Routed, func(visit func(*kgo.Record) error) (err error) {
		for _, r := range f.firsts {
			if err := visit(r); err != nil {
				return err
			}
		}
		return nil
	})
}

func (f *flow) fail(err error) {
	if err != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.failure = err
	}
}

func (f *flow) listen(ctx context.Context, client *kgo.Client) {
	for ctx.Err() == nil {
		fetches := client.PollFetches(ctx)
		now := time.Now()
		f.fail(fetches.Err())
		f.mu.Lock()
		for r := range fetches.RecordsAll() {
			if id := string(header(r, f.output.idHeader)); f.arrived[id].IsZero() {
				f.arrived[id], f.firsts = now, append(f.firsts, r)
			} else {
				f.repeated++
			}
		}
		f.mu.Unlock()
	}
}

// feed sends the next changes at a rate, or at once if that is 0.
func (f *flow) feed(ctx context.Context, count, perSecond int) error {
	if len(f.sent)+count > len(f.changes) {
		return errors.New("the sample of changes has run out")
	}
	began := time.Now()
	for i := range count {
		if perSecond > 0 {
			time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / time.Duration(perSecond))))
		}
		f.sent = append(f.sent, time.Now())
		if err := errors.Join(f.send(len(f.sent)-1), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// deliver is feed, and then waits for all that was ever sent.
func (f *flow) deliver(ctx context.Context, count, perSecond int) error {
	if err := f.feed(ctx, count, perSecond); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, await.Limit/3)
	defer cancel()
	return await.Until(ctx, "the events to arrive", func() error {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.failure != nil {
			return await.GiveUp(f.failure)
		}
		if len(f.arrived) < len(f.sent) {
			return fmt.Errorf("%d of %d have", len(f.arrived), len(f.sent))
		}
		return nil
	})
}

// waits gives the milliseconds that each of the last changes took, sorted, and how many records came twice.
func (f *flow) waits(last int) (sorted []float64, repeated int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for n := len(f.sent) - last; n < len(f.sent); n++ {
		sorted = append(sorted, milliseconds(f.arrived[string(f.changes[n].id)].Sub(f.sent[n])))
	}
	slices.Sort(sorted)
	return sorted, f.repeated
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// A pace is how latency is timed: a burst for the compilers, two seconds at the rate, and then the timed seconds.
type pace struct{ burst, perSecond, seconds int }

func (p pace) events() int { return p.burst + p.perSecond*(2+p.seconds) }

func (f *flow) latency(ctx context.Context, p pace) (figures, error) {
	if err := f.deliver(ctx, p.burst, 0); err != nil {
		return nil, err
	}
	if err := f.deliver(ctx, p.events()-p.burst, p.perSecond); err != nil {
		return nil, err
	}
	waits, repeated := f.waits(p.perSecond * p.seconds)
	if repeated > 0 {
		return nil, fmt.Errorf("%d events arrived twice", repeated)
	}
	return figures{medianWait: median(waits), tailWait: waits[len(waits)*99/100]}, nil
}
