package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sort"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"golang.org/x/sync/errgroup"

	connectconfig "github.com/outboxrouter/outbox-router/connect-config"
	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/outbox"
	"github.com/outboxrouter/outbox-router/outbox/outboxtest"
)

// write commits events as the application.
func (db *appDatabase) write(ctx context.Context, config outbox.Config, events ...outbox.Event) (receipts []outbox.Receipt, err error) {
	err = pgx.BeginFunc(ctx, db.app, func(tx pgx.Tx) (err error) {
		receipts, err = outbox.New(config).WriteManyTx(ctx, tx, events)
		return err
	})
	return receipts, err
}

func testOutboxWritesInTheCallersTransaction(t *testing.T, db *appDatabase) {
	ctx := event.WithMetadata(t.Context(), event.Metadata{CorrelationID: "c", TenantID: "acme"})
	if _, err := db.app.Exec(ctx, "SELECT payload FROM event_outbox"); err == nil {
		t.Fatal("the application has more rights than a writer")
	}
	full := outbox.Event{
		Type: "OrderPlaced", Key: "o'1", Topic: "orders", Version: 2, AggregateType: "Order", AggregateID: "a",
		Payload: map[string]any{"n": int64(1<<53 + 1), "s": "<\\u0000 \"😀\">"}, Headers: map[string]string{"note": "é"},
	}
	var receipt outbox.Receipt
	for _, commit := range []bool{false, true} {
		db.table.RequireNotWritten(t, outbox.Event{})
		tx, err := db.appSQL.BeginTx(ctx, nil)
		check(t, err)
		receipt, err = outbox.NewSQL(outbox.Config{Service: "shop"}).WriteTx(ctx, tx, full)
		check(t, err)
		check(t, map[bool]func() error{false: tx.Rollback, true: tx.Commit}[commit]())
	}
	want := outboxtest.Row{
		ID: receipt.ID, Type: "OrderPlaced", Key: "o'1", Topic: "orders", Version: 2, AggregateType: "Order", AggregateID: "a",
		Payload: []byte(`{"n": 9007199254740993, "s": "<\\u0000 \"😀\">"}`),
		Headers: map[string]string{"correlation_id": "c", "tenant_id": "acme", "source_service": "shop", "note": "é"},
	}
	if diff := cmp.Diff(want, db.table.RequireWritten(t, full)); diff != "" {
		t.Error(diff)
	}

	many := make([]outbox.Event, 10_000) // more columns than a statement may have parameters
	for i := range many {
		many[i] = outbox.Event{Type: "Counted", Key: "k", Payload: i}
	}
	receipts, err := db.write(ctx, outbox.Config{}, many...)
	check(t, err)
	rows := db.table.Find(t, outbox.Event{Type: "Counted"})
	for i, receipt := range receipts {
		if rows[i].ID != receipt.ID || string(rows[i].Payload) != strconv.Itoa(i) {
			t.Fatalf("row %d by seq is %+v", i, rows[i])
		}
	}
}

func testOutboxGivesOneEventForOneCommand(t *testing.T, db *appDatabase) {
	ctx := t.Context()
	for _, firstCommits := range []bool{true, false} {
		command := outbox.Event{Type: "OrderPlaced", Key: "k", IdempotencyKey: fmt.Sprint(firstCommits)}
		tx, err := db.appSQL.BeginTx(ctx, nil)
		check(t, err)
		first, err := outbox.NewSQL(outbox.Config{}).WriteTx(ctx, tx, command)
		check(t, err)
		var rival errgroup.Group
		var second []outbox.Receipt
		rival.Go(func() (err error) {
			second, err = db.write(ctx, outbox.Config{}, outbox.Event{Type: "Other", Key: "k"}, command)
			return err
		})
		db.awaitBlocked()
		check(t, errors.Join(map[bool]func() error{false: tx.Rollback, true: tx.Commit}[firstCommits](), rival.Wait()))
		row := db.table.RequireWritten(t, command)
		if second[0].Repeated || second[1] != (outbox.Receipt{ID: row.ID, Repeated: firstCommits}) || (first.ID == row.ID) != firstCommits {
			t.Errorf("the receipts are %v and %v, and the row is %s", first, second, row.ID)
		}
	}

	tx, err := db.appSQL.BeginTx(ctx, nil)
	check(t, err)
	receipts, err := outbox.NewSQL(outbox.Config{}).WriteManyTx(ctx, tx, []outbox.Event{
		{Type: "OrderPlaced", Key: "k", IdempotencyKey: "true"},
		{Type: "OrderPaid", Key: "k", IdempotencyKey: "true"},
		{Type: "OrderPlaced", Key: "k", IdempotencyKey: "true", Headers: map[string]string{"tenant_id": "other"}},
	})
	check(t, errors.Join(err, tx.Commit()))
	if !receipts[0].Repeated || receipts[1].Repeated || receipts[2].Repeated {
		t.Errorf("only the first has an earlier event's tenant, type and key: %v", receipts)
	}
}

