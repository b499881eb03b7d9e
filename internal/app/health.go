package app

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/config"
	"github.com/outboxrouter/outbox-router/internal/health"
	"github.com/outboxrouter/outbox-router/internal/letters"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

// Status looks at a pipeline from outside. It needs no running router, and changes nothing.
func Status(ctx context.Context, cfg *config.Config) (health.Report, error) {
	options, err := watchOptions(cfg)
	if err != nil {
		return health.Report{}, err
	}
	defer options.Kafka.Close()
	ledger := deadletter.NewLedger()
	follower := letters.NewFollower(options.Kafka, cfg.DeadLetter.Topic, cfg.Name, ledger)
	options.OpenLetters = func(ctx context.Context) (int, error) {
		err := follower.CatchUp(ctx)
		return ledger.Len(), err
	}
	return health.NewMonitor(options).Check(ctx)
}

// A watcher is the service's monitor, with the Kafka client that is its alone.
type watcher struct {
	*health.Monitor
	client *kgo.Client
}

func (s *Service) newWatcher() (*watcher, error) {
	options, err := watchOptions(s.config)
	if err != nil {
		return nil, err
	}
	options.OpenLetters = s.openLetters
	options.Instance = func() health.Instance {
		return health.Instance{Joined: s.source.Joined(), Paused: s.source.Paused(), Waits: s.waits.All(), Alarms: s.waits.Alarms(), ReloadFailed: s.reloadFailed.Load()}
	}
	return &watcher{health.NewMonitor(options), options.Kafka}, nil
}

// openLetters only looks at what the service has read, so that the monitor never holds up its reading.
func (s *Service) openLetters(context.Context) (int, error) {
	if wait, failing := s.waits.All()[lettersWaiter]; failing {
		return 0, errors.New(wait.Why)
	}
	if !s.letters.HasRead() {
		return 0, errors.New("the router has not read them yet")
	}
	return s.ledger.Len(), nil
}

// watchOptions leaves the dead letters to its caller, who also closes the Kafka client.
func watchOptions(cfg *config.Config) (options health.Options, err error) {
	options = health.Options{
		Pipeline: cfg.Name, Slot: cfg.Database.Slot, HeartbeatTopic: cfg.HeartbeatTopic(),
		Polls: cfg.Polls(), RawTopics: cfg.RawTopics(), Group: cfg.Source.Group,
		Targets: targetTopics(cfg), Reserved: cfg.ReservedTopics(), DeadLetterTopic: cfg.DeadLetter.Topic,
	}
	if cfg.Database.URL != "" {
		if options.Database, err = config.ParseDatabaseURL(cfg.Database.URL); err != nil {
			return options, err
		}
	}
	if cfg.Stamps() {
		options.Backlog = func(ctx context.Context) health.Backlog { return backlog(ctx, cfg) }
	}
	if cfg.Connect.URL != "" && !cfg.Polls() {
		options.Connect = new(cfg.Connect.Client())
	}
	options.Kafka, err = kgo.NewClient(append(cfg.Kafka.ClientOptions(), config.Impatient())...)
	return options, err
}

// backlog connects each time, as the slot's probe does, so that the monitor keeps nothing open.
func backlog(ctx context.Context, cfg *config.Config) (found health.Backlog) {
	outbox, err := openTable(ctx, cfg)
	if err != nil {
		return health.Backlog{Err: err}
	}
	defer outbox.Close()
	found.Pending, found.Oldest, found.Err = outbox.Backlog(ctx)
	return found
}

func targetTopics(cfg *config.Config) []string {
	targets := make([]string, len(cfg.Routes))
	for i, route := range cfg.Routes {
		targets[i] = cfg.TopicPrefix + route.Topic
	}
	return targets
}
