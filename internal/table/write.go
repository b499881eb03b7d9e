package table

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// A Status is a value of the status column.
type Status string

// The statuses.
const (
	Pending   Status = "PENDING"
	Published Status = "PUBLISHED"
	Failed    Status = "FAILED"
	Discarded Status = "DISCARDED"
)

// A Stamp says what became of a row's event.
type Stamp struct {
	ID     string
	Status Status
	At     time.Time // when it was published
	Error  string    // why it was not
}

// CheckStamping says why the table cannot be stamped, if it cannot.
func (t *Table) CheckStamping() error { return t.checkStatus(false) }

func (t *Table) checkStatus(polled bool) error {
	if !t.has(t.Columns.Status) {
		return fmt.Errorf("table %s has no status column. %s", t.Name, t.step(AddStatus(t.quoted, t.Columns.Status, polled)))
	}
	return nil
}

// Stamp writes the stamps in one statement; give each row one at most. PUBLISHED is final, and
// DISCARDED gives way to it alone, so the order in which news arrives does not matter.
func (t *Table) Stamp(ctx context.Context, stamps []Stamp) error {
	if len(stamps) == 0 {
		return nil
	}
	n := len(stamps)
	ids, statuses, times, reasons := make([]string, n), make([]string, n), make([]time.Time, n), make([]string, n)
	for i, stamp := range stamps {
		ids[i], statuses[i], times[i] = stamp.ID, string(stamp.Status), stamp.At
		reasons[i] = t.storable(stamp.Error)
	}
	c := t.Columns
	set := quote(c.Status) + " = s.status::" + t.typeOf(c.Status) +
		t.alsoSet(c.PublishedAt, "CASE WHEN s.status = 'PUBLISHED' THEN s.at END") + t.alsoSet(c.LastError, "nullif(s.error, '')")
	_, err := t.writeListed(ctx, fmt.Sprintf(`UPDATE %s AS e SET %s
		FROM unnest($1::text[], $2::text[], $3::timestamptz[], $4::text[]) AS s (id, status, at, error)
		%s AND %s = s.id::%s AND %[6]s <> 'PUBLISHED' AND (%[6]s <> 'DISCARDED' OR s.status = 'PUBLISHED')`,
		t.quoted, set, t.whereIDs(), ref(c.ID), t.idType(), t.text(c.Status)), ids, statuses, times, reasons)
	return t.failed("stamp", err)
}

// writeListed runs a statement that picks rows by a list, and joins them with lists of values.
//
// Statistics say that the table is empty after a clean-up, or if they were taken during a large insert.
// The planner would then compare every row with every value. The last setting spares the statement
// the shipped table's size check, which would print each payload again.
func (t *Table) writeListed(ctx context.Context, statement string, args ...any) (written int, err error) {
	var batch pgx.Batch
	batch.Queue(byIndexOnly + ", set_config('enable_nestloop', 'off', true), set_config('router.marking', 'on', true)")
	batch.Queue(statement, args...).Exec(func(tag pgconn.CommandTag) error {
		written = int(tag.RowsAffected())
		return nil
	})
	if err := t.pool.SendBatch(ctx, &batch).Close(); err != nil {
		return 0, err
	}
	return written, nil
}

// alsoSet gives a further assignment, or none if there is no such column. It fits the value to the
// column, since one that is refused would keep every row of its statement from being marked.
func (t *Table) alsoSet(name, value string) string {
	c := t.column(name)
	switch {
	case c.Type == "":
		return ""
	case c.Type == "timestamp without time zone":
		value = "(" + value + ") AT TIME ZONE 'UTC'"
	case c.Length > 0:
		value = fmt.Sprintf("left(%s, %d)", value, c.Length)
	}
	if c.NotNull && name == t.Columns.LastError {
		value = "coalesce(" + value + ", '')"
	} else if c.NotNull {
		value = "coalesce(" + value + ", " + ref(name) + ")"
	}
	return ", " + quote(name) + " = " + value
}

// Delete removes rows in one statement. A row that has been given the same id since stays.
func (t *Table) Delete(ctx context.Context, heads []Head) (deleted int, err error) {
	ids, times := make([]string, len(heads)), make([]time.Time, len(heads))
	for i, head := range heads {
		ids[i], times[i] = head.ID, head.CreatedAt
	}
	deleted, err = t.writeListed(ctx, fmt.Sprintf(`DELETE%s USING unnest($1::text[], $2::timestamptz[]) AS d (id, at)%s AND %s = d.id::%s AND %s = d.at`,
		t.from(), t.whereIDs(), ref(t.Columns.ID), t.idType(), t.instant(t.Columns.CreatedAt)), ids, times)
	return deleted, t.failed("delete from", err)
}

// Backlog counts the pending rows, and gives the age of the oldest by the database's clock.
func (t *Table) Backlog(ctx context.Context) (pending int, oldest time.Duration, err error) {
	var first, now pgtype.Timestamptz
	err = t.pool.QueryRow(ctx, "SELECT count(*), min("+t.instant(t.Columns.CreatedAt)+"), clock_timestamp()"+t.from()+t.where(Filter{Pending: true})).
		Scan(&pending, &first, &now)
	if !first.Time.IsZero() {
		oldest = max(now.Time.Sub(first.Time), 0)
	}
	return pending, oldest, t.failed("read", err)
}
