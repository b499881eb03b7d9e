package consumer

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/router/deadletter"
)

// A lane works through one partition in order. While it waits, only its own partition is paused.
type lane struct {
	client    *kgo.Client
	partition map[string][]int32
	cancel    context.CancelFunc
	wake      chan struct{}
	done      chan struct{}

	mu    sync.Mutex // also keeps a pause from overtaking its resume
	queue []*kgo.Record
}

// A lane with this many records in its queue fetches no more. Large records are bounded by bytes.
// Either is about what a quick handler gets through in fetchWait, which it would otherwise sit out.
const (
	queuedRecords = 1000
	queuedBytes   = 8 << 20
)

// settleFunc returns once a record needs nothing more, or with false if ctx has ended before that.
type settleFunc func(ctx context.Context, source deadletter.Source, record *kgo.Record) bool

func startLane(ctx context.Context, client *kgo.Client, source deadletter.Source, settle settleFunc) *lane {
	ctx, cancel := context.WithCancel(ctx)
	l := &lane{
		client: client, partition: map[string][]int32{source.Topic: {source.Partition}},
		cancel: cancel, wake: make(chan struct{}, 1), done: make(chan struct{}),
	}
	go func() {
		defer close(l.done)
		for {
			select {
			case <-l.wake:
			case <-ctx.Done():
				return
			}
			for _, record := range l.take() {
				// A transaction's marker is committed too, or the group would seem to lag for ever.
				if ctx.Err() != nil || !record.Attrs.IsControl() && !settle(ctx, source, record) {
					return
				}
				client.MarkCommitRecords(record)
			}
		}
	}()
	return l
}

func (l *lane) add(records []*kgo.Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue = append(l.queue, records...)
	size := 0
	for _, record := range l.queue {
		size += len(record.Value)
	}
	if len(l.queue) >= queuedRecords || size >= queuedBytes {
		l.client.PauseFetchPartitions(l.partition)
	}
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *lane) take() []*kgo.Record {
	l.mu.Lock()
	defer l.mu.Unlock()
	records := l.queue
	l.queue = nil
	l.client.ResumeFetchPartitions(l.partition)
	return records
}

// stop waits for the handler to return. The client would keep a pause across rebalances.
func (l *lane) stop() {
	l.cancel()
	<-l.done
	l.take()
}
