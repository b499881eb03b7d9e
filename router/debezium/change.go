// Package debezium reads the records that Debezium's PostgreSQL connector writes to a raw topic.
package debezium

import "github.com/outboxrouter/outbox-router/router"

// A Change is one raw record, read.
type Change struct {
	Skip        Skip // why it is no event; empty if it is one
	Row         router.Row
	Snapshot    bool
	Sequence    Sequence
	CommittedMs int64 // when the database committed it, in Unix milliseconds; 0 if unknown

	writtenKey []byte // the partition key as the record spells it
}

// A Skip is a kind of raw record that is not an event.
type Skip string

// The kinds of record that are skipped.
const (
	Update      Skip = "update"
	Delete      Skip = "delete"
	Tombstone   Skip = "tombstone"
	Truncate    Skip = "truncate"
	Heartbeat   Skip = "heartbeat"
	Message     Skip = "message"
	Signal      Skip = "signal" // a row of the table through which Debezium takes commands
	Transaction Skip = "transaction"
	Published   Skip = "published" // a snapshot of a row that is marked as delivered
	Discarded   Skip = "discarded" // or as given up
)

// Skips lists every Skip.
func Skips() []Skip {
	return []Skip{Update, Delete, Tombstone, Truncate, Heartbeat, Message, Signal, Transaction, Published, Discarded}
}

// OldKeyHeader marks the insert that Debezium makes up when an UPDATE changes a key column.
const OldKeyHeader = "__debezium.oldkey"
