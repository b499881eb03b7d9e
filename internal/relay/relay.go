// Package relay carries out the router's decisions: it looks up what they need, sends records and
// dead letters, and reports what became of each event.
//
// It works in rounds. A driver calls Decide, then Send, then reads the outcomes and commits its own
// progress. One round may be decided while the one before it is sent.
package relay

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/waits"
	"github.com/outboxrouter/outbox-router/router"
	"github.com/outboxrouter/outbox-router/router/deadletter"
	"github.com/outboxrouter/outbox-router/router/debezium"
	"github.com/outboxrouter/outbox-router/schema/registry"
)

// Options sets up a Relay.
type Options struct {
	Pipeline        string
	DeadLetterTopic string
	Patience        time.Duration // for a configured topic or subject that is absent
	Router          *router.Router
	Layout          debezium.Layout
	TransactionalID string // set for exactly_once
	DryRun          bool   // nothing is written, and everything counts as acknowledged

	Kafka    []kgo.Opt        // how to connect
	Admin    *kgo.Client      // for questions about topics
	Registry *registry.Reader // nil if none is configured
	Ledger   *deadletter.Ledger

	Waits   *waits.Board
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// A Relay executes rounds. Decide and Send may run at the same time, but neither twice at once.
type Relay struct {
	pipeline        string
	deadLetterTopic string
	patience        time.Duration
	router          atomic.Pointer[router.Router]
	layout          debezium.Layout

	facts    *facts
	ledger   *deadletter.Ledger
	producer *producer
	workers  sync.Pool
	prints   debezium.Fingerprinter

	rests        rests
	refusedSince map[string]time.Time // topics that the broker describes but will not let us write to

	log     *eventLog
	metrics *metrics
}

// New returns a relay. It connects to nothing until it is used.
func New(options Options) *Relay {
	metrics := newMetrics(options.Metrics)
	r := &Relay{
		pipeline:        options.Pipeline,
		deadLetterTopic: options.DeadLetterTopic,
		patience:        options.Patience,
		layout:          options.Layout,
		facts:           newFacts(options, metrics),
		ledger:          options.Ledger,
		producer:        newProducer(options, metrics),
		workers:         sync.Pool{New: func() any { return new(worker) }},
		prints:          debezium.NewFingerprinter(),
		rests:           rests{},
		refusedSince:    map[string]time.Time{},
		log:             newEventLog(options.Log),
		metrics:         metrics,
	}
	r.router.Store(options.Router)
	return r
}

// SetRouter changes the routes, from the next round on.
func (r *Relay) SetRouter(routes *router.Router) { r.router.Store(routes) }

// KeepFresh reads known topics and subjects again now and then, until the context ends.
func (r *Relay) KeepFresh(ctx context.Context) {
	waits.Every(ctx, refreshTick, r.facts.refreshOldest)
}

// Close ends look-ups and drops the connection. No round may be under way.
func (r *Relay) Close() {
	r.facts.close()
	r.producer.disconnect()
}
