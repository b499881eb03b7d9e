package app

import (
	"log/slog"

	"github.com/outboxrouter/outbox-router/internal/config"
	"github.com/outboxrouter/outbox-router/internal/dlq"
)

// OpenOffice sets up the work on a pipeline's dead letters. Call done afterwards.
// The log only tells what the work is waiting for.
func OpenOffice(cfg *config.Config, dryRun bool, log *slog.Logger) (office *dlq.Office, done func(), err error) {
	p, err := newCommandPipeline(cfg, dryRun, log)
	if err != nil {
		return nil, nil, err
	}
	return &dlq.Office{
		Topic: cfg.DeadLetter.Topic, Group: cfg.Source.Group, Kafka: cfg.Kafka.ClientOptions(),
		Admin: p.admin, Ledger: p.ledger, Letters: p.letters, Relay: p.relay, DryRun: dryRun, Progress: func(int) {},
	}, p.close, nil
}
