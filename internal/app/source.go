package app

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/outboxrouter/outbox-router/internal/config"
	"github.com/outboxrouter/outbox-router/internal/dlq"
	"github.com/outboxrouter/outbox-router/internal/poller"
	"github.com/outboxrouter/outbox-router/internal/stream"
	"github.com/outboxrouter/outbox-router/internal/table"
)

// A source drives the relay for as long as the service runs: from the raw topics, or from the table.
type source interface {
	Run(context.Context)
	Joined() bool
	Paused() int
}

func (s *Service) newSource(metrics prometheus.Registerer) source {
	cfg := s.config
	exactlyOnce := cfg.Delivery == config.ExactlyOnce
	held := &dlq.Releaser{Group: cfg.Source.Group, Admin: s.admin, Ledger: s.ledger, Letters: s.letters, Relay: s.relay, Waits: s.waits}
	if cfg.Polls() {
		return poller.New(poller.Options{
			Group: cfg.Source.Group, DeadLetterTopic: cfg.DeadLetter.Topic, KeyColumn: cfg.Source.Columns.PartitionKey,
			ExactlyOnce: exactlyOnce, Drain: cfg.ShutdownTimeout,
			OpenTable: func(ctx context.Context) (*table.Table, error) { return openTable(ctx, cfg) },
			Kafka:     s.kafka, Admin: s.admin, Relay: s.relay, Ledger: s.ledger, Letters: s.letters, Held: held,
			Waits: s.waits, Log: s.log,
		})
	}
	return stream.New(stream.Options{
		Topics: cfg.Source.Topics, Group: cfg.Source.Group, DeadLetterTopic: cfg.DeadLetter.Topic,
		CheckKeys: cfg.Source.Ordering == config.OrderingPerKey, ExactlyOnce: exactlyOnce, Drain: cfg.ShutdownTimeout,
		Kafka: s.kafka, Admin: s.admin, Relay: s.relay, Letters: s.letters, Held: held,
		Waits: s.waits, Log: s.log, Metrics: metrics,
	})
}
