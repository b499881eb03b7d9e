package faults

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"syscall"
	"time"

	"github.com/outboxrouter/outbox-router/e2e/await"
)

// pastTimeouts is longer than the router's session and transaction timeouts of 10 s.
const pastTimeouts = 11 * time.Second

func (s *subject) own(name string, strike func(context.Context, *rand.Rand) error) fault {
	return fault{name, strike, []*subject{s}}
}

func (s *subject) processFaults() schedule {
	return schedule{rest: s.run.shortRest, faults: []fault{
		s.own("router killed", s.killRouter),
		s.own("router paused", s.pauseRouter),
		s.own("router added and another stopped", s.replaceRouter),
	}}
}

func (s *subject) killRouter(ctx context.Context, random *rand.Rand) error {
	victim, err := s.busyRouter(ctx, random)
	if err != nil {
		return err
	}
	s.note("killing", victim)
	victim.Kill()
	s.forget(victim)
	return s.addRouter(ctx)
}

// pauseRouter wakes its victim only when the timeouts have passed and the others have taken over its work.
func (s *subject) pauseRouter(ctx context.Context, random *rand.Rand) error {
	victim, err := s.busyRouter(ctx, random)
	if err != nil {
		return err
	}
	s.note("pausing", victim)
	defer s.note("woke", victim)
	if err := errors.Join(victim.Signal(syscall.SIGSTOP), sleep(ctx, pastTimeouts)); err != nil {
		return err
	}
	passed, err := s.frontier(ctx)
	if err != nil {
		return err
	}
	err = s.run.outlast(ctx, func() error { return whileMoving(ctx, "the other routers to take over", passed) })
	return errors.Join(err, victim.Signal(syscall.SIGCONT))
}

// replaceRouter makes two rebalances under load.
func (s *subject) replaceRouter(ctx context.Context, random *rand.Rand) error {
	if err := s.addRouter(ctx); err != nil {
		return err
	}
	if err := s.run.outlast(ctx, func() error { return s.routers[len(s.routers)-1].AwaitReady(ctx) }); err != nil {
		return err
	}
	victim, err := s.busyRouter(ctx, random)
	if err != nil {
		return err
	}
	s.note("stopping", victim)
	s.forget(victim)
	return victim.Stop(ctx, syscall.SIGTERM)
}

// busyRouter returns a router that is seen to be routing. It fails if any router has ended by itself.
func (s *subject) busyRouter(ctx context.Context, random *rand.Rand) (busy *router, err error) {
	first, before := random.IntN(len(s.routers)), map[*router]float64{}
	err = s.run.until(ctx, "a router to be at work", func() error {
		for i := range s.routers {
			busy = s.routers[(first+i)%len(s.routers)]
			if err := busy.Alive(); err != nil {
				return await.GiveUp(err)
			}
			routed, err := busy.Metric(ctx, "outbox_router_events_total", "outcome="+strconv.Quote("routed"))
			if err != nil {
				continue // it has only just started
			}
			if last, known := before[busy]; known && routed > last {
				return nil
			}
			before[busy] = routed
		}
		return errors.New("none routes anything")
	})
	return busy, err
}
