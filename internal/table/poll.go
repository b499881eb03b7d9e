package table

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	attemptCount  = "attempt_count"
	nextAttemptAt = "next_attempt_at"

	// An outbox's statistics are always out of date: a backlog comes and goes between two analyses.
	// The planner would then sort all pending rows, or read the whole table, for each batch.
	byIndexOnly = `SELECT set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
		set_config('enable_sort', 'off', true), set_config('jit', 'off', true)`
)

// CheckPolling says why the table cannot be polled, if it cannot.
func (t *Table) CheckPolling(ctx context.Context) error {
	if !t.HasSeq() {
		return fmt.Errorf("polling needs an order, and table %s has no whole-number seq column. %s", t.Name, t.step(AddSeq(t.quoted, t.Columns.Seq)))
	}
	var numbering Numbering
	schema, name, _ := strings.Cut(t.Name, ".")
	if err := t.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) (err error) {
		numbering, err = ReadNumbering(ctx, conn.Conn(), schema, name, t.Columns.Seq)
		return err
	}); err != nil {
		return t.failed("read", err)
	}
	// Rows are marked by their seq: one that shared it would be marked unsent, and one with none never.
	if !numbering.Distinct {
		return fmt.Errorf("polling needs a number of its own for each row, and column %s of table %s may repeat or be NULL; "+
			"add a column `%s`, and name it in source.columns.seq", t.Columns.Seq, t.Name, SeqDefinition)
	}
	if numbering.Cached != "" {
		return fmt.Errorf("sessions draw the numbers of column %s of table %s ahead, so polling would send a key's events out of order; run `%s`",
			t.Columns.Seq, t.Name, numbering.Uncache())
	}
	return t.checkStatus(true)
}

// A Due is a pending row.
type Due struct {
	Row
	Key      string
	Attempts int
	Wait     time.Duration // until its next_attempt_at, by the database's clock
}

// Skipping names the pending rows that a poll passes over.
type Skipping struct {
	Seqs []int64
	Keys []string
}

// Poll gives the first visible pending rows, by seq, up to a count and about a size. It keeps no
// cursor, so a row whose transaction commits late is found like any other.
func (t *Table) Poll(ctx context.Context, keyColumn string, skip Skipping, mostRows, mostBytes int) (due []Due, err error) {
	attempts, wait := "0", "0"
	if t.has(attemptCount) {
		attempts = "coalesce(" + ref(attemptCount) + ", 0)"
	}
	if t.has(nextAttemptAt) {
		wait = fmt.Sprintf("CASE WHEN %s > now() THEN (1e6 * extract(epoch FROM least(%[1]s, now() + interval '1 day') - now()))::bigint ELSE 0 END",
			t.instant(nextAttemptAt))
	}
	var next Due
	var waitMicros int64
	key, scanner := t.text(keyColumn), t.newRowScanner(&next.Key, &next.Attempts, &waitMicros)
	query := fmt.Sprintf("%s%s%s AND %s NOT IN (SELECT unnest($1::bigint[])) AND %s NOT IN (SELECT unnest($2::text[]))%s",
		scanner.selection(key, attempts, wait), t.from(), t.where(Filter{Pending: true}), ref(t.Columns.Seq), key, t.order())

	// The first page is small, and each later one should fit what is left. One that does not is cut short.
	const firstPage = 32
	err = pgx.BeginTxFunc(ctx, t.pool, pgx.TxOptions{BeginQuery: "BEGIN; " + byIndexOnly}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "DECLARE due NO SCROLL CURSOR FOR "+query, skip.Seqs, skip.Keys); err != nil {
			return err
		}
		for size, page := 0, min(firstPage, mostRows); page > 0; page = min(mostRows-len(due), 8*len(due), (mostBytes-size)/(size/len(due)+1)) {
			rows, _ := tx.Query(ctx, fmt.Sprintf("FETCH %d FROM due", page))
			before := len(due)
			for due = slices.Grow(due, page); size < mostBytes && rows.Next(); {
				var err error
				if next.Row, err = scanner.scan(rows); err != nil {
					rows.Close()
					return err
				}
				next.Wait = time.Duration(waitMicros) * time.Microsecond
				due, size = append(due, next), size+len(next.Input.Value)
			}
			if rows.Close(); rows.Err() != nil || len(due)-before < page {
				return rows.Err()
			}
		}
		return nil
	})
	return due, t.failed("poll", err)
}

