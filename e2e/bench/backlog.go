package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"runtime"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/outboxrouter/outbox-router/e2e/pipeline"
	"github.com/outboxrouter/outbox-router/e2e/workload"
)

const perTransaction = 10_000

// A backlog is a raw topic that stays in the stack for every run and for later commands.
type backlog struct {
	expectation

	topic string
}

// stocked returns a backlog, and has fill make it unless the stack holds it already. Its
// expectation is written last, to a topic of its own, and so also says that the backlog is whole.
func (l *lab) stocked(ctx context.Context, kind string, events int, fill func(*pipeline.Pipeline) (expectation, error)) (b backlog, err error) {
	p, err := pipeline.New(l.site, fmt.Sprintf("bench_%s_%d", strings.ToLower(strings.ReplaceAll(kind, "-", "_")), events))
	if err != nil {
		return b, err
	}
	defer p.Close()
	b.topic = p.RawTopic()
	note := p.Name + ".expected"
	err = l.scan(ctx, func(r *kgo.Record) error { return json.Unmarshal(r.Value, &b.expectation) }, note)
	if b.Changes > 0 || err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return b, err
	}
	log.Printf("making the backlog %s", p.Name)
	if err := errors.Join(p.RemoveSource(ctx), p.RemoveTopics(ctx)); err != nil { // of an attempt that was cut short
		return b, err
	}
	if b.expectation, err = fill(p); err != nil {
		return b, err
	}
	text, err := json.Marshal(b.expectation)
	if err != nil {
		return b, err
	}
	if err := l.createTopic(ctx, note, 1); err != nil {
		return b, err
	}
	return b, l.write(ctx, note, []change{{raw: rawRecord{Value: text}}})
}

// mainBacklog is the orders of add_orders, as real Debezium writes them.
func (l *lab) mainBacklog(ctx context.Context) (backlog, error) {
	return l.stocked(ctx, "main", l.events, func(p *pipeline.Pipeline) (expectation, error) {
		if err := loadOrders(ctx, p, l.events); err != nil {
			return expectation{}, err
		}
		var f forecast
		err := l.scan(ctx, func(r *kgo.Record) error {
			c, err := parseChange(r)
			f.add(c)
			return err
		}, p.RawTopic())
		if err == nil && f.changes != l.events {
			err = fmt.Errorf("%s holds %d events, not %d", p.RawTopic(), f.changes, l.events)
		}
		return f.expectation(), err
	})
}

// loadOrders has Debezium fill a pipeline's raw topic, and then removes the database and the connector.
func loadOrders(ctx context.Context, p *pipeline.Pipeline, events int) error {
	for _, step := range []func(context.Context) error{p.CreateDatabase, p.Apply, p.StartConnector} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if _, err := p.DB.Exec(ctx, workload.LoadSQL); err != nil {
		return err
	}
	for first := 1; first <= events; first += perTransaction {
		if _, err := p.DB.Exec(ctx, "SELECT add_orders($1, $2)", first, min(first+perTransaction-1, events)); err != nil {
			return err
		}
		// Staying near Debezium keeps the last wait short at any size.
		if err := p.AwaitRecords(ctx, p.RawTopic(), first-20*perTransaction); err != nil {
			return err
		}
	}
	if err := p.AwaitRecords(ctx, p.RawTopic(), events); err != nil {
		return err
	}
	return p.RemoveSource(ctx)
}

// sample returns the first changes of the main backlog, in commit order.
func (l *lab) sample(ctx context.Context, count int) ([]change, error) {
	if count > l.events {
		return nil, fmt.Errorf("this needs -events %d or more", count)
	}
	if count <= len(l.sampled) {
		return l.sampled[:count], nil
	}
	b, err := l.mainBacklog(ctx)
	if err != nil {
		return nil, err
	}
	changes := make([]change, count)
	known := copy(changes, l.sampled)
	err = l.scan(ctx, func(r *kgo.Record) error {
		_, rest, _ := bytes.Cut(r.Value, []byte(`\"sequence\": `)) // add_orders numbers its payloads from 1
		digits, _, _ := bytes.Cut(rest, []byte(","))
		n, err := strconv.Atoi(string(digits))
		switch {
		case n > count:
			return errEnough
		case n > known:
			changes[n-1], err = parseChange(r)
		}
		return err
	}, b.topic)
	if err == nil {
		l.sampled = changes
	}
	return changes, err
}

// inParallel calls do for 0 to count-1, on all cores.
func inParallel(count int, do func(i int) error) error {
	var workers errgroup.Group
	for first := range runtime.NumCPU() {
		workers.Go(func() (err error) {
			for i := first; i < count && err == nil; i += runtime.NumCPU() {
				err = do(i)
			}
			return err
		})
	}
	return workers.Wait()
}
