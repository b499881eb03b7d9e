package app

import (
	"crypto/rand"
	"log/slog"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/outboxrouter/outbox-router/internal/config"
	"github.com/outboxrouter/outbox-router/internal/letters"
	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/internal/waits"
	"github.com/outboxrouter/outbox-router/router"
	"github.com/outboxrouter/outbox-router/router/deadletter"
	"github.com/outboxrouter/outbox-router/schema/registry"
)

// A pipeline is the relay and what it needs, whichever driver uses it.
type pipeline struct {
	kafka   []kgo.Opt // how its clients connect
	admin   *kgo.Client
	waits   *waits.Board
	ledger  *deadletter.Ledger
	letters *letters.Follower
	relay   *relay.Relay
}

// newCommandPipeline is for a command, which has no metrics, and no patience for what is missing.
func newCommandPipeline(cfg *config.Config, dryRun bool, log *slog.Logger) (*pipeline, error) {
	impatient := *cfg
	impatient.DeadLetter.Patience = 0
	return newPipeline(&impatient, dryRun, log, prometheus.NewRegistry())
}

func newPipeline(cfg *config.Config, dryRun bool, log *slog.Logger, metrics prometheus.Registerer) (*pipeline, error) {
	var reader *registry.Reader
	if cfg.Registry.URL != "" {
		client, err := sr.NewClient(cfg.Registry.ClientOptions()...)
		if err != nil {
			return nil, err
		}
		reader = registry.NewReader(client)
	}
	counting, err := countKafkaTrouble(metrics)
	if err != nil {
		return nil, err
	}
	kafka := append(cfg.Kafka.ClientOptions(), counting...)
	admin, err := kgo.NewClient(append(slices.Clone(kafka), config.Impatient())...)
	if err != nil {
		return nil, err
	}
	p := &pipeline{kafka: kafka, admin: admin, waits: waits.NewBoard(log), ledger: deadletter.NewLedger()}
	p.letters = letters.NewFollower(admin, cfg.DeadLetter.Topic, cfg.Name, p.ledger)
	var transactionalID string
	if cfg.Delivery == config.ExactlyOnce {
		// The group fences a replaced instance, so the id only has to be unique.
		transactionalID = cfg.Source.Group + "-" + strings.ToLower(rand.Text()[:12])
	}
	p.relay = relay.New(relay.Options{
		TransactionalID: transactionalID, DryRun: dryRun,
		Pipeline: cfg.Name, DeadLetterTopic: cfg.DeadLetter.Topic, Patience: cfg.DeadLetter.Patience,
		Router: router.New(cfg.Router()), Layout: cfg.Layout(),
		Kafka: kafka, Admin: admin, Registry: reader, Ledger: p.ledger,
		Waits: p.waits, Log: log, Metrics: metrics,
	})
	return p, nil
}

func (p *pipeline) close() {
	p.relay.Close()
	p.admin.Close()
}
