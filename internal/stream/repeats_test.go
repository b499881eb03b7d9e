package stream

import (
	"log/slog"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/internal/waits"
	"github.com/outboxrouter/outbox-router/router/debezium"
)

// A feed gives events to a stream that has no Kafka, so a search of the raw topic would fail the test.
type feed struct {
	*testing.T
	stream *Stream
	lane   *lane
	offset int64
}

// limit is how many events the stream may remember.
const limit = 100

func newFeed(t *testing.T) *feed {
	s := New(Options{RepeatLimit: limit, Metrics: prometheus.NewRegistry(), Waits: waits.NewBoard(slog.New(slog.DiscardHandler))})
	l := &lane{history: newHistory(bookmark{}, 0)}
	s.lanes[l.partition] = l
	return &feed{T: t, stream: s, lane: l}
}

// send gives the events numbered from first to last, and counts those that are dropped.
func (f *feed) send(first, last uint64, identify func(n uint64) relay.Identity) (dropped int) {
	for n := first; n <= last; n++ {
		events := []relay.Event{{Identity: identify(n)}}
		events[0].Identity.Fingerprint, events[0].Origin.Offset = debezium.Fingerprint{n, 1}, f.offset
		f.offset++
		if err := f.stream.dropRepeats(f.Context(), f.lane, events); err != nil {
			f.Fatal(err)
		}
		if events[0].Outcome == relay.Duplicate {
			dropped++
		}
		if kept := f.stream.remembered(); kept > f.stream.RepeatLimit {
			f.Fatalf("%d events are remembered", kept)
		}
	}
	return dropped
}

func streamed(n uint64) relay.Identity {
	return relay.Identity{Sequence: debezium.Sequence{PreviousCommit: n, LSN: n}}
}

func fromSnapshot(uint64) relay.Identity {
	return relay.Identity{Snapshot: true, Sequence: debezium.Sequence{LSN: 1_000_000}}
}

func TestSteadyStateRemembersOnlyTheLatestSequence(t *testing.T) {
	f := newFeed(t)
	copied := func(n uint64) relay.Identity { return streamed(1 + n/10) }
	if dropped := f.send(0, 999, copied); dropped != 0 || f.stream.remembered() != 10 {
		t.Errorf("%d dropped, %d remembered", dropped, f.stream.remembered())
	}
	if dropped := f.send(990, 999, copied); dropped != 10 {
		t.Errorf("%d of the last COPY's rows were dropped", dropped)
	}
}

func TestPastItsBoundTheFilterDeliversAndCounts(t *testing.T) {
	f := newFeed(t)
	f.send(1, 300, fromSnapshot)
	before := testutil.ToFloat64(f.stream.metrics.unchecked)
	dropped := f.send(1, 300, fromSnapshot)
	if unchecked := testutil.ToFloat64(f.stream.metrics.unchecked) - before; dropped != 100 || unchecked != 200 {
		t.Errorf("%d dropped, %v unchecked", dropped, unchecked)
	}
}

func TestBelowTheMarkForLongRecentRepeatsAreStillDropped(t *testing.T) {
	f := newFeed(t)
	f.send(1, 1, fromSnapshot) // then the database is restored to lower LSNs
	if fresh, repeated := f.send(2, 1000, streamed), f.send(951, 1000, streamed); fresh != 0 || repeated != 50 {
		t.Errorf("dropped %d fresh events and %d of 50 repeats", fresh, repeated)
	}
}