func testOutboxMeasuresAsTheTableDoes(t *testing.T, db *appDatabase) {
	ctx := t.Context()
	tx, err := db.owner.Begin(ctx)
	check(t, err)
	defer tx.Rollback(ctx) //nolint:errcheck // nothing is to stay
	awkward := strings.Repeat(`{"a\n": [1, -2.50, true, null, {}, [], "\"\\\u0001é😀<\u2028/"]},`, 2000)
	write := func(padding int) error {
		_, err := outbox.New(outbox.Config{}).WriteTx(ctx, tx, outbox.Event{
			Type: "T", Key: "k\"\t😀", Headers: map[string]string{"h": `"`}, Payload: []byte(`[` + awkward + `"` + strings.Repeat("x", padding) + `"]`),
		})
		if err != nil && !errors.Is(err, event.ErrInvalid) {
			t.Fatal("the table refuses what the library takes:", err)
		}
		return err
	}
	const least = 750_000
	refused := least + sort.Search(outbox.MaxEventBytes-least, func(n int) bool { return write(least+n) != nil })
	if refused == least {
		t.Fatal("even the smallest is refused")
	}
	const largest = " WHERE seq = (SELECT max(seq) FROM event_outbox)"
	_, err = tx.Exec(ctx, "UPDATE event_outbox SET status = 'PUBLISHED'"+largest)
	check(t, err)
	if _, err := tx.Exec(ctx, "UPDATE event_outbox SET event_type = 'TT'"+largest); err == nil {
		t.Error("the table takes a byte more than the library")
	}
}

func testOutboxOnABareTable(t *testing.T, db *appDatabase) {
	bare, err := os.ReadFile("testdata/bare_outbox.sql")
	check(t, err)
	db.exec(`BEGIN; CREATE SCHEMA "Shop"; SET LOCAL search_path = "Shop";` + string(bare) + `GRANT USAGE ON SCHEMA "Shop" TO outbox_writer; COMMIT`)
	ctx, config := t.Context(), outbox.Config{Table: "Shop.event_outbox"}
	refused := func(advice string, config outbox.Config, key string) {
		t.Helper()
		if _, err := db.write(ctx, config, outbox.Event{Type: "T", Key: "k", IdempotencyKey: key}); err == nil || !strings.Contains(err.Error(), advice) {
			t.Errorf("got %v, want %s", err, advice)
		}
	}
	refused("Config.Table", outbox.Config{Table: "absent"}, "")
	refused("writer role", config, "")
	db.exec(`GRANT INSERT ON "Shop".event_outbox TO outbox_writer`)
	refused("idempotency_key TEXT UNIQUE", config, "1")

	_, err = db.write(ctx, config, outbox.Event{Type: "First", Key: "k"}, outbox.Event{Type: "Second", Key: "k", Payload: []byte("null")})
	check(t, err)
	db.expect("First {} PENDING,Second null PENDING", `SELECT string_agg(concat_ws(' ', event_type, payload, status), ',' ORDER BY created_at, id) FROM "Shop".event_outbox`)
	outboxtest.New(db.owner, config).RequireWritten(t, outbox.Event{Type: "Second"})
}

// failures stands in for a test that is meant to fail.
type failures struct {
	*testing.T
	messages []string
}

func (f *failures) Fatalf(format string, args ...any) {
	f.messages = append(f.messages, fmt.Sprintf(format, args...))
}

func testOutboxAssertionsCanFail(t *testing.T, db *appDatabase) {
	_, err := db.write(t.Context(), outbox.Config{}, outbox.Event{Type: "Placed", Key: "1", Payload: map[string]int{"a": 1, "b": 2}}, outbox.Event{Type: "Placed", Key: "2"})
	check(t, err)
	owner := stdlib.OpenDBFromPool(db.owner)
	defer owner.Close()
	table, failed := outboxtest.NewSQL(owner, outbox.Config{}), &failures{T: t}
	table.RequireWritten(t, outbox.Event{Payload: map[string]int{"a": 1}})
	table.RequireWritten(failed, outbox.Event{Payload: map[string]int{"a": 2}})
	table.RequireWritten(failed, outbox.Event{Type: "Placed"})
	table.RequireWritten(failed, outbox.Event{Key: "1", Headers: map[string]string{"actor": "ann"}})
	table.RequireNotWritten(failed, outbox.Event{Key: "2"})
	if len(failed.messages) != 4 || !strings.Contains(failed.messages[0], `Placed key "1" payload {"a": 1, "b": 2}`) {
		t.Errorf("want four failures that show the table, got %q", failed.messages)
	}
}

func testOutboxWritesInTheDatabasesEncoding(t *testing.T, db *appDatabase) {
	db.exec("CREATE DATABASE latin1 ENCODING 'LATIN1' TEMPLATE template0")
	url := strings.Replace(db.url, "/outbox_encoding", "/latin1", 1)
	latin1 := &appDatabase{t: t, owner: openPool(t, url)}
	latin1.exec(connectconfig.SQL)
	for _, mode := range []string{"cache_statement", "exec", "simple_protocol&client_encoding=UTF8"} {
		latin1.app = openPool(t, url+"&default_query_exec_mode="+mode)
		e := outbox.Event{Type: "T", Key: "ü", IdempotencyKey: "é"}
		_, err := latin1.write(t.Context(), outbox.Config{}, e)
		check(t, err)
		outboxtest.New(latin1.app, outbox.Config{}).RequireWritten(t, outbox.Event{Key: "ü"})
	}
	latin1.expect("252", "SELECT ascii(partition_key) FROM event_outbox")
}