// AnyPending reports whether a poll could find anything. It is one cheap statement, for an idle relay.
func (t *Table) AnyPending(ctx context.Context) (found bool, err error) {
	var batch pgx.Batch
	batch.Queue(byIndexOnly)
	batch.Queue("SELECT EXISTS (SELECT" + t.from() + t.where(Filter{Pending: true}) + ")").QueryRow(func(row pgx.Row) error { return row.Scan(&found) })
	return found, t.failed("poll", t.pool.SendBatch(ctx, &batch).Close())
}

// HeadsBySeq gives the heads of those rows that exist.
func (t *Table) HeadsBySeq(ctx context.Context, seqs []int64) ([]Head, error) {
	rows, _ := t.pool.Query(ctx, t.head()+t.from()+" WHERE "+ref(t.Columns.Seq)+" = ANY ($1::bigint[])", seqs)
	heads, err := pgx.CollectRows(rows, scanHead)
	return heads, t.failed("read", err)
}

// A Mark is the result of one attempt on a row.
type Mark struct {
	Seq      int64
	Status   Status
	Error    string
	Retry    time.Duration // from now, for a row that stays pending
	Attempts int           // the count so far, if it is known; otherwise this one is added
}

// Mark records one attempt on each row that still has the given status, all or none.
func (t *Table) Mark(ctx context.Context, was Status, marks []Mark) error {
	n := len(marks)
	if n == 0 {
		return nil
	}
	seqs, statuses, reasons, retries := make([]int64, n), make([]string, n), make([]pgtype.Text, n), make([]int64, n)
	attempts := make([]int64, n)
	for i, mark := range marks {
		attempts[i] = int64(mark.Attempts)
		seqs[i], statuses[i], retries[i] = mark.Seq, string(mark.Status), mark.Retry.Milliseconds()
		reasons[i] = pgtype.Text{String: t.storable(mark.Error), Valid: mark.Error != ""}
	}
	c := t.Columns
	set := quote(c.Status) + " = m.status::" + t.typeOf(c.Status) +
		t.alsoSet(c.PublishedAt, "CASE WHEN m.status = 'PUBLISHED' THEN now() END") +
		t.alsoSet(nextAttemptAt, "CASE WHEN m.status = 'PENDING' THEN now() + m.retry * interval '1 ms' END") +
		t.alsoSet(attemptCount, "greatest(m.attempts, coalesce("+ref(attemptCount)+", 0) + (m.attempts = 0 AND m.status <> 'DISCARDED')::int)") +
		t.alsoSet(c.LastError, "CASE WHEN m.status = 'DISCARDED' THEN "+ref(c.LastError)+" ELSE m.error END")

	// Where seq has an index, the || keeps the planner off any of pending rows, which it may believe empty.
	status := ref(c.Status)
	if t.column(c.Seq).Indexed {
		status += "::text || ''"
	}
	_, err := t.writeListed(ctx, fmt.Sprintf(`UPDATE %s AS e SET %s
		FROM unnest($1::bigint[], $2::text[], $3::text[], $4::bigint[], $5::bigint[]) AS m (seq, status, error, retry, attempts)
		WHERE %s = ANY ($1::bigint[]) AND %[3]s = m.seq AND %s = '%s'`,
		t.quoted, set, ref(c.Seq), status, was), seqs, statuses, reasons, retries, attempts)
	return t.failed("mark", err)
}

// storable escapes what another encoding may lack, since one such character would fail the whole statement.
func (t *Table) storable(text string) string {
	text = strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", ""), "")
	if t.utf8 {
		return text
	}
	var ascii strings.Builder
	for _, r := range text {
		if r <= unicode.MaxASCII {
			ascii.WriteRune(r)
		} else {
			fmt.Fprintf(&ascii, "<%U>", r)
		}
	}
	return ascii.String()
}
