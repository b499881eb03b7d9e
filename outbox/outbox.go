// Package outbox writes events to the outbox table, inside the transaction of the change that they
// tell of. They are delivered if that transaction commits, and never if it rolls back.
package outbox

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/outboxrouter/outbox-router/internal/sqltx"
)

// DefaultTable is the table of the shipped SQL.
const DefaultTable = "event_outbox"

// Config holds a Writer's settings. All are optional.
type Config struct {
	Service string // the source_service of events whose context names none
	Table   string // table or schema.table, in the catalog's exact case; DefaultTable if empty
}

// An Event is what to write. Type and Key are required.
type Event struct {
	Type string // such as OrderPlaced
	Key  string // events of one key are delivered in order

	// Payload is marshalled with encoding/json. A []byte or json.RawMessage is JSON already, and nil is {}.
	Payload any

	Topic         string            // without the router's prefix; if empty, the routes choose by Type
	Version       int               // 1 if zero
	AggregateType string            // such as Order
	AggregateID   string            // Key if empty
	Headers       map[string]string // laid over the metadata of the context

	// IdempotencyKey names the command behind the event. If the table has an event of the same
	// tenant, Type and IdempotencyKey, that one stands, whatever its payload, and nothing is written.
	IdempotencyKey string
}

// A Receipt tells what became of an Event.
type Receipt struct {
	ID       string // a UUID of version 7, so that ids sort by time
	Repeated bool   // nothing was written, and ID is that of the earlier event with its IdempotencyKey
}

// A Writer writes events in transactions of type Tx. It is safe for concurrent use.
type Writer[Tx any] struct {
	service string
	table   string // quoted
	query   sqltx.Query[Tx]
}

// New returns a writer for pgx.
func New(config Config) *Writer[pgx.Tx] { return newWriter(config, sqltx.Pgx) }

// NewSQL returns a writer for database/sql.
func NewSQL(config Config) *Writer[*sql.Tx] { return newWriter(config, sqltx.SQL) }

func newWriter[Tx any](config Config, query sqltx.Query[Tx]) *Writer[Tx] {
	return &Writer[Tx]{service: config.Service, table: sqltx.Table(cmp.Or(config.Table, DefaultTable)), query: query}
}

// WriteTx writes an event in tx, with the metadata of the context. See [Writer.WriteManyTx].
func (w *Writer[Tx]) WriteTx(ctx context.Context, tx Tx, e Event) (Receipt, error) {
	receipts, err := w.WriteManyTx(ctx, tx, []Event{e})
	if err != nil {
		return Receipt{}, err
	}
	return receipts[0], nil
}

// WriteManyTx writes events in tx, in their order and in one statement, and gives a receipt for each.
//
// If any is invalid, none is written, tx is untouched, and the error wraps event.ErrInvalid.
//
// While another open transaction has written the same idempotency key, it waits for that one's end.
// Above READ COMMITTED, PostgreSQL then reports a serialization failure: run the transaction again.
func (w *Writer[Tx]) WriteManyTx(ctx context.Context, tx Tx, events []Event) ([]Receipt, error) {
	if len(events) == 0 {
		return nil, nil
	}
	rows, err := newRows(ctx, w.service, events)
	if err != nil {
		return nil, fmt.Errorf("outbox: %w", err)
	}
	keyed := slices.ContainsFunc(rows, func(r row) bool { return r.IdempotencyKey != "" })
	receipts, err := w.insert(ctx, tx, rows, keyed)
	if err != nil {
		return nil, fmt.Errorf("outbox: writing to %s%s: %w", w.table, advice(err, keyed), err)
	}
	return receipts, nil
}

// The rows travel as one JSON value, which every driver can send. It goes as bytes, since the server
// would take text to be in the connection's encoding, which pgx does not set. Without idempotency keys the
// statement names only columns that every outbox table has. Where a table has no seq, created_at
// gives the order, so it is not the start of the transaction.
const insertSQL = `
WITH written AS (
    INSERT INTO %s (id, aggregate_type, aggregate_id, event_type, event_version, topic, partition_key,
        payload, headers, status, created_at%[2]s)
    SELECT id, aggregate_type, aggregate_id, event_type, event_version, topic, partition_key,
        payload::jsonb, headers::jsonb, 'PENDING', clock_timestamp()%[2]s
    FROM ROWS FROM (json_to_recordset(convert_from($1::bytea, 'UTF8')::json) AS (id uuid, aggregate_type text, aggregate_id text,
        event_type text, event_version int, topic text, partition_key text, payload text, headers text,
        idempotency_key text)) WITH ORDINALITY
    ORDER BY ordinality
    %s RETURNING 1
) SELECT count(*) FROM written`

const findSQL = `
SELECT convert_to(coalesce(json_object_agg(idempotency_key, id), '{}')::text, 'UTF8') FROM %s
WHERE idempotency_key = ANY (ARRAY(SELECT json_array_elements_text(convert_from($1::bytea, 'UTF8')::json)))`

func (w *Writer[Tx]) insert(ctx context.Context, tx Tx, rows []row, keyed bool) ([]Receipt, error) {
	statement := fmt.Sprintf(insertSQL, w.table, "", "")
	if keyed {
		statement = fmt.Sprintf(insertSQL, w.table, ", idempotency_key", "ON CONFLICT (idempotency_key) DO NOTHING")
	}
	var written int
	if err := w.queryJSON(ctx, tx, &written, statement, rows); err != nil {
		return nil, err
	}
	receipts := make([]Receipt, len(rows))
	for i := range rows {
		receipts[i].ID = rows[i].ID
	}
	if !keyed || written == len(rows) {
		return receipts, nil
	}
	return receipts, w.findRepeats(ctx, tx, rows, receipts)
}

// findRepeats takes a statement of its own: the insert cannot see a row that committed while it waited.
func (w *Writer[Tx]) findRepeats(ctx context.Context, tx Tx, rows []row, receipts []Receipt) error {
	keys := make([]string, len(rows))
	for i := range rows {
		keys[i] = rows[i].IdempotencyKey
	}
	var found []byte
	var ids map[string]string
	if err := w.queryJSON(ctx, tx, &found, fmt.Sprintf(findSQL, w.table), keys); err != nil {
		return err
	}
	if err := json.Unmarshal(found, &ids); err != nil {
		return err
	}
	for i, key := range keys {
		if key == "" {
			continue
		}
		if ids[key] == "" {
			return errors.New("the earlier event with this idempotency key has just been deleted; run the transaction again")
		}
		receipts[i] = Receipt{ID: ids[key], Repeated: ids[key] != rows[i].ID}
	}
	return nil
}

func (w *Writer[Tx]) queryJSON(ctx context.Context, tx Tx, result any, statement string, argument any) error {
	text, err := json.Marshal(argument)
	if err != nil {
		return err
	}
	return w.query(ctx, tx, result, statement, text)
}

func advice(err error, keyed bool) string {
	switch state := sqltx.State(err); {
	case state == sqltx.UndefinedTable:
		return " (create it with the SQL from `outbox-router init`, or set Config.Table)"
	case state == sqltx.InsufficientPrivilege:
		return " (grant the pipeline's writer role, such as outbox_writer, to this login)"
	case keyed && (state == sqltx.UndefinedColumn || state == sqltx.NoUniqueConstraint):
		return " (an IdempotencyKey needs the column `idempotency_key TEXT UNIQUE`; add it to the table)"
	}
	return ""
}
