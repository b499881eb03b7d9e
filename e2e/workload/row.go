// Package workload writes events to the outbox table, and says what a consumer should see of them.
package workload

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/outboxrouter/outbox-router/e2e/witness"
)

// Row is a row of event_outbox. It is also what Debezium writes under "after".
type Row struct {
	ID            string    `json:"id"`
	AggregateType string    `json:"aggregate_type"`
	AggregateID   string    `json:"aggregate_id"`
	EventType     string    `json:"event_type"`
	EventVersion  int       `json:"event_version"`
	Topic         string    `json:"topic"`
	Key           string    `json:"partition_key"`
	Payload       string    `json:"payload"`
	Headers       Headers   `json:"headers"`
	Status        string    `json:"status"`
	CreatedAt     time.Time `json:"created_at"`
}

// Headers is the headers column. In JSON it is a string that holds an object, as Debezium has it.
type Headers map[string]string

// MarshalText implements encoding.TextMarshaler.
func (h Headers) MarshalText() ([]byte, error) { return json.Marshal(map[string]string(h)) }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Headers) UnmarshalText(text []byte) error {
	return json.Unmarshal(text, (*map[string]string)(h))
}

// NewRow returns an OrderPlaced event with a fresh id, and correlation, causation and trace headers.
func NewRow(topic, key, payload string) Row {
	trace := uuid.New()
	return Row{
		ID: uuid.NewString(), AggregateType: "order", AggregateID: "aggregate-" + key, EventType: "OrderPlaced", EventVersion: 1,
		Topic: topic, Key: key, Payload: payload, Status: "PENDING", CreatedAt: time.Now().UTC().Truncate(time.Microsecond),
		Headers: Headers{
			"correlation_id": uuid.NewString(),
			"causation_id":   uuid.NewString(),
			"tenant_id":      "Zürich-1",
			"traceparent":    fmt.Sprintf("00-%x-%x-01", trace[:], trace[:8]),
		},
	}
}

// ParseChange reads the row from a raw record's value, which must be a change event without a schema.
func ParseChange(value []byte) (Row, error) {
	var change struct{ After Row }
	err := json.Unmarshal(value, &change)
	return change.After, err
}

// Event returns what a consumer should see of the row, given how it should read the payload.
// The row's headers must be spelt as on the topic.
func (r Row) Event(payload string) witness.Event {
	headers := map[string]string{
		"event_id": r.ID, "event_type": r.EventType, "event_version": strconv.Itoa(r.EventVersion),
		"aggregate_type": r.AggregateType, "aggregate_id": r.AggregateID,
		"event_time": r.CreatedAt.Format(time.RFC3339Nano), "correlation_id": r.ID,
	}
	maps.Copy(headers, r.Headers)
	return witness.Event{Key: r.Key, Headers: headers, Payload: payload}
}

// Execer is a pool, a connection or a transaction.
type Execer interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
}

// Insert writes rows in their order, in one statement.
func Insert(ctx context.Context, db Execer, rows ...Row) error {
	_, err := db.Exec(ctx, `
		INSERT INTO event_outbox (id, aggregate_type, aggregate_id, event_type, event_version, topic, partition_key, payload, headers, status, created_at)
		SELECT id, aggregate_type, aggregate_id, event_type, event_version, topic, partition_key, payload::jsonb, headers::jsonb, status, created_at
		FROM json_to_recordset($1) AS r(id uuid, aggregate_type text, aggregate_id text, event_type text, event_version int,
			topic text, partition_key text, payload text, headers text, status text, created_at timestamptz)`, rows)
	return err
}
