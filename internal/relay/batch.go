package relay

import (
	"context"
	"errors"
	"time"

	"github.com/outboxrouter/outbox-router/internal/waits"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

const retryEvery = 100 * time.Millisecond

// Deliver is Decide and Send for a driver with one ordered list of inputs. It tries again while they
// wait, and gives up on a wait that lasts longer than patience. Report sees each event once it has its outcome.
func (r *Relay) Deliver(ctx context.Context, inputs []Input, patience time.Duration, progress func() Progress, report func(*Event)) error {
	r.facts.refresh(r.deadLetterBasis(), maxAge)
	batch := &Batch{Events: make([]Event, len(inputs))}
	for i := range inputs {
		batch.Events[i].Input = inputs[i]
	}
	for waitingSince := time.Now(); ; {
		round := r.Decide(ctx, []*Batch{batch})
		round.Progress = progress
		if err := r.Send(ctx, round); err != nil {
			return err
		}
		var pending []Event
		for i := range batch.Events {
			if e := &batch.Events[i]; e.Outcome == Pending {
				pending = append(pending, Event{Input: e.Input})
			} else {
				report(e)
				waitingSince = time.Now()
			}
		}
		r.Release(round)
		if len(pending) == 0 {
			return nil
		}
		if batch.Wait.Why != "" && time.Since(waitingSince) > patience {
			return errors.New(batch.Wait.Why)
		}
		batch.Events = pending
		if waits.Sleep(ctx, retryEvery) != nil {
			return ctx.Err()
		}
	}
}

// Discard closes open letters for good: each is replaced by a mark that has no payload.
func (r *Relay) Discard(ctx context.Context, letters []deadletter.Letter, progress func() Progress) error {
	for i := range letters {
		if entry, open := r.ledger.Find(letters[i].Origin); open {
			mark := letters[i].Discard(time.Now())
			r.producer.add(r.deadLetterTopic, entry.Place.Partition, mark.Origin.Key(r.pipeline), mark.Value, mark.Headers())
			r.ledger.Close(mark.Origin)
		}
	}
	if err := r.flushLetters(ctx); err != nil || !r.producer.transactional() {
		return err
	}
	s := sending{Relay: r, round: &Round{Progress: progress}}
	return s.commit(ctx)
}
