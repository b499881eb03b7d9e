// Package inbox gives each event its effect once, however often it is delivered. It records the
// event's id in the transaction of that effect. It works with any Kafka client.
package inbox

import (
	"cmp"
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/internal/sqltx"
)

// SQL creates the table. Run it with the application's migrations.
//
//go:embed inbox.sql
var SQL string

// The defaults.
const (
	DefaultTable     = "event_inbox"
	DefaultRetention = 30 * 24 * time.Hour
)

// Config holds an Inbox's settings. Only Consumer is required.
type Config struct {
	Consumer  string        // each consumer handles an event once; under a new name it would do so again
	Table     string        // table or schema.table, in the catalog's exact case; DefaultTable if empty
	Retention time.Duration // for how long a repeat is recognised; DefaultRetention if zero
}

// An Inbox handles one consumer's events in transactions of type Tx. It is safe for concurrent use.
type Inbox[Tx any] struct {
	config   Config // with defaults, and Table quoted
	query    sqltx.Query[Tx]
	transact func(ctx context.Context, work func(Tx) error) error
}

// New returns an inbox on a pgx pool. A single connection would not do: events are handled at the
// same time, and one's rollback would undo another's effect.
func New(pool *pgxpool.Pool, config Config) (*Inbox[pgx.Tx], error) {
	return newInbox(config, sqltx.Pgx, func(ctx context.Context, work func(pgx.Tx) error) error {
		return pgx.BeginFunc(ctx, pool, work)
	})
}

// NewSQL returns an inbox on database/sql.
func NewSQL(db *sql.DB, config Config) (*Inbox[*sql.Tx], error) {
	return newInbox(config, sqltx.SQL, func(ctx context.Context, work func(*sql.Tx) error) error {
		tx, err := db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer tx.Rollback() //nolint:errcheck // after a commit it does nothing; otherwise the first error counts
		if err := work(tx); err != nil {
			return err
		}
		return tx.Commit()
	})
}

func newInbox[Tx any](config Config, query sqltx.Query[Tx], transact func(context.Context, func(Tx) error) error) (*Inbox[Tx], error) {
	switch {
	case config.Consumer == "":
		return nil, errors.New("inbox: Config.Consumer is empty; give this consumer a lasting name, such as billing")
	case config.Retention < 0:
		return nil, errors.New("inbox: Config.Retention is negative; leave it zero for 30 days")
	}
	config.Table, config.Retention = sqltx.Table(cmp.Or(config.Table, DefaultTable)), cmp.Or(config.Retention, DefaultRetention)
	return &Inbox[Tx]{config, query, transact}, nil
}

// Consumer is the name under which the inbox records events.
func (in *Inbox[Tx]) Consumer() string { return in.config.Consumer }

const recordSQL = `
WITH recorded AS (INSERT INTO %s (consumer, event_id) VALUES ($1, $2) ON CONFLICT (consumer, event_id) DO NOTHING RETURNING 1)
SELECT count(*) FROM recorded`

// Once records the event and runs handle in one transaction, and reports true once that has committed.
// If the event is on record, it reports false and does not run handle. While another call is
// handling the same event, it waits for that one's outcome.
//
// If handle fails or panics, nothing stays, and the event may be tried again. Handle must not end
// tx. Only what it does through tx happens once. Its context is that of [event.CausedBy].
func (in *Inbox[Tx]) Once(ctx context.Context, e event.Event, handle func(ctx context.Context, tx Tx) error) (handled bool, err error) {
	if err := event.CheckID(e.ID); err != nil {
		return false, fmt.Errorf("inbox: %w", err)
	}
	var recorded int64
	err = in.transact(ctx, func(tx Tx) error {
		if err := in.count(ctx, tx, &recorded, recordSQL, e.ID); err != nil || recorded == 0 {
			return err
		}
		return handle(event.CausedBy(ctx, e), tx)
	})
	return err == nil && recorded == 1, err
}

const pruneBatch = 5000

const pruneSQL = `
WITH pruned AS (
    DELETE FROM %[1]s WHERE consumer = $1 AND event_id = ANY (ARRAY(
        SELECT event_id FROM %[1]s WHERE consumer = $1 AND handled_at < now() - make_interval(secs => $2)
        ORDER BY handled_at LIMIT $3))
    RETURNING 1
) SELECT count(*) FROM pruned`

// Prune deletes this consumer's records that are older than the retention, in short transactions,
// and says how many. Package consumer calls it every hour; with another Kafka client, do the same.
func (in *Inbox[Tx]) Prune(ctx context.Context) (pruned int64, err error) {
	for {
		var batch int64
		err := in.transact(ctx, func(tx Tx) error {
			return in.count(ctx, tx, &batch, pruneSQL, in.config.Retention.Seconds(), pruneBatch)
		})
		if err != nil {
			return pruned, err
		}
		if pruned += batch; batch < pruneBatch {
			return pruned, nil
		}
	}
}

// count runs a statement on the table, with the consumer as its first argument.
func (in *Inbox[Tx]) count(ctx context.Context, tx Tx, rows *int64, statement string, args ...any) error {
	err := in.query(ctx, tx, rows, fmt.Sprintf(statement, in.config.Table), append([]any{in.config.Consumer}, args...)...)
	switch {
	case err == nil:
		return nil
	case sqltx.State(err) == sqltx.UndefinedTable:
		return fmt.Errorf("inbox: create table %s with inbox.SQL, or set Config.Table: %w", in.config.Table, err)
	case sqltx.State(err) == sqltx.InsufficientPrivilege:
		return fmt.Errorf("inbox: grant SELECT, INSERT and DELETE on table %s to this login: %w", in.config.Table, err)
	}
	return fmt.Errorf("inbox: table %s: %w", in.config.Table, err)
}
