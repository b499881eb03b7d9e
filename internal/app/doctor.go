package app

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/outboxrouter/outbox-router/internal/config"
	"github.com/outboxrouter/outbox-router/internal/doctor"
	"github.com/outboxrouter/outbox-router/router"
)

// Diagnose runs the doctor's checks on the configured pipeline.
func Diagnose(ctx context.Context, cfg *config.Config, admin *kadm.Client) (_ []doctor.Finding, err error) {
	systems := doctor.Systems{Kafka: admin}
	if cfg.Database.URL != "" {
		if systems.Database, err = config.ParseDatabaseURL(cfg.Database.URL); err != nil {
			return nil, err
		}
	}
	if cfg.Connect.URL != "" && !cfg.Polls() {
		systems.Connect = new(cfg.Connect.Client())
	}
	if cfg.NeedsRegistry() {
		if systems.Registry, err = sr.NewClient(cfg.Registry.ClientOptions()...); err != nil {
			return nil, err
		}
	}
	return doctor.Examine(doctor.Gather(ctx, systems, doctorPipeline(cfg))), nil
}

func doctorPipeline(cfg *config.Config) doctor.Pipeline {
	columns := cfg.Source.Columns
	pipeline := doctor.Pipeline{
		Pipeline:      cfg.Pipeline(),
		Layout:        cfg.Layout().Columns,
		KeyColumn:     columns.PartitionKey,
		Columns:       cfg.RequiredColumns(),
		Ordered:       cfg.Source.Ordering == config.OrderingPerKey,
		MarkPublished: cfg.Stamps(),
		Polls:         cfg.Polls(),
		Topics:        cfg.TopicSpecs(),
	}
	pipeline.Connector, _ = cfg.Connector() // Without one, the comparison is shown as not checked.

	for _, route := range cfg.Router().Routes {
		named := route.Subjects(cfg.TopicPrefix)
		if len(named) == 0 && route.Subject != router.NoSubject {
			pipeline.OpenSubjects = append(pipeline.OpenSubjects, route.Subject+" of route "+route.Topic)
		}
		for _, subject := range named {
			if !slices.Contains(pipeline.Subjects, subject) {
				pipeline.Subjects = append(pipeline.Subjects, subject)
			}
		}
	}
	return pipeline
}
