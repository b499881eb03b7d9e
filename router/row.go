// Package router decides what becomes of an outbox row: its topic, key, headers and value, or the
// reason for its dead letter. It does no I/O and reads no clock.
package router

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

	ReplayCount int  // above zero for a replay or a repair
	Edited      bool // an operator has replaced the payload
}

// Limits on a row. An event past one of them is an invalid_event.
const (
	MaxKeyBytes     = 8 << 10
	MaxHeaders      = 256
	MaxHeadersBytes = 256 << 10
)
