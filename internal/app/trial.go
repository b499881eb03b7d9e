package app

import (
	"fmt"
	"log/slog"
	"slices"
	"strconv"

	"github.com/outboxrouter/outbox-router/internal/config"
	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/internal/schemas"
	"github.com/outboxrouter/outbox-router/internal/topics"
	"github.com/outboxrouter/outbox-router/internal/trial"
	"github.com/outboxrouter/outbox-router/router"
	"github.com/outboxrouter/outbox-router/schema"
)

// OpenLiveTrial sets up a trial that asks Kafka and the registry what `run` would. Call done afterwards.
func OpenLiveTrial(cfg *config.Config, log *slog.Logger) (_ *trial.Trial, _ trial.Live, done func(), err error) {
	p, err := newCommandPipeline(cfg, true, log)
	if err != nil {
		return nil, trial.Live{}, nil, err
	}
	live := trial.Live{Client: p.admin, Topics: cfg.Source.Topics, Ordered: cfg.Source.Ordering == config.OrderingPerKey}
	return &trial.Trial{Relay: p.relay, IDColumn: cfg.Source.Columns.ID}, live, p.close, nil
}

// OpenOfflineTrial sets up a trial that takes every topic to exist, and asks the registry only about
// routes with no schema file. Call done afterwards.
func OpenOfflineTrial(cfg *config.Config, log *slog.Logger) (_ *trial.Trial, done func(), err error) {
	offline, files := *cfg, schema.Catalog{}
	offline.Routes = slices.Clone(cfg.Routes)
	for i, route := range cfg.Routes {
		if route.SchemaFile == "" {
			continue
		}
		offline.Routes[i].Subject = route.SchemaFile
		if files[route.SchemaFile], err = schemas.Subject(route.SchemaFile, route.SchemaFile); err != nil {
			return nil, nil, fmt.Errorf("routes[%d].schema_file: %w", i, err)
		}
	}
	t, _, done, err := OpenLiveTrial(&offline, log)
	if err == nil {
		t.Relay.Assume(relay.Given{Subjects: files, Topic: func(name string) *router.Topic { return configuredTopic(cfg, name) }})
	}
	return t, done, err
}

func configuredTopic(cfg *config.Config, name string) *router.Topic {
	for _, settings := range []config.TopicSettings{cfg.Topics.Overrides[name], cfg.Topics.Defaults} {
		if limit, err := strconv.Atoi(settings.Config[topics.MaxMessageBytes]); err == nil {
			return &router.Topic{MaxBytes: limit}
		}
	}
	return &router.Topic{MaxBytes: topics.DefaultMessageBytes}
}
