package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/outboxrouter/outbox-router/e2e/await"
	"github.com/outboxrouter/outbox-router/e2e/stack"
)

// An Outage is a fault of a server that the pipelines share.
type Outage string

// The outages.
const (
	SecondSnapshot Outage = "second snapshot"
	ConnectKilled  Outage = "Connect killed"
	BrokerKilled   Outage = "broker killed"
	BrokerStopped  Outage = "broker stopped"
	PostgresKilled Outage = "PostgreSQL killed"
	RegistryKilled Outage = "registry killed"
)

// Outages lists them all.
func Outages() []Outage {
	return []Outage{SecondSnapshot, ConnectKilled, BrokerKilled, BrokerStopped, PostgresKilled, RegistryKilled}
}

func (r *run) outages() schedule {
	those := func(wanted func(*subject) bool) []*subject {
		return slices.DeleteFunc(slices.Clone(r.subjects), func(s *subject) bool { return !wanted(s) })
	}
	streamed, exposed := those((*subject).streamed), those((*subject).exposed)
	anyBroker := func(random *rand.Rand) stack.Service { return stack.Broker(random.IntN(len(r.stack.Brokers))) }
	only := func(service stack.Service) func(*rand.Rand) stack.Service {
		return func(*rand.Rand) stack.Service { return service }
	}
	kinds := map[Outage]fault{
		SecondSnapshot: {strike: r.snapshotAgain, hits: streamed},
		ConnectKilled:  {strike: r.restart(only(stack.Connect), r.killConnect), hits: streamed},
		BrokerKilled:   {strike: r.restart(anyBroker, r.stack.Kill), hits: exposed},
		BrokerStopped:  {strike: r.restart(anyBroker, r.stack.Stop), hits: exposed},
		PostgresKilled: {strike: r.restart(only(stack.Postgres), r.stack.Kill), hits: exposed},
		RegistryKilled: {strike: r.restart(only(stack.Registry), r.killRegistry), hits: exposed},
	}
	outages := schedule{rest: func(*rand.Rand) time.Duration { return r.OutageRest }}
	for _, outage := range r.Outages {
		f := fault{name: string(outage), hits: kinds[outage].hits, strike: func(ctx context.Context, random *rand.Rand) error {
			r.turns.Add(1)
			defer r.turns.Add(1)
			return kinds[outage].strike(ctx, random)
		}}
		switch {
		case len(f.hits) == 0:
		case outage == SecondSnapshot: // early, while it is cheap and within the repeat filter's bound
			outages.opening = []fault{f}
		default:
			outages.faults = append(outages.faults, f)
		}
	}
	return outages
}

// outlast repeats a wait that has run out while a server was down. The outage has a time limit of its own.
func (r *run) outlast(ctx context.Context, wait func() error) error {
	for {
		before := r.turns.Load()
		err := wait()
		if err == nil || before%2 == 0 && r.turns.Load() == before || sleep(ctx, time.Second) != nil {
			return err
		}
	}
}

// until is await.Until for the schedules that run beside the outages.
func (r *run) until(ctx context.Context, what string, try func() error) error {
	return r.outlast(ctx, func() error { return await.Until(ctx, what, try) })
}

// restart ends a server's process, starts it again, and waits until every pipeline gets on.
func (r *run) restart(pick func(*rand.Rand) stack.Service, end func(context.Context, stack.Service) error) func(context.Context, *rand.Rand) error {
	const downAtLeast = 2 * time.Second
	return func(ctx context.Context, random *rand.Rand) error {
		service := pick(random)
		err := r.withShelter(ctx, func() error {
			if err := errors.Join(end(ctx, service), sleep(ctx, downAtLeast+upTo(random, downAtLeast))); err != nil {
				return err
			}
			return r.stack.Start(ctx, service)
		})
		if err != nil {
			return err
		}
		return r.each(ctx, func(ctx context.Context, s *subject) error { return s.awaitFlow(ctx) })
	}
}

