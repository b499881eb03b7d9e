package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// A fault returns nil only once it is seen to have landed and has been healed.
type fault struct {
	name   string
	strike func(context.Context, *rand.Rand) error
	hits   []*subject
}

// errMissed means that a fault came too late to land. It is tried again, and not counted.
var errMissed = errors.New("missed")

// A schedule is faults that follow one another. Those of different schedules overlap.
type schedule struct {
	opening []fault // once, before the others
	faults  []fault // again and again, each round in a new order
	rest    func(*rand.Rand) time.Duration
}

func (r *run) shortRest(random *rand.Rand) time.Duration { return upTo(random, r.Rest) }

func upTo(random *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(random.Float64() * float64(limit))
}

func (r *run) follow(ctx context.Context, s schedule, random *rand.Rand) error {
	for round := 0; round == 0 || len(s.faults) > 0; round++ {
		due := slices.Clone(s.faults)
		random.Shuffle(len(due), func(i, j int) { due[i], due[j] = due[j], due[i] })
		if round == 0 {
			due = slices.Concat(s.opening, due)
		}
		for _, f := range due {
			for until := time.Now().Add(s.rest(random)); time.Now().Before(until) && !r.enough(); {
				if err := sleep(ctx, min(time.Until(until), time.Second)); err != nil {
					return err
				}
			}
			if r.enough() {
				return nil
			}
			// A generator of its own, so that a miss does not change the rest of the schedule.
			if err := r.land(ctx, f, rand.New(rand.NewPCG(random.Uint64(), 0))); err != nil {
				return err
			}
		}
		if round == 0 {
			r.rounds.Add(-1)
		}
	}
	return nil
}

func (r *run) land(ctx context.Context, f fault, random *rand.Rand) error {
	const attempts = 100
	began, err := time.Now(), errMissed
	for attempt := 0; attempt < attempts && errors.Is(err, errMissed); attempt++ {
		err = f.strike(ctx, random)
	}
	var modes []Mode
	for _, s := range f.hits {
		modes = append(modes, s.Mode)
		if err == nil {
			s.count(f.name)
			s.tell(fmt.Sprintf("%s, since %s", f.name, began.UTC().Format(clock)))
		}
	}
	if err != nil {
		return fmt.Errorf("%v: %s: %w", modes, f.name, err)
	}
	if len(f.hits) > 0 {
		r.Logf("%v: %s, for %s (%d faults, %d events)", modes, f.name, time.Since(began).Round(time.Millisecond), f.hits[0].faults(), f.hits[0].events.Load())
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
