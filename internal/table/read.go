package table

import (
	"context"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

// A Head is a row without its content. A column that is NULL or absent is zero.
type Head struct {
	ID        string
	Seq       int64
	CreatedAt time.Time
	Topic     string
	EventType string
	Status    Status
	Xmin      uint32 // the transaction that last wrote the row
}

// A Row is a whole row, ready for the relay. A repair must still set the Input's Replay.
type Row struct {
	Head
	Input relay.Input
}

// pageRows is how many heads a Scan holds at a time.
const pageRows = 5000

func (t *Table) head() string {
	seq := "0"
	if t.HasSeq() {
		seq = "coalesce(" + ref(t.Columns.Seq) + ", 0)"
	}
	c := t.Columns
	return "SELECT " + strings.Join([]string{
		t.text(c.ID), seq, t.instant(c.CreatedAt), t.text(c.Topic), t.text(c.EventType), t.text(c.Status), "e.xmin",
	}, ", ")
}

func scanHead(row pgx.CollectableRow) (Head, error) {
	var head Head
	err := row.Scan(head.targets()...)
	return head, err
}

// targets are where the columns of Table.head go.
func (h *Head) targets() []any {
	return []any{&h.ID, &h.Seq, (*utcTime)(&h.CreatedAt), &h.Topic, &h.EventType, (*string)(&h.Status), &h.Xmin}
}

// A utcTime is zero where the column is NULL or infinite.
type utcTime time.Time

// ScanTimestamptz implements pgtype.TimestamptzScanner.
func (t *utcTime) ScanTimestamptz(from pgtype.Timestamptz) error {
	*t = utcTime(from.Time.UTC())
	return nil
}

// A rowScanner reads the results of its selection into one Row after another.
type rowScanner struct {
	table   *Table
	value   *valueWriter
	row     Row
	targets []any
}

// newRowScanner takes the targets of any further columns, which follow those of the head.
func (t *Table) newRowScanner(further ...any) *rowScanner {
	s := &rowScanner{table: t, value: t.newValueWriter()}
	s.targets = slices.Concat(s.row.targets(), further, make([]any, len(s.value.members))) // Scan passes over nil
	return s
}

func (s *rowScanner) selection(further ...string) string {
	return strings.Join(append([]string{s.table.head()}, further...), ", ") + s.value.selected
}

func (s *rowScanner) scan(from pgx.CollectableRow) (Row, error) {
	if err := from.Scan(s.targets...); err != nil {
		return Row{}, err
	}
	s.row.Input = relay.Input{Format: deadletter.TableRow, Origin: s.table.Origin(&s.row.Head), Value: s.value.write(from.RawValues())}
	return s.row, nil
}

// Count counts the rows that the filter picks, and those that it would but for the baseline.
func (t *Table) Count(ctx context.Context, filter Filter) (picked, beforeBaseline int, err error) {
	if err := t.check(filter); err != nil {
		return 0, 0, err
	}
	var all int
	err = t.pool.QueryRow(ctx, "SELECT count(*) FILTER (WHERE "+t.afterBaseline()+"), count(*)"+t.from()+" WHERE "+t.conditions(filter)).Scan(&picked, &all)
	return picked, all - picked, t.failed("read", err)
}

// Scan visits the heads of the picked rows in order, a page at a time, as they were at one moment:
// now, or that of an exported snapshot if one is named. Visit may use the table.
func (t *Table) Scan(ctx context.Context, filter Filter, snapshot string, visit func([]Head) error) error {
	if err := t.check(filter); err != nil {
		return err
	}
	tx, err := t.pool.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly})
	if err != nil {
		return t.failed("read", err)
	}
	defer func() { _ = tx.Rollback(ctx) }() // it has written nothing
	declare := "DECLARE heads NO SCROLL CURSOR FOR " + t.head() + t.from() + t.where(filter) + t.order()
	if snapshot != "" {
		declare = "SET TRANSACTION SNAPSHOT '" + strings.ReplaceAll(snapshot, "'", "''") + "'; " + declare
	}
	if _, err := tx.Exec(ctx, declare); err != nil {
		return t.failed("read", err)
	}
	for {
		rows, _ := tx.Query(ctx, fmt.Sprintf("FETCH %d FROM heads", pageRows))
		heads, err := pgx.CollectRows(rows, scanHead)
		if err != nil || len(heads) == 0 {
			return t.failed("read", err)
		}
		if err := visit(heads); err != nil {
			return err
		}
	}
}

// Heads gives the heads of those rows that exist, in no order, and whatever the baseline.
func (t *Table) Heads(ctx context.Context, ids []string) ([]Head, error) {
	rows, _ := t.pool.Query(ctx, t.head()+t.from()+t.whereIDs(), t.possible(ids))
	heads, err := pgx.CollectRows(rows, scanHead)
	return heads, t.failed("read", err)
}

// Rows gives those rows that exist, in order.
func (t *Table) Rows(ctx context.Context, ids []string) ([]Row, error) {
	scanner := t.newRowScanner()
	found, _ := t.pool.Query(ctx, scanner.selection()+t.from()+t.whereIDs()+t.order(), t.possible(ids))
	now := time.Now()
	rows, err := pgx.CollectRows(found, scanner.scan)
	for i := range rows {
		rows[i].Input.FetchedAt = now
	}
	return rows, t.failed("read", err)
}

// Origin identifies a row's letter. It is the same each time the row is read, so there is one letter at most.
func (t *Table) Origin(head *Head) deadletter.Origin {
	origin := deadletter.Origin{Source: deadletter.Source{Topic: t.Name, Partition: deadletter.RowsBySeq}, Offset: head.Seq, TimeMs: head.CreatedAt.UnixMilli()}
	origin.Topic = strings.ReplaceAll(origin.Topic, "/", "_") // a slash parts the fields of a letter's key
	if !t.HasSeq() {
		hash := fnv.New64a()
		_, _ = hash.Write([]byte(head.ID)) // a hash takes every write
		// The microseconds go first, to order the rows of one millisecond.
		micros := int64(head.CreatedAt.Nanosecond() / 1000 % 1000)
		origin.Partition, origin.Offset = deadletter.RowsByTime, micros<<52|int64(hash.Sum64()>>12)
	}
	return origin
}