// withShelter stops the sheltered pipelines' routers for the time of an outage.
func (r *run) withShelter(ctx context.Context, outage func() error) error {
	if err := r.eachOf(ctx, (*subject).sheltered, func(ctx context.Context, s *subject) error { return s.stopRouters(ctx) }); err != nil {
		return err
	}
	if err := outage(); err != nil {
		return err
	}
	return r.eachOf(ctx, (*subject).sheltered, func(ctx context.Context, s *subject) error { return s.addRouters(ctx) })
}

// killRegistry returns once each pipeline has a router that waits for its answer.
func (r *run) killRegistry(ctx context.Context, registry stack.Service) error {
	if err := r.stack.Kill(ctx, registry); err != nil {
		return err
	}
	return r.eachOf(ctx, (*subject).exposed, func(ctx context.Context, s *subject) error {
		return s.awaitWaitingFor(ctx, strings.TrimPrefix(s.RegistryURL, "http://"))
	})
}

// killConnect strikes when each connector has sent records since the last flush of its offsets.
func (r *run) killConnect(ctx context.Context, connect stack.Service) error {
	if err := r.eachOf(ctx, (*subject).streamed, func(ctx context.Context, s *subject) error { return s.AwaitStoredOffset(ctx) }); err != nil {
		return err
	}
	err := await.Until(ctx, "records between two flushes of the offsets", func() error {
		before, err := r.storedOffsets(ctx)
		err = errors.Join(err, r.eachOf(ctx, (*subject).streamed, func(ctx context.Context, s *subject) error { return s.awaitMore(ctx, s.RawTopic(), 1) }))
		after, afterErr := r.storedOffsets(ctx)
		if !slices.Equal(before, after) {
			return errors.New("they have just been flushed")
		}
		return errors.Join(err, afterErr)
	})
	return errors.Join(err, r.stack.Kill(ctx, connect))
}

func (r *run) storedOffsets(ctx context.Context) ([]string, error) {
	stored := make([]string, len(r.subjects))
	return stored, r.eachOf(ctx, (*subject).streamed, func(ctx context.Context, s *subject) (err error) {
		_, stored[s.number], err = await.Request(ctx, http.MethodGet, s.ConnectURL+"/connectors/"+s.Name+"/offsets")
		return err
	})
}

// snapshotAgain takes away each connector's offsets and slot, so that it sends the whole table again.
func (r *run) snapshotAgain(ctx context.Context, _ *rand.Rand) error {
	if err := r.eachOf(ctx, (*subject).streamed, func(ctx context.Context, s *subject) error { return s.awaitFlow(ctx) }); err != nil {
		return err
	}
	err := r.withShelter(ctx, func() error {
		return r.eachOf(ctx, (*subject).streamed, func(ctx context.Context, s *subject) error { return s.resetConnector(ctx) })
	})
	if err != nil {
		return err
	}
	return r.eachOf(ctx, (*subject).streamed, func(ctx context.Context, s *subject) error { return s.AwaitStoredOffset(ctx) })
}

func (s *subject) resetConnector(ctx context.Context) error {
	return errors.Join(
		s.tellConnect(ctx, http.MethodPut, "stop"),
		s.tellConnect(ctx, http.MethodDelete, "offsets"),
		await.Until(ctx, "the slot to be dropped", func() error {
			_, err := s.DB.Exec(ctx, "SELECT pg_drop_replication_slot($1)", s.Name)
			return err
		}),
		s.tellConnect(ctx, http.MethodPut, "resume"),
	)
}

func (s *subject) tellConnect(ctx context.Context, method, path string) error {
	return await.Until(ctx, "Connect to take "+method+" "+path, func() error {
		status, body, err := await.Request(ctx, method, s.ConnectURL+"/connectors/"+s.Name+"/"+path)
		if err == nil && status >= http.StatusMultipleChoices {
			return fmt.Errorf("status %d: %s", status, body)
		}
		return err
	})
}
