// Package outboxtest lets a test assert what is in the outbox table. It reads the table itself, so
// an event whose transaction rolled back does not count. The login needs SELECT on the table.
package outboxtest

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/internal/sqltx"
	"github.com/outboxrouter/outbox-router/outbox"
)

// T is what the assertions need of a *testing.T.
type T interface {
	Context() context.Context
	Fatalf(format string, args ...any)
	Helper()
}

// A Row is an event in the table.
type Row struct {
	ID            string            `json:"id"`
	Type          string            `json:"event_type"`
	Key           string            `json:"partition_key"`
	Topic         string            `json:"topic"`
	Version       int               `json:"event_version"`
	AggregateType string            `json:"aggregate_type"`
	AggregateID   string            `json:"aggregate_id"`
	Payload       json.RawMessage   `json:"payload"`
	Headers       map[string]string `json:"headers"`
}

// A Table is an outbox table under test.
type Table struct {
	name  string
	query func(ctx context.Context, statement string, args ...any) pgx.Row
}

// New reads the config's table through a pgx pool, connection or transaction.
func New(db interface {
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}, config outbox.Config,
) *Table {
	return &Table{sqltx.Table(cmp.Or(config.Table, outbox.DefaultTable)), db.QueryRow}
}

// NewSQL reads the config's table through a *sql.DB or *sql.Tx.
func NewSQL(db interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}, config outbox.Config,
) *Table {
	return New(sqlReader(db.QueryRowContext), config)
}

type sqlReader func(ctx context.Context, query string, args ...any) *sql.Row

func (read sqlReader) QueryRow(ctx context.Context, query string, args ...any) pgx.Row {
	return read(ctx, query, args...)
}

// RequireWritten fails the test unless exactly one event is like want, and returns it. See [Table.Find].
func (table *Table) RequireWritten(t T, want outbox.Event) Row {
	t.Helper()
	if found := table.require(t, want, 1); len(found) > 0 {
		return found[0]
	}
	return Row{}
}

// RequireNotWritten fails the test if any event is like want. See [Table.Find].
func (table *Table) RequireNotWritten(t T, want outbox.Event) {
	t.Helper()
	table.require(t, want, 0)
}

func (table *Table) require(t T, want outbox.Event, count int) []Row {
	t.Helper()
	found := table.Find(t, want)
	if len(found) != count {
		const mostShown = 20
		all := table.Find(t, outbox.Event{})
		var latest strings.Builder
		for _, row := range all[max(0, len(all)-mostShown):] {
			fmt.Fprintf(&latest, "\n  %s key %q payload %.500s headers %q", row.Type, row.Key, row.Payload, row.Headers)
		}
		like, _ := pattern(want) // Find has reported any error
		t.Fatalf("the outbox has %d events like %s, want %d; it ends with:%s", len(found), like, count, cmp.Or(latest.String(), " nothing"))
	}
	return found
}

// Other writers may have put values in the headers that are no strings.
const findSQL = `
SELECT convert_to(coalesce(jsonb_agg(
    to_jsonb(e) || jsonb_build_object('id', id::text, 'headers', (SELECT jsonb_object_agg(key, value) FROM jsonb_each_text(headers::jsonb)))
    ORDER BY to_jsonb(e) -> 'seq', created_at, id), '[]')::text, 'UTF8')
FROM %s e WHERE to_jsonb(e) @> convert_from($1::bytea, 'UTF8')::jsonb`

// Find gives the events that are like want, in the order of writing. Only the fields that want sets
// are compared. An event's payload and headers must contain want's, as by jsonb's @>, and may hold more.
func (table *Table) Find(t T, want outbox.Event) []Row {
	t.Helper()
	var found []byte
	var rows []Row
	like, err := pattern(want)
	if err == nil {
		err = table.query(t.Context(), fmt.Sprintf(findSQL, table.name), like).Scan(&found)
	}
	if err == nil {
		err = json.Unmarshal(found, &rows)
	}
	if err != nil {
		t.Fatalf("reading the outbox %s: %v", table.name, err)
	}
	return rows
}

func pattern(want outbox.Event) ([]byte, error) {
	headers := map[string]string{}
	for name, value := range want.Headers {
		headers[event.StandardName(name)] = value
	}
	if want.IdempotencyKey != "" {
		headers[event.HeaderIdempotencyKey] = want.IdempotencyKey
	}
	if raw, ok := want.Payload.([]byte); ok {
		want.Payload = json.RawMessage(raw)
	}
	return json.Marshal(struct {
		Type          string            `json:"event_type,omitempty"`
		Key           string            `json:"partition_key,omitempty"`
		Topic         string            `json:"topic,omitempty"`
		Version       int               `json:"event_version,omitempty"`
		AggregateType string            `json:"aggregate_type,omitempty"`
		AggregateID   string            `json:"aggregate_id,omitempty"`
		Payload       any               `json:"payload,omitempty"`
		Headers       map[string]string `json:"headers,omitempty"`
	}{want.Type, want.Key, want.Topic, want.Version, want.AggregateType, want.AggregateID, want.Payload, headers})
}
