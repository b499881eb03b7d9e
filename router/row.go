// Package router decides what becomes of an outbox row: its topic, key, headers and value, or the
// reason for its dead letter. It does no I/O and reads no clock.
package router

import "slices"

// A Row is one outbox row, each column as text. A nil column is NULL or absent.
// The bytes are borrowed: a Decision keeps none of them.
type Row struct {
	ID            []byte
	AggregateType []byte
	AggregateID   []byte
	EventType     []byte
	EventVersion  []byte
	Topic         []byte
	PartitionKey  []byte
	Payload       []byte
	Headers       []byte // a JSON object
	CreatedAt     []byte // RFC 3339

	BareKey                 bool   // the key is a number or a boolean, which JSON does not quote
	NullPayload             bool   // the payload's column is there, and NULL
	BinaryPayload           bool   // it is known to come from a bytea column
	Traceparent, Tracestate []byte // from a column of their own; those in Headers come first
	Placed                  []Placed
	Flaw                    error // why a column could not be read

	ReplayCount int  // above zero for a replay or a repair
	Edited      bool // an operator has replaced the payload
}

// Placed is one more column, for a header or for an envelope around the payload.
type Placed struct {
	Name     string
	Envelope bool
	Text     []byte // nil for NULL
	JSON     []byte
}

func (row *Row) hasEnvelope() bool {
	return slices.ContainsFunc(row.Placed, func(column Placed) bool { return column.Envelope })
}

// Limits on a row. An event past one of them is an invalid_event.
const (
	MaxKeyBytes     = 8 << 10
	MaxHeaders      = 256
	MaxHeadersBytes = 256 << 10
)
