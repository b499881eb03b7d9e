package health

import (
	"time"

	"github.com/outboxrouter/outbox-router/internal/connect"
	"github.com/outboxrouter/outbox-router/internal/slot"
	"github.com/outboxrouter/outbox-router/internal/waits"
)

// An Observation is what the probes found at one moment.
type Observation struct {
	At        time.Time
	Polls     bool            // there is no slot, connector or raw topic
	Backlog   *Backlog        // nil unless rows are marked
	Database  *Database       // nil if not configured
	Connector *connect.Health // nil if not configured
	Raw       Topics
	Group     Group
	Instance  *Instance // nil outside a running router
	Targets   Topics
	Letters   Letters
}

// Database is the server's latest sample, and the verdict on the slot's recent ones.
type Database struct {
	Sample slot.Sample
	Slot   slot.Report
}

// Backlog is the table's pending rows.
type Backlog struct {
	Err     error
	Pending int
	Oldest  time.Duration // zero if no row has a time
}

// Topics sums up some Kafka topics.
type Topics struct {
	Names []string
	Err   error // if set, the fields below say nothing

	Missing, Forbidden                   []string
	Partitions, UnderReplicated, Offline int
	Written                              *float64 // the sum of the end offsets
}

// Group is the routers' consumer group, as the brokers see it.
type Group struct {
	Name      string
	Err       error
	Members   int
	Positions map[Partition]Position
}

// A Partition is one partition of a raw topic.
type Partition struct {
	Topic string
	ID    int32
}

// A Position says how far the group has come on a partition.
type Position struct {
	Settled int64 // an offset
	Lag     int64 // records after it
	Overdue int64 // those of them that are older than overdueAfter
}

// An Instance is what a running router knows about itself.
type Instance struct {
	Joined bool
	Paused int
	Waits  map[string]waits.Wait
	Alarms map[waits.Alarm]string

	ReloadFailed bool
}

// Letters is the dead-letter topic and what is open in it.
type Letters struct {
	Topic Topics
	Err   error // why Open is not known
	Open  int
}
