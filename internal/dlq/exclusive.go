package dlq

import (
	"cmp"
	"context"

	"github.com/outboxrouter/outbox-router/internal/relay"
)

// Exclusively runs work while no replay, discard or other such work of this pipeline runs. The work's
// context ends if the lock is lost, and its progress is for the relay. A dry run takes no lock.
func (o *Office) Exclusively(ctx context.Context, work func(ctx context.Context, progress func() relay.Progress) error) error {
	if o.DryRun {
		return work(ctx, nil)
	}
	ctx, held, err := o.acquire(ctx)
	if err != nil {
		return err
	}
	defer held.release()
	if err := work(ctx, held.progress); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}
