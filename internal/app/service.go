// Package app wires the packages together, from a configuration, for the commands to use.
package app

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/outboxrouter/outbox-router/internal/audit"
	"github.com/outboxrouter/outbox-router/internal/config"
	"github.com/outboxrouter/outbox-router/internal/waits"
)

const (
	followLettersEvery = time.Second
	lettersWaiter      = "dead-letter topic"
)

// A Service is the router as `run` runs it.
type Service struct {
	config   *config.Config
	log      *slog.Logger
	registry *prometheus.Registry
	listener net.Listener

	reloadFailed atomic.Bool

	*pipeline
	source  source
	monitor *watcher
	marker  *audit.Marker // nil unless it is to stamp the table
}

// NewService binds the HTTP address and sets everything up. It contacts nothing yet.
func NewService(cfg *config.Config, log *slog.Logger) (*Service, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	metrics := prometheus.WrapRegistererWithPrefix("outbox_router_", prometheus.WrapRegistererWith(prometheus.Labels{"pipeline": cfg.Name}, registry))

	s := &Service{config: cfg, log: log.With("pipeline", cfg.Name), registry: registry}
	var err error
	if s.pipeline, err = newPipeline(cfg, false, s.log, metrics); err != nil {
		return nil, err
	}
	if s.monitor, err = s.newWatcher(); err != nil {
		s.pipeline.close()
		return nil, err
	}
	if s.listener, err = net.Listen("tcp", cfg.HTTP.Listen); err != nil {
		s.close()
		return nil, fmt.Errorf("cannot serve HTTP; set http.listen to a free address: %w", err)
	}
	s.source = s.newSource(metrics)
	s.marker = s.newMarker(metrics)
	s.registerGauges(metrics)
	metrics.MustRegister(s.monitor)
	return s, nil
}

func (s *Service) close() {
	s.monitor.client.Close()
	s.pipeline.close()
}

// Address is where the service answers HTTP.
func (s *Service) Address() string { return s.listener.Addr().String() }

// Run serves until the context ends, and then stops within shutdown_timeout.
func (s *Service) Run(ctx context.Context) {
	defer s.close()
	stopServing := s.serve(ctx)
	defer stopServing()
	s.log.Info("starting", "http", s.Address(), "source_topics", s.config.RawTopics(), "group", s.config.Source.Group)
	defer s.log.Info("stopped")

	ctx, cancel := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer cancel()
	background.Go(func() { s.waits.Remind(ctx) })
	background.Go(func() { s.monitor.Run(ctx, s.log) })
	if !s.awaitDependencies(ctx) {
		return
	}
	background.Go(func() { s.relay.KeepFresh(ctx) })
	if s.marker != nil {
		background.Go(func() { s.marker.Run(ctx) })
	}
	background.Go(func() { s.followLetters(ctx) })
	s.source.Run(ctx)
}

func (s *Service) followLetters(ctx context.Context) {
	reported := 0
	waits.Every(ctx, followLettersEvery, func() {
		if err := s.letters.CatchUp(ctx); ctx.Err() == nil {
			s.waits.Report(lettersWaiter, err)
		}
		if lost := s.letters.Lost(); lost > reported {
			reported = lost
			s.waits.Raise(waits.LettersLost, fmt.Sprintf("topic %s was deleted and created again; open letters in it: %d", s.config.DeadLetter.Topic, lost))
			s.log.Error("the dead-letter topic was deleted with open letters in it, and their keys are no longer held; "+
				"`outbox-router verify --repair` sends their events, and with `--resend-too-old --since WHEN` those that are too old to tell",
				"topic", s.config.DeadLetter.Topic, "letters", lost)
		}
	})
}

// awaitDependencies reports all that is missing at once, and waits for what no route can do without.
func (s *Service) awaitDependencies(ctx context.Context) bool {
	reported := map[string]bool{}
	surveyed := s.waits.Until(ctx, "start", func(ctx context.Context) error {
		survey := s.relay.Survey(ctx, s.config.RawTopics())
		for _, finding := range survey.Others {
			if !reported[finding.Error()] {
				s.log.Error("set-up is incomplete", "why", finding.Error())
			}
			reported[finding.Error()] = true
		}
		return survey.Err()
	})
	return surveyed == nil && s.waits.Until(ctx, "start", s.letters.CatchUp) == nil
}
