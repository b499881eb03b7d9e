package app

import (
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/outboxrouter/outbox-router/internal/config"
	"github.com/outboxrouter/outbox-router/internal/dlq"
	"github.com/outboxrouter/outbox-router/internal/letters"
	"github.com/outboxrouter/outbox-router/router/deadletter"
	"github.com/outboxrouter/outbox-router/schema/registry"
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

// OpenConsumerOffice sets up the work on the letters that consumers have left in a topic. Call done afterwards.
func OpenConsumerOffice(cfg *config.Config, topic string, dryRun bool) (office *dlq.ConsumerOffice, done func(), err error) {
	const outagePatience = 30 * time.Second
	office = &dlq.ConsumerOffice{}
	if cfg.Registry.URL != "" {
		client, err := sr.NewClient(cfg.Registry.ClientOptions()...)
		if err != nil {
			return nil, nil, err
		}
		office.Decoder = registry.NewDecoder(registry.NewReader(client))
	}
	client, err := kgo.NewClient(append(cfg.Kafka.ClientOptions(), config.Impatient(),
		kgo.AllowIdempotentProduceCancellation(), kgo.RecordDeliveryTimeout(outagePatience),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchMaxBytes(letters.MaxRecordBytes))...)
	if err != nil {
		return nil, nil, err
	}
	ledger := deadletter.NewLedger()
	office.Office = dlq.Office{
		Topic: topic, Admin: client, Ledger: ledger, Letters: letters.NewFollower(client, topic, letters.Consumers, ledger),
		DryRun: dryRun, Progress: func(int) {},
	}
	return office, client.Close, nil
}
