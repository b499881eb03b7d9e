package router

import (
	"encoding/binary"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/schema"
)

// Facts is what is known of the outside world when a decision is made.
type Facts struct {
	Subjects schema.Catalog
	Topics   map[string]*Topic
	Schemas  map[int]*RawSchema
}

// A RawSchema is the registry's answer about the schema id that a raw record starts with.
type RawSchema struct {
	Version *schema.Version
	Absence string // why there is no Version, as a phrase that follows the id
}

// A Topic is the broker's answer about one topic name.
type Topic struct {
	Absence    string // why it cannot be written to, as a phrase that follows its name; empty if it can
	MaxBytes   int    // max.message.bytes; 0 if the broker would not say
	Partitions int
}

// An Action is what a Decision asks for.
type Action uint8

// The actions.
const (
	LookUp     Action = iota // find out about the Basis, then decide again
	Publish                  // send the record
	DeadLetter               // write a letter with the Reason
)

// A Decision says what becomes of one event. Topic, Key and Headers are filled as far as the row
// allows, whatever the Action.
type Decision struct {
	Action  Action
	Topic   string
	Key     []byte
	Value   []byte // nil in a tombstone
	Headers []event.Header
	Subject *schema.Subject // that Value is written under; nil if it is unchecked

	Reason event.Reason
	Err    error
	// Basis is the fact that is needed, or that a dead letter rests on. Such a letter is only right
	// if the fact was read after the event was fetched.
	Basis Basis
	// MissingVersion is the route's version of the Basis, if that subject exists and lacks it.
	MissingVersion int

	// GuessedFor is the event's type, if no message of the Subject has that name and the first was used.
	GuessedFor string

	Holds        bool // a letter for this event would hold back later events of its topic and key
	TraceDropped bool // its traceparent was invalid

	uncorrelated bool // its id stands in for a correlation id
}

// A Basis names one of the Facts.
type Basis struct {
	Kind       Kind
	Name       string
	Configured bool // the configuration gives the name, rather than a row
}

// Kind tells the Facts apart.
type Kind string

// The kinds of fact. A Basis with none of them names no fact.
const (
	KindTopic   Kind = "topic"
	KindSubject Kind = "subject"
	KindSchema  Kind = "schema" // its name is the id
)

// Refuse turns the decision into a dead letter.
func (d *Decision) Refuse(reason event.Reason, err error) {
	d.Action, d.Reason, d.Err, d.Value = DeadLetter, reason, err, nil
}

// BatchBytes is the size of an uncompressed Kafka record batch that holds just this record, which
// is what a topic's max.message.bytes bounds.
func BatchBytes(key, value []byte, headers []event.Header) int {
	const batchHeader, attributesAndDeltas = 61, 3
	record := attributesAndDeltas + prefixed(len(key)) + prefixed(len(value)) + varintBytes(len(headers))
	for i := range headers {
		record += prefixed(len(headers[i].Key)) + prefixed(len(headers[i].Value))
	}
	return batchHeader + prefixed(record)
}

func prefixed(length int) int { return varintBytes(length) + length }

func varintBytes(n int) int {
	var scratch [binary.MaxVarintLen64]byte
	return binary.PutVarint(scratch[:], int64(n))
}
