// Package audit compares the outbox table with the topics: it says what became of each row, sends
// what is missing, stamps and deletes what is proven, and traces events.
//
// An event moves from the slot to the raw topic, perhaps to a letter, and then to its own topic, and
// it arrives at each before it leaves the last. The audit looks in that same order, so an event that
// moves while it looks is seen at least once.
package audit

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/internal/table"
)

// A Topology says where one pipeline's events are in Kafka.
type Topology struct {
	Pipeline        string
	RawTopics       []string
	Group           string // the source group
	DeadLetterTopic string
	Routes          *Routes
	Admin           *kgo.Client
	Relay           *relay.Relay // it only decodes raw records

	// Progress is told of each batch of rows or records that has been read.
	Progress func(count int)
}

// An Auditor compares one table with its topics.
type Auditor struct {
	Topology
	Table  Table
	Source Source
	Stamps bool // the pipeline marks each row that it has delivered

	// Waiting is told what a long wait is for.
	Waiting func(why string)
}

// A Table is what the audit needs of a *table.Table.
type Table interface {
	Count(ctx context.Context, filter table.Filter) (picked, beforeBaseline int, err error)
	Scan(ctx context.Context, filter table.Filter, snapshot string, visit func([]table.Head) error) error
	Heads(ctx context.Context, ids []string) ([]table.Head, error)
	Rows(ctx context.Context, ids []string) ([]table.Row, error)
	Stamp(ctx context.Context, stamps []table.Stamp) error
	Delete(ctx context.Context, heads []table.Head) (int, error)
}
