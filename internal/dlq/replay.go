package dlq

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

const (
	batchLetters   = 4096
	batchBytes     = 6 << 20
	releasedAtOnce = 256 << 10
	outagePatience = 30 * time.Second
)

// A Replayed is the result of a replay.
type Replayed struct {
	Delivered int      `json:"delivered"` // letters that matched, and are now closed
	Released  int      `json:"released"`  // held letters that followed them
	Failed    int      `json:"failed"`    // letters that failed again
	Blocked   int      `json:"blocked"`   // letters that matched, behind an open letter of their key
	ToRouters int      `json:"left_to_routers"`
	Failures  []*Group `json:"failures"`
}

// replay is the state of one Replay.
type replay struct {
	*Office
	progress func() relay.Progress
	result   Replayed
	failures Groups
}

// Replay decides again on the letters that match, and then on those that they held back. Payload,
// if not nil, replaces that of the matching letters.
func (o *Office) Replay(ctx context.Context, filter Filter, payload []byte) (result Replayed, err error) {
	r := &replay{Office: o}
	err = o.Exclusively(ctx, func(ctx context.Context, progress func() relay.Progress) error {
		r.progress = progress
		return r.run(ctx, filter, payload)
	})
	r.result.Failures = r.failures.Sorted()
	return r.result, err
}

func (r *replay) run(ctx context.Context, filter Filter, payload []byte) error {
	routers, err := members(ctx, r.Admin, r.Group)
	if err != nil {
		return fmt.Errorf("consumer group %s cannot be described; check the brokers, and that this login may Read the group: %w", r.Group, err)
	}
	if err := r.Letters.CatchUp(ctx); err != nil {
		return err
	}
	// A router may be sending a key that is already released.
	var theirs map[deadletter.Hold]bool
	if routers > 0 {
		theirs = r.Ledger.ReleasedHolds()
	}
	ours := func(entry deadletter.Entry) bool { return !theirs[entry.Hold] }

	// A letter that fails again is Unread in this ledger, so no later pass takes it a second time.
	for {
		closedBefore := r.Ledger.Len()
		failed := r.Ledger.PlacesToReplay(func(entry deadletter.Entry) bool { return !entry.Held })
		if err := r.send(ctx, failed, filter, payload, &r.result.Delivered); err != nil {
			return err
		}
		if err := r.sendReleased(ctx, ours); err != nil {
			return err
		}
		if r.Ledger.Len() == closedBefore {
			break
		}
	}
	return r.countLeft(ctx, filter, ours)
}

func (r *replay) sendReleased(ctx context.Context, ours func(deadletter.Entry) bool) error {
	for {
		before := r.Ledger.Version()
		if err := r.send(ctx, r.Ledger.Released(before, ours, releasedAtOnce), Filter{}, nil, &r.result.Released); err != nil {
			return err
		}
		if r.Ledger.Version() == before {
			return nil
		}
	}
}

// countLeft counts the matching letters that were not tried.
func (r *replay) countLeft(ctx context.Context, filter Filter, ours func(deadletter.Entry) bool) error {
	for letter, err := range r.read(ctx, r.Ledger.Places(anyEntry), filter) {
		if err != nil {
			return err
		}
		if entry, _ := r.Ledger.Find(letter.Origin); entry.Held && !ours(entry) {
			r.result.ToRouters++
		} else {
			r.result.Blocked++
		}
	}
	return nil
}

// send reads the next batch of letters while the relay delivers the last.
func (r *replay) send(ctx context.Context, places []deadletter.Place, filter Filter, payload []byte, delivered *int) error {
	group, ctx := errgroup.WithContext(ctx)
	batches := make(chan []relay.Input)
	group.Go(func() error {
		defer close(batches)
		began := time.Now()
		return r.inBatches(ctx, places, filter, func(letters []deadletter.Letter) error {
			inputs := make([]relay.Input, len(letters))
			for i := range letters {
				inputs[i] = replayInput(&letters[i], began)
				inputs[i].Replay.Payload = payload
			}
			select {
			case batches <- inputs:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	})
	group.Go(func() error {
		for inputs := range batches {
			if err := r.Relay.Deliver(ctx, inputs, outagePatience, r.progress, func(e *relay.Event) { r.count(e, delivered) }); err != nil {
				return err
			}
			r.Progress(len(inputs))
		}
		return nil
	})
	return group.Wait()
}

func (r *replay) count(e *relay.Event, delivered *int) {
	switch d := &e.Decision; e.Outcome {
	case relay.Routed, relay.Skipped:
		*delivered++
	case relay.DeadLettered:
		r.result.Failed++
		r.failures.Add(Item{Letter: &deadletter.Letter{
			Origin: e.Origin, Pipeline: r.Letters.Pipeline(), Reason: d.Reason, Error: d.Err.Error(), TargetTopic: d.Topic, FailedAt: time.Now(), EventHeaders: d.Headers,
		}, HoldsBack: r.Ledger.HeldBehind(e.Origin)})
	}
}

// inBatches hands over the matching letters a bounded number at a time. Each slice is only lent.
func (o *Office) inBatches(ctx context.Context, places []deadletter.Place, filter Filter, handle func([]deadletter.Letter) error) error {
	var batch []deadletter.Letter
	size := 0
	for letter, err := range o.Letters.Read(ctx, places) {
		if err != nil {
			return err
		}
		if filter.matches(&letter) {
			if err := letter.CheckFormat(); err != nil {
				return err
			}
			batch = append(batch, letter)
		}
		// Letters that do not match count too: the batch keeps the fetches that they came in.
		if size += len(letter.Value); len(batch) > 0 && (len(batch) == batchLetters || size > batchBytes) {
			if err := handle(batch); err != nil {
				return err
			}
			batch, size = batch[:0], 0
		}
	}
	if len(batch) == 0 {
		return nil
	}
	return handle(batch)
}
