package deadletter_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

func sampleLetter() deadletter.Letter {
	return deadletter.Letter{
		Pipeline: "outbox", Format: deadletter.RawRecord, Value: []byte(`{"op":"c"}`),
		Origin: deadletter.Origin{Source: deadletter.Source{Topic: "raw.topic", TopicID: [16]byte{0xab, 15: 1}, Partition: 3}, Offset: 1042, TimeMs: 1798892507602},
		Reason: event.InvalidPayload, Error: "$.total: required field is missing", TargetTopic: "orders", Key: []byte("ord/1"), Holds: true,
		Attempts: 1, FailedAt: time.Date(2027, 1, 2, 10, 0, 0, 5e8, time.UTC),
		EventHeaders: []event.Header{{Key: "event_id", Value: []byte("e1")}},
	}
}

// Users keep letters for as long as they like, so this form must stay readable.
func TestStoredForm(t *testing.T) {
	const key = "outbox/raw.topic/3/1042/1798892507602/ab000000000000000000000000000001"
	var stored []event.Header
	for _, line := range []string{
		"event_id=e1", "dlq_format=debezium/1", "dlq_pipeline=outbox", "dlq_reason=invalid_payload", "dlq_error=$.total: required field is missing",
		"dlq_source_topic=raw.topic", "dlq_source_partition=3", "dlq_source_offset=1042", "dlq_target_topic=orders",
		"dlq_attempts=1", "dlq_failed_at=2027-01-02T10:00:00.5Z", "dlq_key=ord/1", "dlq_holds=true",
	} {
		name, value, _ := strings.Cut(line, "=")
		stored = append(stored, event.Header{Key: name, Value: []byte(value)})
	}
	letter := sampleLetter()
	if diff := cmp.Diff(stored, letter.Headers()); diff != "" || string(letter.Origin.Key("outbox")) != key {
		t.Errorf("written with key %s and headers (-want +got):\n%s", letter.Origin.Key("outbox"), diff)
	}
	read, ok := deadletter.Parse([]byte(key), letter.Value, stored)
	if diff := cmp.Diff(letter, read); !ok || !read.Open() || diff != "" {
		t.Errorf("read (-want +got):\n%s", diff)
	}
	if closed, ok := deadletter.Parse([]byte(key), nil, nil); !ok || closed.Open() {
		t.Error("a tombstone must close its letter")
	}
	if mark, ok := deadletter.Parse([]byte(key), []byte{}, []event.Header{{Key: "dlq_format", Value: []byte("discarded/1")}}); !ok || mark.Open() {
		t.Error("a discard's mark must close its letter")
	}
}

func TestHeadersAreCapped(t *testing.T) {
	letter := sampleLetter()
	letter.Error, letter.Key = "x"+strings.Repeat("é", 1<<20), make([]byte, 8<<10)
	for n := range 256 {
		letter.EventHeaders = append(letter.EventHeaders, event.Header{Key: fmt.Sprint(n), Value: []byte(letter.Error)})
	}
	size := 0
	for _, header := range letter.Headers() {
		if size += len(header.Key) + len(header.Value); !utf8.Valid(header.Value) {
			t.Errorf("%s was cut within a character", header.Key)
		}
	}
	if size > 64<<10 {
		t.Errorf("%d bytes of headers", size)
	}
}

func FuzzParseKey(f *testing.F) {
	f.Add(string(sampleLetter().Origin.Key("outbox")))
	f.Add("a/b/1/2/3/zz")
	f.Fuzz(func(t *testing.T, key string) {
		if pipeline, origin, ok := deadletter.ParseKey([]byte(key)); ok {
			if again, same, _ := deadletter.ParseKey(origin.Key(pipeline)); again != pipeline || same != origin {
				t.Errorf("%q does not survive a rewrite", key)
			}
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add("dlq_attempts", "3")
	f.Add("dlq_failed_at", "yesterday")
	f.Add("dlq_format", "debezium/9")
	f.Fuzz(func(t *testing.T, name, value string) {
		written := sampleLetter()
		headers := append(written.Headers(), event.Header{Key: name, Value: []byte(value)})
		read, ok := deadletter.Parse(written.Origin.Key(written.Pipeline), written.Value, headers)
		if !ok || read.Origin != written.Origin || string(read.Value) != string(written.Value) || !read.Open() && value != string(deadletter.Discarded) {
			t.Errorf("header %s=%s loses the letter: %+v", name, value, read)
		}
	})
}
