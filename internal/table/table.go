// Package table reads and stamps the rows of an outbox table, whichever columns it has.
package table

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/outboxrouter/outbox-router/internal/sqltx"
	"github.com/outboxrouter/outbox-router/router/debezium"
)

// Columns names the columns that this package uses. Only ID must exist.
type Columns struct {
	ID, Seq, Topic, EventType, CreatedAt    string
	Payload, Status, PublishedAt, LastError string
}

// ColumnsOf picks them from a layout's.
func ColumnsOf(c debezium.Columns) Columns {
	return Columns{
		ID: c.ID, Seq: c.Seq, Topic: c.Topic, EventType: c.EventType, CreatedAt: c.CreatedAt,
		Payload: c.Payload, Status: c.Status, PublishedAt: c.PublishedAt, LastError: "last_error",
	}
}

// A Baseline is the newest row that is no event. At most one field is set.
type Baseline struct {
	Seq       int64
	CreatedAt time.Time
}

// Options says where a table is.
type Options struct {
	Database *pgx.ConnConfig
	Name     string // schema.table, in the catalog's exact case
	Columns  Columns
	Baseline Baseline
}

// A Table is an open outbox table. It is safe for concurrent use, and connects again after an outage.
type Table struct {
	Options
	pool   *pgxpool.Pool
	quoted string
	all    []column // in the table's order
	utf8   bool     // the database's encoding
}

type column struct {
	Name, Type string // the type has no length, so a cast to it cuts nothing
	Length     int    // in characters; zero if there is no limit
	NotNull    bool
	Indexed    bool // an index of all rows starts with it
}

const (
	connectTimeout  = 10 * time.Second
	mostConnections = 4
)

// Open connects and reads which columns there are. Close the table after use.
func Open(ctx context.Context, options Options) (*Table, error) {
	config, err := pgxpool.ParseConfig("")
	if err != nil {
		return nil, err
	}
	config.ConnConfig, config.MaxConns = options.Database.Copy(), mostConnections
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeExec // passes a pooler in transaction mode
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	t := &Table{Options: options, quoted: pgx.Identifier(strings.SplitN(options.Name, ".", 2)).Sanitize()}
	if t.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config); err != nil {
		return nil, err
	}
	if err := t.inspect(ctx); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *Table) inspect(ctx context.Context) (err error) {
	rows, _ := t.pool.Query(ctx, `SELECT attname, format_type(atttypid, -1),
			CASE WHEN atttypid IN ('varchar'::regtype, 'bpchar'::regtype) THEN greatest(atttypmod - 4, 0) ELSE 0 END, attnotnull,
			EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND indisvalid AND indkey[0] = attnum AND indpred IS NULL)
		FROM pg_attribute
		WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, t.quoted)
	switch t.all, err = pgx.CollectRows(rows, pgx.RowToStructByPos[column]); {
	case err != nil:
		return t.failed("read", err)
	case len(t.all) == 0:
		return fmt.Errorf("database %s has no table %s; run outbox.sql, or correct database.table", t.Database.Database, t.Name)
	case !t.has(t.Columns.ID):
		return fmt.Errorf("table %s has no column %s, so its events cannot be told apart; name its id column in source.columns.id", t.Name, t.Columns.ID)
	case t.Baseline.Seq != 0 && !t.HasSeq(), !t.Baseline.CreatedAt.IsZero() && !t.HasTime():
		return fmt.Errorf("table %s lacks the column that database.baseline names; name it in source.columns, or remove the baseline", t.Name)
	}
	return t.failed("read", t.pool.QueryRow(ctx, "SELECT current_setting('server_encoding') = 'UTF8'").Scan(&t.utf8))
}

// Close ends the connections.
func (t *Table) Close() { t.pool.Close() }

// Pool is for a caller's own statements.
func (t *Table) Pool() *pgxpool.Pool { return t.pool }

// HasSeq reports whether the rows are numbered in the order of their inserts.
func (t *Table) HasSeq() bool { return IsInteger(t.typeOf(t.Columns.Seq)) }

// HasTime reports whether the rows say when they were created.
func (t *Table) HasTime() bool { return strings.HasPrefix(t.typeOf(t.Columns.CreatedAt), "timestamp") }

// CheckIdentity says why a row cannot be matched with its record by id and time, if it cannot.
func (t *Table) CheckIdentity() error {
	if id := t.typeOf(t.Columns.ID); !IsInteger(id) && id != "uuid" && id != "text" && id != "character varying" {
		return fmt.Errorf("column %s of table %s is of type %s; an audit needs a uuid, an integer or text", t.Columns.ID, t.Name, id)
	}
	if t.has(t.Columns.CreatedAt) && !t.HasTime() {
		return fmt.Errorf("column %s of table %s is of type %s; an audit needs a timestamp, so name one in source.columns.created_at, or set that to none",
			t.Columns.CreatedAt, t.Name, t.typeOf(t.Columns.CreatedAt))
	}
	return nil
}

func (t *Table) has(name string) bool { return t.typeOf(name) != "" }

func (t *Table) typeOf(name string) string { return t.column(name).Type }

func (t *Table) column(name string) column {
	for _, c := range t.all {
		if c.Name == name {
			return c
		}
	}
	return column{}
}

// IsInteger reports whether a column of this type can number the rows.
func IsInteger(typeName string) bool { return typeName == "bigint" || typeName == "integer" }

func (t *Table) failed(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot %s table %s: %w%s", doing, t.Name, err, t.advice(err))
}

func (t *Table) advice(err error) string {
	const wrongPassword, untranslatable = "28P01", "22P05"
	if sqltx.State(err) == wrongPassword {
		return "; give the password of role " + t.Database.User + " in PGPASSWORD or in database.url, or set one with \\password in psql"
	}
	if _, unconnected := errors.AsType[*pgconn.ConnectError](err); unconnected {
		return "; check that PostgreSQL is up, and database.url"
	}
	const readOnlyTransaction, checkViolation, invalidText = "25006", "23514", "22P02"
	switch sqltx.State(err) {
	case sqltx.InsufficientPrivilege:
		return "; `outbox-router doctor` gives the GRANT that is missing"
	case sqltx.UndefinedColumn:
		return "; if the table has been altered, start the router or the command again"
	case untranslatable:
		return "; correct that text, or see docs/polling.md#encodings"
	case readOnlyTransaction:
		return "; database.url must lead to the primary"
	case checkViolation, invalidText:
		return "; its status column must take PENDING, PUBLISHED, FAILED and DISCARDED"
	}
	return ""
}
