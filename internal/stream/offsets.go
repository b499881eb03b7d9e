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

// offsets knows how far each owned partition is settled, and commits what no transaction has.
type offsets struct {
	waits *waits.Board

	committing sync.Mutex // keeps an older commit from landing after a newer one

	mu    sync.Mutex
	owned map[partition]*progress
}

type progress struct{ settled, committed position }

func newOffsets(board *waits.Board) *offsets {
	return &offsets{waits: board, owned: map[partition]*progress{}}
}

func (o *offsets) own(p partition, committed position) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.owned[p] = &progress{committed, committed}
}

func (o *offsets) disown(p partition) {
	o.committing.Lock()
	defer o.committing.Unlock()
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.owned, p)
}

func (o *offsets) disownAll() {
	o.mu.Lock()
	defer o.mu.Unlock()
	clear(o.owned)
}

// position gives how far a partition is settled. It reports false until its committed offset has been read.
func (o *offsets) position(p partition) (position, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if at := o.owned[p]; at != nil {
		return at.settled, true
	}
	return position{}, false
}

// settle records that every event before the position is on its topic or the dead-letter topic.
func (o *offsets) settle(p partition, at position, committed bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.owned[p].settled = at; committed {
		o.owned[p].committed = at
	}
}

// commit is flush for callers that come back: it reports a failure on the board.
func (o *offsets) commit(ctx context.Context, client *kgo.Client) error {
	err := o.flush(ctx, client)
	if !errors.Is(err, kerr.RebalanceInProgress) && !errors.Is(err, kerr.IllegalGeneration) {
		o.waits.Report(commitWaiter, err)
	}
	return err
}

func (o *offsets) flush(ctx context.Context, client *kgo.Client) error {
	o.committing.Lock()
	defer o.committing.Unlock()
	due := o.due()
	if len(due) == 0 {
		return nil
	}
	if err := commitPositions(ctx, client, due); err != nil {
		return fmt.Errorf("offsets cannot be committed; check the brokers, and that this login may Read source.group: %w", err)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for p, at := range due {
		o.owned[p].committed = at
	}
	return nil
}

func (o *offsets) due() map[partition]position {
	o.mu.Lock()
	defer o.mu.Unlock()
	due := map[partition]position{}
	for p, at := range o.owned {
		if at.settled != at.committed {
			due[p] = at.settled
		}
	}
	return due
}

func commitPositions(ctx context.Context, client *kgo.Client, positions map[partition]position) (err error) {
	byTopic := map[string]map[int32]kgo.EpochOffset{}
	for p, at := range positions {
		if byTopic[p.topic] == nil {
			byTopic[p.topic] = map[int32]kgo.EpochOffset{}
		}
		byTopic[p.topic][p.id] = at.EpochOffset
	}
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	ctx = kgo.PreCommitFnContext(ctx, func(request *kmsg.OffsetCommitRequest) error {
		for _, topic := range request.Topics {
			for i := range topic.Partitions {
				topic.Partitions[i].Metadata = new(positions[partition{topic.Topic, topic.Partitions[i].Partition}].metadata())
			}
		}
		return nil
	})
	client.CommitOffsetsSync(ctx, byTopic, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, failure error) {
		if err = failure; err != nil {
			return
		}
		for _, topic := range response.Topics {
			for _, answer := range topic.Partitions {
				err = cmp.Or(err, kerr.ErrorForCode(answer.ErrorCode))
			}
		}
	})
	return err
}
