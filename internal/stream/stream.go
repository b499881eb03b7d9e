// Package stream drives the relay from the raw topics. It owns the consumer group: which partitions
// this instance reads, which of them must wait, and how far each has been settled.
package stream

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/letters"
	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/internal/waits"
)

const (
	// Memory is three rounds: one fetched, one being decided and one being sent.
	fetchBytes          = 2 << 20
	fetchPartitionBytes = 512 << 10
	// A resumed partition joins the next fetch, so a long wait at the broker would delay it.
	fetchWait = 250 * time.Millisecond

	sessionTimeout    = 20 * time.Second
	heartbeatInterval = time.Second
	leaveTimeout      = 3 * time.Second

	groupWaiter = "consumer group"
)

// Options sets up a Stream.
type Options struct {
	Topics    []string
	Group     string
	CheckKeys bool          // ordering: per_key
	Drain     time.Duration // how long stopping may take

	Kafka   []kgo.Opt   // how to connect
	Admin   *kgo.Client // for questions about topics and offsets
	Relay   *relay.Relay
	Letters *letters.Follower

	Waits   *waits.Board
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// A Stream routes the partitions that its group gives it.
//
// The loop and the group's callbacks take turns: the client holds callbacks back from a poll until
// AllowRebalance, which the loop calls only with no round in flight. So lanes need no lock.
type Stream struct {
	Options
	client  *kgo.Client
	offsets *offsets
	watch   *watch

	lanes       map[partition]*lane
	flight      *flight // the round being sent, if any
	staleLedger bool    // partitions have arrived since the letters were last read
	spare       [][]relay.Event

	joined       atomic.Bool
	paused       atomic.Int64
	rebalanceDue atomic.Bool
	wake         chan struct{}
}

type partition struct {
	topic string
	id    int32
}

func (p partition) String() string { return fmt.Sprintf("%s partition %d", p.topic, p.id) }

// New returns a stream that has not joined its group yet.
func New(options Options) *Stream {
	s := &Stream{Options: options, lanes: map[partition]*lane{}, wake: make(chan struct{}, 1)}
	s.offsets = newOffsets(options.Waits)
	s.watch = newWatch(options, s.offsets)
	return s
}

// Joined reports whether the instance is a member of its group, with or without partitions.
func (s *Stream) Joined() bool { return s.joined.Load() }

// Paused is the number of partitions that wait.
func (s *Stream) Paused() int { return int(s.paused.Load()) }

// Run routes until the context ends. It then finishes its round, commits and leaves the group, within Drain.
func (s *Stream) Run(ctx context.Context) (err error) {
	if s.Waits.Until(ctx, watchWaiter, s.watch.check) != nil {
		return nil //nolint:nilerr // stopped before it began
	}
	work, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	leaving := min(leaveTimeout, s.Drain/4)
	defer context.AfterFunc(ctx, func() { time.AfterFunc(s.Drain-leaving, abandon) })()

	connected, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	defer disconnect()
	if s.client, err = kgo.NewClient(append(s.clientOptions(work), kgo.WithContext(connected))...); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var background sync.WaitGroup
	background.Go(func() { waits.Every(ctx, commitEvery, func() { s.offsets.commit(work, s.client) }) })
	background.Go(func() { s.watch.run(ctx) })

	for ctx.Err() == nil && err == nil {
		err = s.turn(ctx, work)
	}
	stop()
	if err == nil {
		err = s.land()
	}
	if s.Waits.Until(work, commitWaiter, func(ctx context.Context) error { return s.offsets.flush(ctx, s.client) }) != nil {
		s.Log.Warn("stopped before Kafka had confirmed everything; the next owner sends those events again")
		err = nil
	}
	s.leave(leaving)
	disconnect() // or Close would go on trying to leave
	s.client.Close()
	background.Wait()
	return err
}

func (s *Stream) clientOptions(work context.Context) []kgo.Opt {
	return append(slices.Clone(s.Kafka),
		kgo.ConsumerGroup(s.Group),
		kgo.ConsumeTopics(s.Topics...),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // so that the commit passes a final transaction marker, and lag reaches zero
		kgo.FetchMaxBytes(fetchBytes),
		kgo.FetchMaxPartitionBytes(fetchPartitionBytes),
		kgo.FetchMaxWait(fetchWait),
		kgo.MetadataMinAge(250*time.Millisecond),
		kgo.MetadataMaxAge(15*time.Second), // finds added partitions
		kgo.SessionTimeout(sessionTimeout),
		kgo.HeartbeatInterval(heartbeatInterval),
		kgo.DisableAutoCommit(),
		kgo.BlockRebalanceOnPoll(),
		kgo.OnPartitionsCallbackBlocked(func(context.Context, *kgo.Client) {
			s.rebalanceDue.Store(true)
			s.nudge()
		}),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, topics map[string][]int32) { s.assign(topics) }),
		kgo.OnPartitionsRevoked(func(_ context.Context, client *kgo.Client, topics map[string][]int32) {
			s.offsets.commit(work, client)
			s.release(client, topics)
		}),
		kgo.OnPartitionsLost(func(_ context.Context, client *kgo.Client, topics map[string][]int32) {
			s.joined.Store(false)
			s.release(client, topics)
		}),
	)
}

func (s *Stream) assign(topics map[string][]int32) {
	for _, p := range partitions(topics) {
		s.lanes[p] = &lane{partition: p}
		s.offsets.own(p)
		s.staleLedger = true
	}
	if len(topics) > 0 {
		s.Log.Info("partitions assigned", "partitions", topics)
	}
	s.Waits.Clear(groupWaiter)
	s.joined.Store(true)
}

func (s *Stream) release(client *kgo.Client, topics map[string][]int32) {
	for _, p := range partitions(topics) {
		if l := s.lanes[p]; l != nil && l.parked != nil {
			s.paused.Add(-1)
		}
		delete(s.lanes, p)
		s.offsets.disown(p)
		s.Waits.Clear(p.String())
	}
	client.ResumeFetchPartitions(topics)
	if len(topics) > 0 {
		s.Log.Info("partitions given up", "partitions", topics)
	}
}

func partitions(topics map[string][]int32) []partition {
	var all []partition
	for topic, ids := range topics {
		for _, id := range ids {
			all = append(all, partition{topic, id})
		}
	}
	return all
}

// leave hands the partitions to the group at once, rather than after the session's timeout.
func (s *Stream) leave(within time.Duration) {
	s.client.AllowRebalance()
	ctx, cancel := context.WithTimeout(context.Background(), within)
	defer cancel()
	if err := s.client.LeaveGroupContext(ctx); err != nil {
		s.Log.Warn("could not leave the group; it hands the partitions on when the session times out", "error", err)
	}
}
