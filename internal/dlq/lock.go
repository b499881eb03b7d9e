package dlq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/internal/scan"
	"github.com/outboxrouter/outbox-router/internal/waits"
)

const (
	lockSession  = 6 * time.Second // the least that brokers allow by default; a killed holder keeps the lock this long
	lockPatience = 30 * time.Second
	lockPoll     = 100 * time.Millisecond
)

// LockGroup names the consumer group whose only member may replay or discard a pipeline's letters.
// While it has one, routers leave held letters alone.
func LockGroup(sourceGroup string) string { return sourceGroup + "-replay" }

// A lock is membership of the lock group.
type lock struct {
	client *kgo.Client
	group  string
	topic  string
	cancel context.CancelCauseFunc
}

// acquire takes the lock. The context that it returns ends if the lock is lost.
func (o *Office) acquire(ctx context.Context) (context.Context, *lock, error) {
	waiting, stopWaiting := context.WithTimeout(ctx, lockPatience)
	defer stopWaiting()
	for why := error(nil); ; {
		held, cancel := context.WithCancelCause(ctx) // of this try alone, so that a failed join ends no later one
		l := &lock{group: LockGroup(o.Group), topic: o.Topic, cancel: cancel}
		err := o.tryLock(waiting, l)
		if err == nil {
			return held, l, nil
		}
		cancel(nil)
		if why == nil || waiting.Err() == nil { // a try that was cut short says less than the one before
			why = err
		}
		forbidden := errors.Is(err, kerr.GroupAuthorizationFailed) || errors.Is(err, kerr.TopicAuthorizationFailed)
		if forbidden || waits.Sleep(waiting, lockPoll) != nil {
			if !errors.Is(why, errLocked) {
				why = scan.Explain(why)
			}
			return nil, nil, fmt.Errorf("cannot join consumer group %s, which lets one replay, discard or repair run at a time: %w", l.group, cmp.Or(context.Cause(ctx), why))
		}
	}
}

var errLocked = errors.New("another replay or discard of this pipeline is running; wait for it to end")

// tryLock joins only an empty group, and leaves again if another has done so at the same moment.
func (o *Office) tryLock(ctx context.Context, l *lock) error {
	if count, err := members(ctx, o.Admin, l.group); err != nil || count > 0 {
		return cmp.Or(err, errLocked)
	}
	joined := make(chan error, 1)
	announce := func(err error) {
		select {
		case joined <- err:
		default:
		}
	}
	client, err := kgo.NewClient(append(slices.Clone(o.Kafka),
		kgo.ConsumerGroup(l.group), kgo.ConsumeTopics(l.topic), kgo.DisableAutoCommit(),
		kgo.SessionTimeout(lockSession), kgo.HeartbeatInterval(lockSession/6),
		kgo.OnPartitionsAssigned(func(context.Context, *kgo.Client, map[string][]int32) { announce(nil) }),
		kgo.WithHooks(OnGroupError(func(err error) {
			announce(err)
			l.cancel(fmt.Errorf("the lock in consumer group %s is lost; run the command again: %w", l.group, err))
		})),
	)...)
	if err != nil {
		return err
	}
	client.PauseFetchTopics(l.topic)
	select {
	case err = <-joined:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err == nil {
		var count int
		if count, err = members(ctx, o.Admin, l.group); err == nil && count == 1 {
			l.client = client
			return nil
		}
	}
	client.Close()
	return cmp.Or(err, errLocked)
}

// OnGroupError is a client hook that hears when the client is no longer a member of its group.
type OnGroupError func(error)

// OnGroupManageError implements the hook.
func (h OnGroupError) OnGroupManageError(err error) {
	if !errors.Is(err, context.Canceled) {
		h(err)
	}
}

// progress is an empty commit. Under exactly_once it fences a holder that has lost the lock.
func (l *lock) progress() relay.Progress {
	return relay.Progress{Group: l.group, Member: l.client, Offsets: []relay.Offset{{Topic: l.topic, EpochOffset: kgo.EpochOffset{Epoch: -1, Offset: -1}}}}
}

func (l *lock) release() {
	l.client.Close()
	l.cancel(nil)
}

func members(ctx context.Context, client *kgo.Client, group string) (int, error) {
	groups, err := kadm.NewClient(client).DescribeGroups(ctx, group)
	if err == nil {
		err = groups[group].Err
	}
	if errors.Is(err, kerr.GroupIDNotFound) {
		return 0, nil
	}
	return len(groups[group].Members), err
}
