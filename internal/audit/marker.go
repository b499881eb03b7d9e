package audit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/table"
	"github.com/outboxrouter/outbox-router/internal/waits"
)

const (
	markerRetry    = 2 * time.Second
	markerTimeout  = time.Minute // for one batch or one count
	markerSession  = 15 * time.Second
	markerFarewell = time.Second
	topicsEvery    = 10 * time.Second
	stampLinger    = 500 * time.Millisecond // lets a batch of stamps gather
	stampBytes     = 4 << 20
)

// MarkerGroup names the consumer group in which a pipeline's routers share the stamping.
func MarkerGroup(sourceGroup string) string { return sourceGroup + "-audit" }

// MarkerOptions sets up a Marker.
type MarkerOptions struct {
	Topology Topology  // its Admin is left to the marker
	Kafka    []kgo.Opt // how to connect
	// Open gives the table, and what comes between it and the raw topic.
	Open func(context.Context, *Topology) (*table.Table, Source, error)

	Waits   *waits.Board
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// A Marker follows the topics as a consumer would, and stamps the table. It has its own connections,
// and its troubles never make an instance unready.
type Marker struct {
	options MarkerOptions
	routes  atomic.Pointer[Routes]
	leads   atomic.Bool          // it has the first partition of the letters, and with it the watch over pending rows
	missing *prometheus.GaugeVec // with no labels: a vector can leave out a value that is not known

	table  *table.Table
	source Source
}

// NewMarker returns a marker that has contacted nothing yet.
func NewMarker(options MarkerOptions) *Marker {
	m := &Marker{options: options, missing: promauto.With(options.Metrics).NewGaugeVec(prometheus.GaugeOpts{
		Name: "missing_events", Help: "Pending rows whose event is on no topic and is not on its way.",
	}, nil)}
	m.SetRoutes(options.Topology.Routes)
	return m
}

// SetRoutes changes the routes.
func (m *Marker) SetRoutes(routes *Routes) { m.routes.Store(routes) }

// Run stamps until the context ends.
func (m *Marker) Run(ctx context.Context) {
	connected, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	defer disconnect()
	// A sweep's reads would queue behind the member's long polls, so they have a client of their own.
	admin, err := kgo.NewClient(m.options.Kafka...)
	if m.report("stamps", err); err != nil {
		return
	}
	defer admin.Close()
	m.options.Topology.Admin = admin
	if !m.persist(ctx, "stamps", m.open) {
		return
	}
	defer m.table.Close()
	member, err := m.join(connected)
	if m.report("stamps", err); err != nil {
		return
	}
	defer member.Close()

	var background sync.WaitGroup
	background.Go(func() { m.subscribe(ctx, member) })
	background.Go(func() { m.watch(ctx) })
	m.follow(ctx, member)
	background.Wait()

	time.AfterFunc(markerFarewell, disconnect)
	_ = member.LeaveGroupContext(connected) // else the session runs out
}

func (m *Marker) open(ctx context.Context) (err error) {
	if m.table, m.source, err = m.options.Open(ctx, &m.options.Topology); err != nil {
		return err
	}
	if err = m.table.CheckStamping(); err != nil {
		m.table.Close()
	}
	return err
}

func (m *Marker) join(ctx context.Context) (*kgo.Client, error) {
	letters := m.options.Topology.DeadLetterTopic
	lead := func(leads bool) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			if slices.Contains(partitions[letters], 0) {
				m.leads.Store(leads)
			}
		}
	}
	return kgo.NewClient(append(slices.Clone(m.options.Kafka), kgo.WithContext(ctx),
		kgo.ConsumerGroup(MarkerGroup(m.options.Topology.Group)), kgo.ConsumeTopics(letters), kgo.SessionTimeout(markerSession),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.AutoCommitMarks(), kgo.HeartbeatInterval(time.Second),
		kgo.FetchMinBytes(stampBytes/4), kgo.FetchMaxBytes(stampBytes), kgo.FetchMaxWait(stampLinger),
		kgo.OnPartitionsAssigned(lead(true)), kgo.OnPartitionsRevoked(lead(false)), kgo.OnPartitionsLost(lead(false)),
	)...)
}

func (m *Marker) auditor() *Auditor {
	a := &Auditor{Topology: m.options.Topology, Table: m.table, Source: m.source, Waiting: func(string) {}}
	a.Routes = m.routes.Load()
	return a
}

// subscribe adds the business topics, also those that are created later.
func (m *Marker) subscribe(ctx context.Context, member *kgo.Client) {
	add := func(ctx context.Context) error {
		topics, err := m.auditor().businessTopics(ctx)
		known := member.GetConsumeTopics()
		member.AddConsumeTopics(slices.DeleteFunc(topics, func(topic string) bool { return slices.Contains(known, topic) })...)
		return err
	}
	for rest := time.Duration(0); waits.Sleep(ctx, rest) == nil; rest = topicsEvery {
		m.persist(ctx, "topics to stamp from", add)
	}
}

func (m *Marker) follow(ctx context.Context, member *kgo.Client) {
	for ctx.Err() == nil {
		// With no news for this long, an earlier trouble is over.
		polling, cancel := context.WithTimeout(ctx, topicsEvery)
		fetches := member.PollRecords(polling, stampRows)
		cancel()
		if err := fetches.Err(); !errors.Is(err, context.Canceled) {
			if errors.Is(err, context.DeadlineExceeded) {
				err = nil
			}
			m.report("group "+MarkerGroup(m.options.Topology.Group), err)
		}
		records := fetches.Records()
		if m.persist(ctx, "stamps", func(ctx context.Context) error { return m.auditor().Stamp(ctx, records) }) {
			member.MarkCommitRecords(records...)
		}
	}
}

// persist tries until it succeeds, and reports false if the context ends first.
func (m *Marker) persist(ctx context.Context, what string, try func(context.Context) error) bool {
	for {
		attempt, cancel := context.WithTimeout(ctx, markerTimeout)
		err := try(attempt)
		cancel()
		if err == nil || ctx.Err() == nil {
			m.report(what, err)
		}
		if err == nil {
			return true
		}
		if waits.Sleep(ctx, markerRetry) != nil {
			return false
		}
	}
}

func (m *Marker) report(what string, err error) {
	if err == nil {
		m.options.Waits.Clear(what)
		return
	}
	m.options.Waits.Set(what, waits.Wait{Why: fmt.Sprintf("mark_published is held up (%s), while routing goes on: %v", what, err)})
}
