package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/stdlib"

	connectconfig "github.com/outboxrouter/outbox-router/connect-config"
	"github.com/outboxrouter/outbox-router/e2e/workload"
	"github.com/outboxrouter/outbox-router/inbox"
	"github.com/outboxrouter/outbox-router/outbox"
	"github.com/outboxrouter/outbox-router/outbox/outboxtest"
)

// storedSQL made the tables that users have. Its files never change, whatever we ship later.
func storedSQL(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/stored/" + name)
	check(t, err)
	return string(text)
}

func TestTheLibrariesWorkOnStoredTables(t *testing.T) {
	t.Parallel()
	db := &appDatabase{t: t, url: lonePostgres(t, "", "fsync=off").URL("postgres")}
	db.owner = openPool(t, db.url)
	db.exec(storedSQL(t, "outbox.sql") + storedSQL(t, "inbox.sql") + "GRANT SELECT, INSERT, DELETE ON event_inbox TO outbox_writer")
	db.app = openPool(t, db.url+"&role=outbox_writer")
	db.appSQL, db.table = stdlib.OpenDBFromPool(db.app), outboxtest.New(db.owner, outbox.Config{})
	for _, test := range []func(*testing.T, *appDatabase){testOutboxWritesInTheCallersTransaction, testOutboxGivesOneEventForOneCommand, testInboxGivesOneEffect} {
		db.exec("TRUNCATE event_outbox, event_inbox")
		test(t, db)
	}
	db.exec(connectconfig.SQL + inbox.SQL) // today's may be run over them
}

func TestBothSourcesWorkOnAStoredTable(t *testing.T) {
	t.Parallel()
	f := newPipeline(t, "{source: {mode: poll}, database: {mark_published: true}}")
	ours := strings.NewReplacer("outbox_writer", f.Name+"_writer", "outbox_debezium", f.DebeziumRole(), "outbox_router", f.RouterRole(),
		"PUBLICATION outbox", "PUBLICATION "+f.Name, "'outbox'", "'"+f.Name+"'")
	f.sql("DROP TABLE event_outbox", "DROP PUBLICATION "+f.Name, ours.Replace(storedSQL(t, "outbox.sql")))
	check(t, f.Apply(t.Context()))
	router := f.startRouter()
	f.commitOrders(orders(10)...)
	f.commit(workload.BadOrder("bad", 1))
	f.awaitStatuses(map[string]int{"PUBLISHED": 10, "FAILED": 1})
	f.expectExit(0, "1  discarded", "dlq", "discard", "--all", "--yes")
	f.awaitStatuses(map[string]int{"PUBLISHED": 10, "DISCARDED": 1})
	f.stopRouter(router)

	check(t, f.Configure("source: {mode: debezium}"))
	f.setUp()
	f.startRouter()
	f.commitOrders(orders(10)...)
	f.awaitStatuses(map[string]int{"PUBLISHED": 20, "DISCARDED": 1})
	check(t, f.auditOrders().Err())
	f.expectExit(0, "20  deleted", "cleanup", "--older-than", "0s")
}
