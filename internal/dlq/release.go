package dlq

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/letters"
	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/internal/waits"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

// A step is larger than a round of the raw topic, so that a key's letters go faster than new ones come.
const (
	stepLetters = 16 << 10
	stepBytes   = 24 << 20
	stepTimeout = 2 * time.Second
)

// A Releaser finds, for a running router, the held letters that nothing holds back any more.
type Releaser struct {
	Group   string // the source group
	Admin   *kgo.Client
	Ledger  *deadletter.Ledger
	Letters *letters.Follower
	Relay   *relay.Relay
	Waits   *waits.Board

	undecided map[deadletter.Origin]time.Time // letters that wait for a look-up, and since when
}

const releaseWaiter = "held letters"

// Waiting reports whether any owned letter may be ready to go. It does no I/O.
func (r *Releaser) Waiting(owns func(deadletter.Source) bool) bool {
	if len(r.released(r.Ledger.Version(), owns, 1)) > 0 {
		return true
	}
	r.undecided = nil
	r.Waits.Clear(releaseWaiter)
	return false
}

func (r *Releaser) released(by deadletter.Version, owns func(deadletter.Source) bool, limit int) []deadletter.Place {
	return r.Ledger.Released(by, func(entry deadletter.Entry) bool { return owns(entry.Origin.Source) }, limit)
}

// Decide gives a round of the next letters for the caller to send, or nil, and says whether more are
// ready at once. Each letter is a batch of its own, so that one that must wait stops no other key;
// the ledger keeps each key's order.
func (r *Releaser) Decide(ctx context.Context, owns func(deadletter.Source) bool) (round *relay.Round, more bool) {
	inputs, more, err := r.next(ctx, owns)
	if len(inputs) == 0 {
		if err != nil && ctx.Err() == nil {
			r.Waits.Report(releaseWaiter, err)
		}
		return nil, false
	}
	events, batches := make([]relay.Event, len(inputs)), make([]*relay.Batch, len(inputs))
	for i, input := range inputs {
		first, waited := r.undecided[input.Origin]
		if events[i].Input = input; waited {
			events[i].FetchedAt = first // or no slow look-up would ever be recent enough
		}
		batches[i] = &relay.Batch{Events: events[i : i+1], Retry: waited}
	}
	round = r.Relay.Decide(ctx, batches)

	r.undecided = map[deadletter.Origin]time.Time{}
	var wait waits.Wait
	for i, batch := range batches {
		if batch.Wait != nil {
			r.undecided[events[i].Origin], wait = events[i].FetchedAt, cmp.Or(wait, *batch.Wait)
		}
	}
	if wait.Why == "" {
		r.Waits.Clear(releaseWaiter)
	} else {
		r.Waits.Set(releaseWaiter, wait)
	}
	return round, more && len(r.undecided) == 0
}

// next gives the next letters to send, in order, and says whether more may follow.
//
// A replay goes on with the keys that it releases, and never takes one that was released before it
// began. So a key is ours only if it was released before a moment at which no replay was running.
func (r *Releaser) next(ctx context.Context, owns func(deadletter.Source) bool) (inputs []relay.Input, more bool, err error) {
	step, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	before := r.Ledger.Version()
	replays, err := members(step, r.Admin, LockGroup(r.Group))
	if err != nil && !errors.Is(err, kerr.GroupAuthorizationFailed) { // then no replay can run either
		return nil, false, fmt.Errorf("held letters wait, because consumer group %s cannot be described; check the brokers, and that this login may Read the group: %w", LockGroup(r.Group), err)
	}
	// An open transaction can keep the ledger from catching up for a while; the follower reports real faults.
	if replays > 0 || r.Letters.CatchUp(step) != nil {
		return nil, false, nil // tried again soon
	}
	var unknown error
	stuck := map[deadletter.Hold]bool{}
	size, began := 0, time.Now()
	for letter, err := range r.Letters.Read(ctx, r.released(before, owns, stepLetters)) {
		if err != nil {
			return inputs, false, err
		}
		hold := r.Ledger.Entry(&letter, deadletter.Place{}).Hold
		if err := letter.CheckFormat(); err != nil || stuck[hold] {
			unknown, stuck[hold] = cmp.Or(unknown, err), true // the other keys go on
			continue
		}
		inputs = append(inputs, replayInput(&letter, began))
		if size += len(letter.Value); size > stepBytes || time.Since(began) > stepTimeout {
			return inputs, true, nil
		}
	}
	return inputs, len(inputs) == stepLetters, unknown
}

// replayInput copies the value, so that a few letters do not keep whole fetches in memory.
func replayInput(letter *deadletter.Letter, now time.Time) relay.Input {
	return relay.Input{
		Origin: letter.Origin, Format: letter.Format, Value: bytes.Clone(letter.Value), FetchedAt: now,
		Replay: &relay.Replay{Attempts: max(letter.Attempts, 1)},
	}
}
