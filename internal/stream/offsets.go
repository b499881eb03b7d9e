package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/outboxrouter/outbox-router/internal/waits"
)

const (
	commitEvery   = 100 * time.Millisecond
	commitTimeout = 10 * time.Second
	commitWaiter  = "commit"
)

// offsets commits how far each owned partition is settled, off the routing path.
type offsets struct {
	waits *waits.Board

	committing sync.Mutex // keeps an older commit from landing after a newer one

	mu    sync.Mutex
	owned map[partition]*progress
}

type progress struct {
	settled, committed kgo.EpochOffset
}

func newOffsets(board *waits.Board) *offsets {
	return &offsets{waits: board, owned: map[partition]*progress{}}
}

func (o *offsets) own(p partition) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.owned[p] = &progress{}
}

func (o *offsets) disown(p partition) {
	o.committing.Lock()
	defer o.committing.Unlock()
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.owned, p)
}

func (o *offsets) owns(p partition) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.owned[p] != nil
}

// settle records that every event before the position is on its topic or the dead-letter topic.
func (o *offsets) settle(p partition, position kgo.EpochOffset) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.owned[p].settled = position
}

// commit is flush for callers that come back: it only reports a failure.
func (o *offsets) commit(ctx context.Context, client *kgo.Client) {
	err := o.flush(ctx, client)
	if !errors.Is(err, kerr.RebalanceInProgress) && !errors.Is(err, kerr.IllegalGeneration) {
		o.waits.Report(commitWaiter, err)
	}
}

func (o *offsets) flush(ctx context.Context, client *kgo.Client) (err error) {
	o.committing.Lock()
	defer o.committing.Unlock()
	due := o.due()
	if len(due) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	client.CommitOffsetsSync(ctx, due, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, failure error) {
		if err = failure; err != nil {
			return
		}
		for _, topic := range response.Topics {
			for _, answer := range topic.Partitions {
				err = cmp.Or(err, kerr.ErrorForCode(answer.ErrorCode))
			}
		}
	})
	if err != nil {
		return fmt.Errorf("offsets cannot be committed: %w", err)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for topic, positions := range due {
		for id, position := range positions {
			o.owned[partition{topic, id}].committed = position
		}
	}
	return nil
}

func (o *offsets) due() map[string]map[int32]kgo.EpochOffset {
	o.mu.Lock()
	defer o.mu.Unlock()
	due := map[string]map[int32]kgo.EpochOffset{}
	for p, at := range o.owned {
		if at.settled != at.committed {
			if due[p.topic] == nil {
				due[p.topic] = map[int32]kgo.EpochOffset{}
			}
			due[p.topic][p.id] = at.settled
		}
	}
	return due
}
