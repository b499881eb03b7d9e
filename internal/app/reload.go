package app

import (
	"context"
	"errors"
	"reflect"

	"github.com/outboxrouter/outbox-router/internal/config"
	"github.com/outboxrouter/outbox-router/router"
)

// Reload takes the routes and the topic prefix from a configuration that has just been read again.
// If that failed, it reports the error and changes nothing.
func (s *Service) Reload(ctx context.Context, next *config.Config, err error) {
	if err == nil && next.NeedsRegistry() && s.config.Registry.URL == "" {
		err = errors.New("the routes now need a registry, and only a restart can add one")
	}
	if s.reloadFailed.Store(err != nil); err != nil {
		s.log.Error("the configuration was not reloaded; the old routes stay until you correct it and send SIGHUP again", "error", err.Error())
		return
	}
	running := *s.config
	running.Routes, running.TopicPrefix = next.Routes, next.TopicPrefix
	if !reflect.DeepEqual(&running, next) {
		s.log.Warn("settings other than routes and topic_prefix have changed; they take effect at the next start")
	}
	s.relay.SetRouter(router.New(running.Router()))
	s.monitor.SetTargets(targetTopics(&running))
	if s.marker != nil {
		s.marker.SetRoutes(auditRoutes(&running))
	}
	s.log.Info("routes reloaded", "routes", len(running.Routes))
	for _, finding := range s.relay.Survey(ctx, running.RawTopics()).Others {
		s.log.Error("set-up is incomplete", "why", finding.Error())
	}
}
