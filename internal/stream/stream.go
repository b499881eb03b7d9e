// Package stream drives the relay from the raw topics. It owns the consumer group: which partitions
// this instance reads, which of them must wait, how far each is settled, and which events are repeats.
package stream

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/dlq"
	"github.com/outboxrouter/outbox-router/internal/letters"
	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/internal/scan"
	"github.com/outboxrouter/outbox-router/internal/waits"
)

const (
	leaveTimeout = 3 * time.Second
	restartPause = 250 * time.Millisecond
)

// Options sets up a Stream.
type Options struct {
	Topics          []string
	Group           string
	DeadLetterTopic string
	CheckKeys       bool          // ordering: per_key
	ExactlyOnce     bool          // the relay has a transactional id
	RepeatLimit     int           // 0 is DefaultRepeatLimit
	Drain           time.Duration // how long stopping may take

	Kafka   []kgo.Opt   // how to connect
	Admin   *kgo.Client // for questions about topics and offsets
	Relay   *relay.Relay
	Letters *letters.Follower
	Held    *dlq.Releaser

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
	offsets *offsets
	watch   *watch
	metrics *metrics
	budget  *scan.Budget
	buffers scan.Buffers
	breaks  relay.Breaks

	client      *kgo.Client
	lanes       map[partition]*lane
	flight      *flight   // the round being sent, if any
	staleLedger bool      // partitions have arrived since the letters were last read
	releaseAt   time.Time // when to look for held letters that may go
	spare       [][]relay.Event
	pace        pace

	joined       atomic.Bool
	paused       atomic.Int64
	rebalanceDue atomic.Bool
	wake         chan struct{}
}

// New returns a stream that has not joined its group yet.
func New(options Options) *Stream {
	options.RepeatLimit = cmp.Or(options.RepeatLimit, DefaultRepeatLimit)
	s := &Stream{Options: options, lanes: map[partition]*lane{}, wake: make(chan struct{}, 1)}
	s.budget = scan.NewBudget(&s.buffers)
	s.offsets, s.metrics = newOffsets(options.Waits), newMetrics(options.Metrics, options.Topics)
	s.watch = newWatch(options, s.offsets, s.metrics)
	return s
}

// Joined reports whether the instance is a member of its group, with or without partitions.
func (s *Stream) Joined() bool { return s.joined.Load() }

// Paused is the number of partitions that wait.
func (s *Stream) Paused() int { return int(s.paused.Load()) }

// Run routes until the context ends. It then finishes its round, commits and leaves the group, within Drain.
func (s *Stream) Run(stop context.Context) {
	if s.Waits.Until(stop, watchWaiter, s.watch.check) != nil {
		return
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { s.watch.run(stop) })

	work, abandon := context.WithCancel(context.WithoutCancel(stop))
	defer abandon()
	defer context.AfterFunc(stop, func() { time.AfterFunc(s.Drain*2/3, abandon) })()

	// When it is not known what took effect, Kafka alone can say: a new session starts from there.
	for s.Waits.Until(stop, "transactions", s.Relay.Connect) == nil {
		err := s.session(stop, work)
		if stop.Err() != nil {
			if err != nil {
				s.Log.Warn("stopped before Kafka had confirmed everything; the next owner goes on from the last commit", "error", err)
			}
			return
		}
		s.metrics.restarts.Inc()
		s.Waits.Report(groupWaiter, &restartError{err})
		s.Letters.Distrust()
		s.pace = pace{} // the round may have failed for its size
		_ = waits.Sleep(stop, restartPause)
	}
}

type restartError struct{ cause error }

func (e *restartError) Error() string {
	return "starting again from the committed offsets: " + e.cause.Error()
}

// session is one membership of the group. Stop ends the wait for records; work ends what is under way.
func (s *Stream) session(stop, work context.Context) (err error) {
	connected, disconnect := context.WithCancel(context.Background())
	defer disconnect()
	if s.client, err = kgo.NewClient(s.clientOptions(connected)...); err != nil {
		return err
	}
	ended, end := context.WithCancel(stop)
	end()
	s.client.PollFetches(ended) // takes no records, only the loop's turn
	committing, stopCommitting := context.WithCancel(stop)
	var committer sync.WaitGroup
	if !s.ExactlyOnce {
		committer.Go(func() { waits.Every(committing, commitEvery, func() { _ = s.offsets.commit(work, s.client) }) })
	}

	for stop.Err() == nil && err == nil {
		err = s.turn(stop, work)
	}
	err = cmp.Or(s.land(), err)
	stopCommitting()
	committer.Wait()
	if err == nil {
		err = s.Waits.Until(work, commitWaiter, func(ctx context.Context) error { return s.offsets.flush(ctx, s.client) })
	}
	// After a failure, what is settled here may be behind what a transaction has committed.
	for p := range s.lanes {
		s.release(p)
	}
	s.leave()
	disconnect() // or Close would go on trying to leave
	s.client.Close()
	s.joined.Store(false)
	s.offsets.disownAll() // offsets that were being fetched meanwhile
	s.Waits.Clear(commitWaiter)
	return err
}

// leave hands the partitions to the group at once, rather than after the session's timeout.
func (s *Stream) leave() {
	s.client.AllowRebalance()
	ctx, cancel := context.WithTimeout(context.Background(), min(leaveTimeout, s.Drain/6))
	defer cancel()
	if err := s.client.LeaveGroupContext(ctx); err != nil {
		s.Log.Warn("could not leave the group; it hands the partitions on when the session times out", "error", err)
	}
}
