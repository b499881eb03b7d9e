package letters

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

// MaxRecordBytes is the batch limit for a producer of letters. It leaves the verdict on size to the topic.
const MaxRecordBytes = 64 << 20

// Parse reads a record of the dead-letter topic. It reports false for one that is not a letter.
func Parse(record *kgo.Record) (deadletter.Letter, bool) {
	return deadletter.Parse(record.Key, record.Value, Headers(record))
}

// Headers gives a record's headers.
func Headers(record *kgo.Record) []event.Header {
	headers := make([]event.Header, len(record.Headers))
	for i, header := range record.Headers {
		headers[i] = event.Header(header)
	}
	return headers
}

// Record gives a letter's record in a topic.
func Record(topic string, letter *deadletter.Letter) *kgo.Record {
	record := &kgo.Record{Topic: topic, Key: letter.Origin.Key(letter.Pipeline), Value: letter.Value}
	for _, header := range letter.Headers() {
		record.Headers = append(record.Headers, kgo.RecordHeader(header))
	}
	return record
}
