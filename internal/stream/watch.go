package stream

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/outboxrouter/outbox-router/internal/scan"
	"github.com/outboxrouter/outbox-router/internal/waits"
)

const (
	watchEvery   = time.Second
	watchTimeout = 5 * time.Second
	watchWaiter  = "raw topics"
)

// A watch looks at the raw topics from outside the consumer: whether Kafka answers, whether they
// are still the same topics, and how far behind this instance is.
type watch struct {
	Options
	offsets *offsets
	metrics *metrics

	recreated atomic.Bool // the consumer must start afresh

	stored   map[string]incarnation
	storedAt time.Time

	mu        sync.Mutex
	topics    map[string]incarnation // nil before the first check
	expiredAt map[partition]int64
}

func newWatch(options Options, offsets *offsets, metrics *metrics) *watch {
	return &watch{Options: options, offsets: offsets, metrics: metrics, expiredAt: map[partition]int64{}}
}

func (w *watch) run(ctx context.Context) {
	waits.Every(ctx, watchEvery, func() {
		if err := w.check(ctx); ctx.Err() == nil {
			w.Waits.Report(watchWaiter, err)
		}
	})
}

func (w *watch) check(ctx context.Context) (err error) {
	defer func() {
		if err != nil {
			w.metrics.lag.Reset() // unknown is not zero
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, watchTimeout)
	defer cancel()
	var ranges []scan.Range
	topics := map[string]incarnation{}
	for _, topic := range w.Topics {
		found, err := scan.Ranges(ctx, w.Admin, topic)
		if err != nil || len(found) == 0 {
			return fmt.Errorf("raw topic %s cannot be read: %w", topic, scan.Explain(cmp.Or(err, error(kerr.UnknownTopicOrPartition))))
		}
		topics[topic] = incarnation{hex.EncodeToString(found[0].TopicID[:]), len(found)}
		ranges = append(ranges, found...)
	}
	if err := w.update(ctx, topics); err != nil {
		return err
	}
	committed, err := kadm.NewClient(w.Admin).FetchOffsets(ctx, w.Group)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return fmt.Errorf("the offsets of consumer group %s cannot be read; check the brokers, and that this login may Read the group: %w", w.Group, err)
	}
	for _, held := range ranges {
		p, id := partition{held.Topic, held.Partition}, strconv.Itoa(int(held.Partition))
		settled, owned := w.offsets.position(p)
		if !owned {
			w.metrics.lag.DeleteLabelValues(held.Topic, id)
			continue
		}
		if held.Done() { // otherwise the fetch finds the gap
			w.expired(p, settled.Offset, held.From)
		}
		at, _ := committed.Lookup(held.Topic, held.Partition)
		w.metrics.lag.WithLabelValues(held.Topic, id).Set(float64(max(held.To-max(at.At, held.From), 0)))
	}
	return nil
}

func (w *watch) update(ctx context.Context, topics map[string]incarnation) (err error) {
	before, first := w.topics, w.topics == nil // only this goroutine writes it
	if first {
		if before, err = w.load(ctx); err != nil {
			return err
		}
	}
	w.mu.Lock()
	w.topics = topics
	w.mu.Unlock()
	for topic, now := range topics {
		if w.compare(topic, before[topic], now) && !first {
			w.recreated.Store(true)
		}
	}
	w.store(ctx, topics)
	return nil
}

func (w *watch) incarnation(topic string) incarnation {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.topics[topic]
}
