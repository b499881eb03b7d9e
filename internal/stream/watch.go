package stream

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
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

// A watch looks at the raw topics from outside the consumer: whether Kafka answers, how many
// partitions there are, and how far behind this instance is.
type watch struct {
	Options
	offsets *offsets
	lag     *prometheus.GaugeVec
	changed *prometheus.GaugeVec

	mu     sync.Mutex
	counts map[string]int
}

func newWatch(options Options, offsets *offsets) *watch {
	with := promauto.With(options.Metrics)
	w := &watch{
		Options: options, offsets: offsets, counts: map[string]int{},
		lag: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "source_lag_records", Help: "Raw records past the committed offset, for each partition that this instance owns.",
		}, []string{"topic", "partition"}),
		changed: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "source_partitions_changed", Help: "1 once a raw topic's partition count has changed, which moves keys and can reorder their events.",
		}, []string{"topic"}),
	}
	for _, topic := range options.Topics {
		w.changed.WithLabelValues(topic)
	}
	return w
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
			w.lag.Reset() // unknown is not zero
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, watchTimeout)
	defer cancel()
	var ranges []scan.Range
	for _, topic := range w.Topics {
		found, err := scan.Ranges(ctx, w.Admin, topic)
		if err != nil {
			return fmt.Errorf("raw topic %s cannot be read; check that the brokers are up and that it exists: %w", topic, err)
		}
		w.count(topic, len(found))
		ranges = append(ranges, found...)
	}
	committed, err := kadm.NewClient(w.Admin).FetchOffsets(ctx, w.Group)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return fmt.Errorf("the offsets of consumer group %s cannot be read: %w", w.Group, err)
	}
	for _, held := range ranges {
		id := strconv.Itoa(int(held.Partition))
		if !w.offsets.owns(partition{held.Topic, held.Partition}) {
			w.lag.DeleteLabelValues(held.Topic, id)
			continue
		}
		at, _ := committed.Lookup(held.Topic, held.Partition)
		w.lag.WithLabelValues(held.Topic, id).Set(float64(max(held.To-max(at.At, held.From), 0)))
	}
	return nil
}

func (w *watch) count(topic string, now int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if before := w.counts[topic]; before != 0 && before != now {
		w.changed.WithLabelValues(topic).Set(1)
		w.Log.Error("the raw topic's partition count has changed, so keys have moved: events written around now may be out of order",
			"topic", topic, "before", before, "now", now)
	}
	w.counts[topic] = now
}

func (w *watch) partitions(topic string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.counts[topic]
}
