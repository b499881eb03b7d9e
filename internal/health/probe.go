package health

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/connect"
	"github.com/outboxrouter/outbox-router/internal/slot"
)

const probeTimeout = 4 * time.Second

// Options says what to watch.
type Options struct {
	Pipeline string

	Database *pgx.ConnConfig // nil if not configured
	Slot     string
	Polls    bool
	Backlog  func(context.Context) Backlog // nil unless rows are marked

	Connect        *connect.Client // nil if not configured
	HeartbeatTopic string

	Kafka           *kgo.Client // not one that routes: a probe that times out closes its connection
	RawTopics       []string
	Group           string
	Targets         []string // the routes' topics in full; each may be a path.Match pattern
	Reserved        []string // no pattern stands for these
	DeadLetterTopic string
	OpenLetters     func(context.Context) (int, error)

	Instance func() Instance // nil outside a running router
}

// observe runs every probe at once, and returns within probeTimeout.
func (m *Monitor) observe(ctx context.Context) Observation {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	o, seen := m.options, Observation{At: time.Now(), Polls: m.options.Polls}
	var probes sync.WaitGroup
	if o.Database != nil {
		probes.Go(func() {
			sample := slot.Probe(ctx, o.Database, o.Slot)
			m.slotWindow.Add(sample)
			seen.Database = &Database{Sample: sample, Slot: m.slotWindow.Report()}
		})
	}
	if o.Backlog != nil {
		probes.Go(func() { seen.Backlog = new(o.Backlog(ctx)) })
	}
	if o.Connect != nil {
		probes.Go(func() { seen.Connector = new(o.Connect.Probe(ctx, kadm.NewClient(o.Kafka), o.HeartbeatTopic)) })
	}
	probes.Go(func() { seen.Raw = probeTopics(ctx, o.Kafka, o.RawTopics) })
	probes.Go(func() { seen.Group = probeGroup(ctx, o.Kafka, o.Group, o.RawTopics) })
	probes.Go(func() {
		targets := *m.targets.Load()
		if names, err := m.topicList.expand(ctx, o.Kafka, targets, o.Reserved); err != nil {
			seen.Targets = Topics{Names: targets, Err: err}
		} else {
			seen.Targets = probeTopics(ctx, o.Kafka, names)
		}
	})
	probes.Go(func() { seen.Letters.Topic = probeTopics(ctx, o.Kafka, []string{o.DeadLetterTopic}) })
	probes.Go(func() { seen.Letters.Open, seen.Letters.Err = o.OpenLetters(ctx) })
	probes.Wait()
	if o.Instance != nil {
		seen.Instance = new(o.Instance())
	}
	return seen
}
