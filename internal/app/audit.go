package app

import (
	"context"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/outboxrouter/outbox-router/internal/audit"
	"github.com/outboxrouter/outbox-router/internal/config"
	"github.com/outboxrouter/outbox-router/internal/dlq"
	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/internal/table"
)

// OpenTopology sets up the reading of a pipeline's topics, and the office for a repair. Call done afterwards.
func OpenTopology(cfg *config.Config, dryRun bool, log *slog.Logger) (topology audit.Topology, office *dlq.Office, done func(), err error) {
	if office, done, err = OpenOffice(cfg, dryRun, log); err != nil {
		return topology, nil, nil, err
	}
	topology = topologyOf(cfg, office.Relay)
	topology.Admin = office.Admin
	return topology, office, done, nil
}

// OpenAuditor adds the table to a topology. Call done afterwards.
func OpenAuditor(ctx context.Context, cfg *config.Config, topology audit.Topology) (auditor *audit.Auditor, done func(), err error) {
	rows, source, err := openAudited(ctx, cfg, &topology)
	if err != nil {
		return nil, nil, err
	}
	return &audit.Auditor{Topology: topology, Table: rows, Source: source, Stamps: cfg.Stamps(), Waiting: func(string) {}}, rows.Close, nil
}

func topologyOf(cfg *config.Config, decoding *relay.Relay) audit.Topology {
	return audit.Topology{
		Pipeline: cfg.Name, RawTopics: cfg.RawTopics(), Group: cfg.Source.Group, DeadLetterTopic: cfg.DeadLetter.Topic,
		Routes: auditRoutes(cfg), Relay: decoding, Progress: func(int) {},
	}
}

func auditRoutes(cfg *config.Config) *audit.Routes {
	return audit.NewRoutes(cfg.Router(), cfg.Layout())
}

func openAudited(ctx context.Context, cfg *config.Config, topology *audit.Topology) (*table.Table, audit.Source, error) {
	rows, err := openTable(ctx, cfg)
	if err != nil {
		return nil, nil, err
	}
	if err := rows.CheckIdentity(); err != nil {
		rows.Close()
		return nil, nil, err
	}
	if cfg.Polls() {
		return rows, audit.Always(audit.NoSlot), nil
	}
	source := &audit.SlotSource{Topology: topology, Database: rows.Pool(), Slot: cfg.Database.Slot}
	if cfg.Connect.URL != "" {
		source.Connect = new(cfg.Connect.Client())
	}
	return rows, source.Look, nil
}

// newMarker gives nil unless the table is to be stamped from the topics. A poller stamps it by itself.
func (s *Service) newMarker(metrics prometheus.Registerer) *audit.Marker {
	cfg := s.config
	if !cfg.Database.MarkPublished || cfg.Polls() {
		return nil
	}
	return audit.NewMarker(audit.MarkerOptions{
		Topology: topologyOf(cfg, s.relay), Kafka: s.kafka, Waits: s.waits, Log: s.log, Metrics: metrics,
		Open: func(ctx context.Context, topology *audit.Topology) (*table.Table, audit.Source, error) {
			return openAudited(ctx, cfg, topology)
		},
	})
}
