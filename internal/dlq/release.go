package dlq

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/letters"
	"github.com/outboxrouter/outbox-router/internal/relay"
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
}

// Waiting reports whether any owned letter may be ready to go. It does no I/O.
func (r *Releaser) Waiting(owns func(deadletter.Source) bool) bool {
	return len(r.released(r.Ledger.Version(), owns, 1)) > 0
}

func (r *Releaser) released(by deadletter.Version, owns func(deadletter.Source) bool, limit int) []deadletter.Place {
	return r.Ledger.Released(by, func(entry deadletter.Entry) bool { return owns(entry.Origin.Source) }, limit)
}

// Next gives the next letters to send, in order, and says whether more may follow.
//
// A replay goes on with the keys that it releases, and never takes one that was released before it
// began. So a key is ours only if it was released before a moment at which no replay was running.
func (r *Releaser) Next(ctx context.Context, owns func(deadletter.Source) bool) (inputs []relay.Input, more bool, err error) {
	step, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	before := r.Ledger.Version()
	replays, err := members(step, r.Admin, LockGroup(r.Group))
	if err != nil && !errors.Is(err, kerr.GroupAuthorizationFailed) { // then no replay can run either
		return nil, false, fmt.Errorf("held letters wait, because consumer group %s cannot be described: %w", LockGroup(r.Group), err)
	}
	// An open transaction can keep the ledger from catching up for a while; the follower reports real faults.
	if replays > 0 || r.Letters.CatchUp(step) != nil {
		return nil, false, nil //nolint:nilerr // tried again soon
	}
	size, began := 0, time.Now()
	for letter, err := range r.Letters.Read(ctx, r.released(before, owns, stepLetters)) {
		if err != nil {
			return inputs, false, err
		}
		inputs = append(inputs, replayInput(&letter, began))
		if size += len(letter.Value); size > stepBytes || time.Since(began) > stepTimeout {
			return inputs, true, nil
		}
	}
	return inputs, len(inputs) == stepLetters, nil
}

// replayInput copies the value, so that a few letters do not keep whole fetches in memory.
func replayInput(letter *deadletter.Letter, now time.Time) relay.Input {
	return relay.Input{
		Origin: letter.Origin, Format: letter.Format, Value: bytes.Clone(letter.Value), FetchedAt: now,
		Replay: &relay.Replay{Attempts: max(letter.Attempts, 1)},
	}
}
