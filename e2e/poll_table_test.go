package e2e

import (
	"testing"

	connectconfig "github.com/outboxrouter/outbox-router/connect-config"
	"github.com/outboxrouter/outbox-router/e2e/workload"
	"github.com/outboxrouter/outbox-router/internal/table"
)

func TestPollingOtherTables(t *testing.T) {
	t.Parallel()
	server := lonePostgres(t, "", "fsync=off")
	admin := &appDatabase{t: t, owner: openPool(t, server.URL("postgres"))}
	for name, test := range map[string]func(*testing.T, *appDatabase){
		"large_rows": testAPollStopsAtItsSizeWhenRowsGrow,
	} {
		admin.exec("CREATE DATABASE " + name)
		t.Run(name, func(t *testing.T) {
			db := &appDatabase{t: t, owner: openPool(t, server.URL(name))}
			db.exec(connectconfig.SQL)
			test(t, db)
		})
	}
}

func (db *appDatabase) openTable() *table.Table {
	db.t.Helper()
	opened, err := table.Open(db.t.Context(), table.Options{
		Database: db.owner.Config().ConnConfig, Name: "public.event_outbox",
		Columns: table.Columns{ID: "id", Seq: "seq", Payload: "payload", Status: "status", PublishedAt: "published_at", LastError: "last_error"},
	})
	check(db.t, err)
	db.t.Cleanup(opened.Close)
	return opened
}

// insertTexts adds a row for each n that the FROM clause gives, with a payload of so many letters.
func (db *appDatabase) insertTexts(letters, from string) {
	db.t.Helper()
	db.exec(`INSERT INTO event_outbox (aggregate_type, aggregate_id, event_type, partition_key, payload)
		SELECT '', '', '', '', to_jsonb(repeat('x', ` + letters + `)) FROM ` + from + ` AS n`)
}

func testAPollStopsAtItsSizeWhenRowsGrow(t *testing.T, db *appDatabase) {
	db.insertTexts("CASE WHEN n > 40 THEN 100000 ELSE 1 END", "generate_series(1, 100)")
	due, err := db.openTable().Poll(t.Context(), "partition_key", table.Skipping{}, 4096, 250_000)
	if check(t, err); len(due) != 43 || due[42].Seq != 43 {
		t.Errorf("got %d rows, want the first 43", len(due))
	}
}

func TestPollingLeavesARowAloneWhoseSeqAnOldLetterNames(t *testing.T) {
	f := startPolling(t, "")
	ctx := t.Context()
	bad := func() workload.Row { return workload.NewRow(workload.OrdersTopic, "a", "[]") }
	old, open, discarded := bad(), bad(), bad()
	f.commit(old)
	router := f.startRouter()
	f.awaitRows(1, "status = 'FAILED'")
	_, err := f.Run(ctx, "dlq", "discard", "--id", old.ID, "--yes")
	check(t, err)
	f.awaitRows(1, "status = 'DISCARDED'")

	f.runSQL("TRUNCATE event_outbox RESTART IDENTITY")
	f.commit(open, discarded)
	f.awaitRows(2, "status = 'FAILED'")
	f.stopRouter(router)
	_, err = f.Run(ctx, "dlq", "discard", "--id", discarded.ID, "--yes")
	check(t, err)
	f.startRouter() // reads the key's letters again, the last discard last
	f.awaitRows(1, "seq = 2 AND status = 'DISCARDED'")
	check(t, queryGives(ctx, f.DB, "FAILED", "SELECT status FROM event_outbox WHERE seq = 1"))
}
