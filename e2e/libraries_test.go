package e2e

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	connectconfig "github.com/outboxrouter/outbox-router/connect-config"
	"github.com/outboxrouter/outbox-router/e2e/await"
	"github.com/outboxrouter/outbox-router/e2e/proc"
	"github.com/outboxrouter/outbox-router/inbox"
	"github.com/outboxrouter/outbox-router/outbox"
	"github.com/outboxrouter/outbox-router/outbox/outboxtest"
)

// appDatabase has the shipped outbox and inbox.
type appDatabase struct {
	t      *testing.T
	url    string
	owner  *pgxpool.Pool
	app    *pgxpool.Pool // with no more rights than the manual names
	appSQL *sql.DB       // likewise
	table  *outboxtest.Table
}

func TestLibraries(t *testing.T) {
	inOwnDatabases(t, map[string]func(*testing.T, *appDatabase){
		"outbox_writes":     testOutboxWritesInTheCallersTransaction,
		"outbox_repeats":    testOutboxGivesOneEventForOneCommand,
		"outbox_size":       testOutboxMeasuresAsTheTableDoes,
		"outbox_bare_table": testOutboxOnABareTable,
		"outbox_assertions": testOutboxAssertionsCanFail,
		"outbox_encoding":   testOutboxWritesInTheDatabasesEncoding,
		"inbox_once":        testInboxGivesOneEffect,
		"inbox_prune":       testInboxPrunesOnlyItsOwnOldRecords,
		"plain_sql":         testTheManualsSQL,
		"examples":          testTheExampleFunctions,
	})
}

// inOwnDatabases runs each test in a database of its name, on one server without Kafka.
func inOwnDatabases(t *testing.T, tests map[string]func(*testing.T, *appDatabase)) {
	t.Helper()
	t.Parallel()
	server := lonePostgres(t, "", "fsync=off")
	admin := &appDatabase{t: t, owner: openPool(t, server.URL("postgres"))}
	for name, test := range tests {
		admin.exec("CREATE DATABASE " + name)
		t.Run(name, func(t *testing.T) {
			db := &appDatabase{t: t, url: server.URL(name)}
			db.owner, db.app = openPool(t, db.url), openPool(t, db.url+"&role=outbox_writer")
			db.appSQL, db.table = stdlib.OpenDBFromPool(db.app), outboxtest.New(db.owner, outbox.Config{})
			db.exec(connectconfig.SQL + inbox.SQL + "GRANT SELECT, INSERT, DELETE ON event_inbox TO outbox_writer")
			test(t, db)
		})
	}
}

func openPool(t *testing.T, url string) *pgxpool.Pool {
	t.Helper()
	pool, err := pgxpool.New(t.Context(), url+"&pool_max_conns=8")
	check(t, err)
	t.Cleanup(pool.Close)
	return pool
}

func (db *appDatabase) exec(statement string) {
	db.t.Helper()
	_, err := db.owner.Exec(db.t.Context(), statement)
	check(db.t, err)
}

func (db *appDatabase) expect(want, query string) {
	db.t.Helper()
	check(db.t, queryGives(db.t.Context(), db.owner, want, query))
}

// queryGives compares the one value that a query gives with want, as text.
func queryGives(ctx context.Context, db *pgxpool.Pool, want, query string) error {
	var got string
	if err := db.QueryRow(ctx, "SELECT coalesce(("+query+")::text, 'NULL')").Scan(&got); err != nil {
		return err
	}
	if got != want {
		return fmt.Errorf("%s gives %s, want %s", query, got, want)
	}
	return nil
}

// awaitBlocked waits until a session waits for another's transaction.
func (db *appDatabase) awaitBlocked() {
	db.t.Helper()
	check(db.t, await.Until(db.t.Context(), "a session to wait", func() error {
		return queryGives(db.t.Context(), db.owner, "1", "SELECT count(*) FROM pg_locks WHERE locktype = 'transactionid' AND NOT granted")
	}))
}

func testTheManualsSQL(t *testing.T, db *appDatabase) {
	manual, err := os.ReadFile("../docs/libraries.md")
	check(t, err)
	blocks := regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllStringSubmatch(string(manual), -1)
	if len(blocks) != 4 {
		t.Fatalf("the manual has %d blocks of SQL, and this test runs 4", len(blocks))
	}
	write, find, record, prune := blocks[0][1], blocks[1][1], blocks[2][1], blocks[3][1]
	ctx := t.Context()

	var id, found string
	args := []any{"Order", "o-1", "OrderPlaced", "o-1", `{"cents": 5}`, `{"correlation_id": "c"}`, "acme/OrderPlaced/1"}
	check(t, db.app.QueryRow(ctx, write, args...).Scan(&id))
	if err := db.app.QueryRow(ctx, write, args...).Scan(&found); !errors.Is(err, pgx.ErrNoRows) {
		t.Fatal("the repeat gave", err)
	}
	check(t, db.app.QueryRow(ctx, find, args[6]).Scan(&found))
	row := db.table.RequireWritten(t, outbox.Event{Type: "OrderPlaced", Key: "o-1", Payload: map[string]int{"cents": 5}, Headers: map[string]string{"correlation_id": "c"}})
	if row.ID != id || found != id {
		t.Errorf("wrote %s and found %s, and the table has %s", id, found, row.ID)
	}

	affects := func(want int64, statement string, args ...any) {
		t.Helper()
		if tag, err := db.app.Exec(ctx, statement, args...); err != nil || tag.RowsAffected() != want {
			t.Fatalf("%s gave %s, %v; want %d rows", statement, tag, err, want)
		}
	}
	affects(1, record, "billing", id)
	affects(0, record, "billing", id)
	affects(0, prune, "billing")
	db.exec("UPDATE event_inbox SET handled_at = now() - interval '31 days'")
	affects(1, prune, "billing")
}

func testTheExampleFunctions(t *testing.T, db *appDatabase) {
	cmd := exec.CommandContext(t.Context(), "go", append(goCommand("test"), "-count=1", "-v", "-run=^Example", "./outbox", "./inbox")...)
	cmd.Env = append(os.Environ(), "OUTBOX_EXAMPLE_DATABASE="+db.url)
	output, err := proc.Output(cmd)
	check(t, err)
	for _, name := range []string{"ExampleNew ", "ExampleNewSQL ", "ExampleInbox_Once "} {
		if !strings.Contains(output, "--- PASS: "+name) {
			t.Errorf("%sdid not run:\n%s", name, output)
		}
	}
}

// goCommand starts the arguments of go for the root module, with the race detector if this program has it.
func goCommand(verb string) []string {
	args := []string{verb, "-C", ".."}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	return args
}
