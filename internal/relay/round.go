package relay

import (
	"time"

	"github.com/outboxrouter/outbox-router/internal/waits"
	"github.com/outboxrouter/outbox-router/router"
	"github.com/outboxrouter/outbox-router/router/deadletter"
	"github.com/outboxrouter/outbox-router/router/debezium"
)

// A Round is the batches that are decided and sent together.
type Round struct {
	Batches []*Batch

	// Under exactly_once, Progress is called once the outcomes are set, and what it gives is committed
	// with them. Committed stays false for a round that wrote nothing, and so had no transaction.
	Progress  func() Progress
	Committed bool

	router  *router.Router
	view    *view
	workers []*worker // they hold the decisions' bytes
}

// A Batch is events that must go out in order, such as those of one raw partition.
type Batch struct {
	Events    []Event
	CheckKeys bool // an event whose raw key is not its partition key must wait
	Retry     bool // it has waited before, so the round does not linger for its look-ups
	Identify  bool // the events are only read, for their Identity; the batch is never sent

	// Wait is set if some events are still Pending after Send. Its Why is empty while there is nothing to report.
	Wait *waits.Wait
	cut  int // events from here on are not sent
}

// Input is what a driver says of an event.
type Input struct {
	Origin    deadletter.Origin
	Format    deadletter.Format
	RawKey    []byte
	Value     []byte
	Replay    *Replay       // set for a letter or a repair
	Skip      debezium.Skip // set if the driver knows that it is no event
	FetchedAt time.Time     // when the driver first had it
}

// A Replay marks an event that is sent out of its turn.
type Replay struct {
	Attempts int    // of its letter; 0 for a repair, which has none
	Payload  []byte // replaces the event's own, if not nil
}

// An Identity is what tells a repeat from a fresh event.
type Identity struct {
	Fingerprint debezium.Fingerprint
	Sequence    debezium.Sequence
	Snapshot    bool
}

// An Event is one input on its way through a round.
type Event struct {
	Input
	Decision router.Decision
	Identity Identity
	Outcome  Outcome // between Decide and Send, a driver may set Duplicate

	committedMs int64
	doubt       doubt
	blocker     error // why it is held, if it is
}

// An Outcome is what became of an event. It is the outcome label of events_total.
type Outcome string

// The outcomes.
const (
	Pending      Outcome = "" // nothing yet: it must be given to a later round
	Routed       Outcome = "routed"
	DeadLettered Outcome = "dead_lettered"
	Duplicate    Outcome = "duplicate"
	Skipped      Outcome = "skipped"
	Blocked      Outcome = "blocked" // a letter that stays as it is, behind an earlier one
)

// doubt is why a decision cannot be carried out yet.
type doubt uint8

const (
	certain  doubt = iota
	unread         // its basis has not been read since the event was fetched
	awaited        // its basis is absent, and patience has not run out
	misKeyed       // its raw key is not its partition key
)

// Ready gives the events that Send will try, which is all of them unless one must wait.
func (b *Batch) Ready() []Event { return b.Events[:b.cut] }

// stop keeps the events from index on out of this round.
func (b *Batch) stop(index int, wait waits.Wait) {
	if index < b.cut {
		b.cut, b.Wait = index, &wait
	}
}

// Release gives back a round's memory. Its decisions must not be read afterwards.
func (r *Relay) Release(round *Round) {
	for _, w := range round.workers {
		w.space.Reset()
		r.workers.Put(w)
	}
	round.workers = nil
}
