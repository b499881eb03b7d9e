// Package deadletter is the stored form of a dead letter, and the ledger of those that are open.
//
// Letters live in a compacted topic. The last record of a key is its state: a letter is open, a
// tombstone is closed, and a record marked as discarded is closed for good.
package deadletter

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/outboxrouter/outbox-router/event"
)

// The headers of a letter, beside the event's own.
const (
	HeaderFormat          = "dlq_format"
	HeaderPipeline        = "dlq_pipeline"
	HeaderReason          = "dlq_reason"
	HeaderError           = "dlq_error"
	HeaderSourceTopic     = "dlq_source_topic"
	HeaderSourcePartition = "dlq_source_partition"
	HeaderSourceOffset    = "dlq_source_offset"
	HeaderTargetTopic     = "dlq_target_topic"
	HeaderAttempts        = "dlq_attempts"
	HeaderFailedAt        = "dlq_failed_at"
	HeaderKey             = "dlq_key"
	HeaderHolds           = "dlq_holds"
)

// A Format says what a letter's value is, and the version of the letter format.
type Format string

// The formats.
const (
	RawRecord Format = "debezium/1"  // the raw record's value, byte for byte
	TableRow  Format = "row/1"       // a row read from the table, as JSON
	Consumed  Format = "consumed/1"  // the value of a record that a consumer failed on; Key and EventHeaders are whole
	Discarded Format = "discarded/1" // no value: the mark that a discard leaves
)

// OfConsumer reports whether a consumer writes this format, in any of its versions.
func (f Format) OfConsumer() bool { return strings.HasPrefix(string(f), "consumed/") }

// CheckFormat refuses a letter of a newer release. Writing it again would drop what this one cannot read.
func (l *Letter) CheckFormat() error {
	switch l.Format {
	case RawRecord, TableRow, Consumed, Discarded:
		return nil
	}
	return fmt.Errorf("letter %s is left as it is, because this release does not know its format %.40q; use a newer one", l.Origin.Key(l.Pipeline), l.Format)
}

// With these caps and the router's limit on keys, the headers of a router's letter stay under 64 KiB.
const (
	maxErrorBytes        = 2 << 10
	maxEventHeaderBytes  = 2 << 10
	maxEventHeadersBytes = 32 << 10
)

// A Letter is an event that was not delivered, and why.
type Letter struct {
	Pipeline string // or the name of the consumer
	Origin   Origin
	Format   Format
	Value    []byte // never nil for an open letter

	Reason      event.Reason
	Error       string
	TargetTopic string // empty if unknown
	Key         []byte // the partition key; empty if unknown
	Holds       bool   // later events of TargetTopic and Key wait behind it
	Attempts    int
	FailedAt    time.Time

	EventHeaders []event.Header
}

// Headers gives the headers of the letter's record.
func (l *Letter) Headers() []event.Header {
	const ownHeaders = 12
	headers := make([]event.Header, 0, len(l.EventHeaders)+ownHeaders)
	if l.Format == Consumed {
		headers = appendWhole(headers, l.EventHeaders)
	} else {
		headers = appendClipped(headers, l.EventHeaders)
	}
	text := make([]byte, 0, len(l.Error)+256)
	add := func(name, value string) {
		if value != "" {
			start := len(text)
			text = append(text, value...)
			headers = append(headers, event.Header{Key: name, Value: text[start:]})
		}
	}
	add(HeaderFormat, string(l.Format))
	add(HeaderPipeline, l.Pipeline)
	add(HeaderReason, string(l.Reason))
	add(HeaderError, clip(l.Error, maxErrorBytes))
	add(HeaderSourceTopic, l.Origin.Topic)
	add(HeaderSourcePartition, strconv.Itoa(int(l.Origin.Partition)))
	add(HeaderSourceOffset, strconv.FormatInt(l.Origin.Offset, 10))
	add(HeaderTargetTopic, l.TargetTopic)
	add(HeaderAttempts, strconv.Itoa(l.Attempts))
	add(HeaderFailedAt, l.FailedAt.UTC().Format(time.RFC3339Nano))
	add(HeaderKey, string(l.Key))
	add(HeaderHolds, strconv.FormatBool(l.Holds))
	return headers
}

func appendClipped(headers, ofEvent []event.Header) []event.Header {
	room := maxEventHeadersBytes
	for _, header := range ofEvent {
		header.Value = clip(header.Value, maxEventHeaderBytes)
		if size := len(header.Key) + len(header.Value); size <= room {
			headers, room = append(headers, header), room-size
		}
	}
	return headers
}

// clip cuts text to at most limit bytes, between characters.
func clip[T string | []byte](text T, limit int) T {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit]
}

// Parse reads a record of the dead-letter topic. It reports false for one that is not a letter.
// The letter borrows from the record.
func Parse(key, value []byte, headers []event.Header) (Letter, bool) {
	pipeline, origin, ok := ParseKey(key)
	letter := Letter{Pipeline: pipeline, Origin: origin, Value: value}
	for _, header := range headers {
		switch header.Key {
		case HeaderFormat:
			letter.Format = Format(header.Value)
		case HeaderReason:
			letter.Reason = event.Reason(header.Value)
		case HeaderError:
			letter.Error = string(header.Value)
		case HeaderTargetTopic:
			letter.TargetTopic = string(header.Value)
		case HeaderKey:
			letter.Key = header.Value
		case HeaderHolds:
			letter.Holds = string(header.Value) == "true"
		// A letter whose count or time cannot be read is still a letter.
		case HeaderAttempts:
			letter.Attempts, _ = strconv.Atoi(string(header.Value))
		case HeaderFailedAt:
			letter.FailedAt, _ = time.Parse(time.RFC3339Nano, string(header.Value))
		case HeaderPipeline, HeaderSourceTopic, HeaderSourcePartition, HeaderSourceOffset: // the key says the same
		default:
			header.Key = strings.TrimPrefix(header.Key, escape)
			letter.EventHeaders = append(letter.EventHeaders, header)
		}
	}
	return letter, ok
}

// Discard gives the mark that replaces a discarded letter. It keeps what tells the event apart from
// others, so that a repair does not bring it back, and nothing about a person.
func (l *Letter) Discard(now time.Time) Letter {
	mark := Letter{
		Pipeline: l.Pipeline, Origin: l.Origin, Format: Discarded, Value: []byte{},
		Reason: l.Reason, TargetTopic: l.TargetTopic, Attempts: l.Attempts, FailedAt: now,
	}
	for _, header := range l.EventHeaders {
		if header.Key == event.HeaderID || header.Key == event.HeaderType || header.Key == event.HeaderTime {
			mark.EventHeaders = append(mark.EventHeaders, header)
		}
	}
	return mark
}

// Open reports whether the record leaves its letter open.
func (l *Letter) Open() bool { return l.Value != nil && l.Format != Discarded }
