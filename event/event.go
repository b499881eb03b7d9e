package event

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// ErrInvalid is wrapped by every error about an event that is wrong in itself, so that trying it
// again cannot help.
var ErrInvalid = errors.New("invalid event")

// MaxIDBytes is the longest event id that an inbox records.
const MaxIDBytes = 1024

// An Event is what a record's key and headers say about it.
type Event struct {
	ID            string
	Type          string
	Version       int // zero if unknown
	Key           string
	AggregateType string
	AggregateID   string
	Time          time.Time // when it was written to the outbox; zero if unknown
	Metadata

	Headers map[string]string // all of them, those above included
}

// Parse reads a record's key and headers, from any Kafka client. Only the event id is required.
// On an error the event holds what could be read.
func Parse(key []byte, headers []Header) (Event, error) {
	named := make(map[string]string, len(headers))
	for _, header := range headers {
		named[header.Key] = string(header.Value)
	}
	e := Event{
		ID: named[HeaderID], Type: named[HeaderType], Key: string(key),
		AggregateType: named[HeaderAggregateType], AggregateID: named[HeaderAggregateID], Headers: named,
	}
	e.Version, _ = strconv.Atoi(named[HeaderVersion])
	e.Time, _ = time.Parse(time.RFC3339Nano, named[HeaderTime])
	for name, field := range e.fields() {
		*field = named[name]
	}
	return e, CheckID(e.ID)
}

// CheckID says why an inbox cannot record the id, if so.
func CheckID(id string) error {
	switch {
	case id == "":
		return fmt.Errorf("%w: it has no %s, so a repeat cannot be told from it", ErrInvalid, HeaderID)
	case len(id) > MaxIDBytes || !IsText(id):
		return fmt.Errorf("%w: its %s is not text of at most %d bytes", ErrInvalid, HeaderID, MaxIDBytes)
	}
	return nil
}

// IsText reports whether PostgreSQL can keep the string as text: UTF-8 with no NUL.
func IsText(s string) bool { return utf8.ValidString(s) && !strings.Contains(s, "\x00") }
