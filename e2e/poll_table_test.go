package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	connectconfig "github.com/outboxrouter/outbox-router/connect-config"
	"github.com/outboxrouter/outbox-router/e2e/await"
	"github.com/outboxrouter/outbox-router/e2e/workload"
	"github.com/outboxrouter/outbox-router/internal/config"
	"github.com/outboxrouter/outbox-router/internal/table"
	"github.com/outboxrouter/outbox-router/router/debezium"
)

func TestPollingOtherTables(t *testing.T) {
	inOwnDatabases(t, map[string]func(*testing.T, *appDatabase){
		"any_column":     testARowReadsAsPostgreSQLWritesItInJSON,
		"failures":       testAFailureNamesTheNextStep,
		"large_rows":     testAPollStopsAtItsSizeWhenRowsGrow,
		"largest_row":    testTheLargestRowCanBeMarked,
		"encodings":      testTextArrivesAsUTF8OrAsItIsStored,
		"added_status":   testAnAddedStatusLeavesTheOldRowsAlone,
		"adopted":        testAnAdoptedTableGetsTheSizeCheck,
		"narrow_columns": testMarksFitNarrowColumns,
		"repeating_seq":  testASeqThatMayRepeatIsRefused,
		"size_check":     testMarkingLeavesTheSizeCheckOn,
		"stale_counts":   testWritesReadOnlyTheirRowsWhateverTheStatistics(""),
		"unindexed_seq":  testWritesReadOnlyTheirRowsWhateverTheStatistics(", DROP CONSTRAINT event_outbox_seq_key"),
	})
}

func (db *appDatabase) openTable() *table.Table {
	db.t.Helper()
	database, err := config.ParseDatabaseURL(config.Secret(db.url))
	check(db.t, err)
	opened, err := table.Open(db.t.Context(), table.Options{
		Database: database, Name: "public.event_outbox",
		Columns: table.ColumnsOf(debezium.EventOutbox().Columns),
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

func testTheLargestRowCanBeMarked(t *testing.T, db *appDatabase) {
	db.exec(`DO $$ BEGIN FOR n IN 999975..1000000 LOOP
		BEGIN
			INSERT INTO event_outbox (aggregate_type, aggregate_id, event_type, partition_key, payload) VALUES ('', '', '', '', to_jsonb(repeat('x', n)));
		EXCEPTION WHEN check_violation THEN RETURN;
		END;
	END LOOP; RAISE 'no row was too large'; END $$`)
	var largest int64
	check(t, db.owner.QueryRow(t.Context(), "SELECT max(seq) FROM event_outbox").Scan(&largest))
	check(t, db.openTable().Mark(t.Context(), table.Pending, []table.Mark{{Seq: largest, Status: table.Published}}))
	db.expect("1", "SELECT count(*) FROM event_outbox WHERE "+published)
	db.exec("UPDATE event_outbox SET status = 'DISCARDED'") // by hand, with the size check
}

func testMarkingLeavesTheSizeCheckOn(t *testing.T, db *appDatabase) {
	ctx, opened := t.Context(), db.openTable()
	db.insertTexts("1", "generate_series(1, 1)")
	check(t, opened.Mark(ctx, table.Pending, []table.Mark{{Seq: 1, Status: table.Published}}))
	// The pool has one connection so far. Behind a pooler, an application could get it next.
	_, err := opened.Pool().Exec(ctx, "UPDATE event_outbox SET payload = to_jsonb(repeat('x', 1000000))")
	if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.ConstraintName != "event_fits_in_1_mb" {
		t.Error("a row over the limit gives", err)
	}
}

func testARowReadsAsPostgreSQLWritesItInJSON(t *testing.T, db *appDatabase) {
	db.exec(`CREATE TYPE mood AS ENUM ('a "b"');
		ALTER TABLE event_outbox DROP created_at, DROP published_at, DROP last_error, ALTER headers DROP DEFAULT, ALTER headers TYPE text, ALTER payload TYPE text,
			ADD "odd ""name" varchar(9) DEFAULT '', ADD padded char(3) DEFAULT 'x', ADD flag bool DEFAULT true, ADD amount numeric DEFAULT 'NaN',
			ADD mood mood DEFAULT 'a "b"', ADD list int[] DEFAULT '{1,NULL}', ADD day date DEFAULT '2027-01-02', ADD nothing bool;
		INSERT INTO event_outbox (aggregate_type, aggregate_id, event_type, partition_key, payload, headers)
		SELECT '', '"', '\', 'Zürich 🌍', string_agg(chr(n), ''), '{"a": "\n"}' FROM generate_series(1, 300) n`)
	due, err := db.openTable().Poll(t.Context(), "partition_key", table.Skipping{}, 1, 1<<20)
	check(t, err)
	var want string
	check(t, db.owner.QueryRow(t.Context(), "SELECT row_to_json(r) FROM (SELECT *, false AS "+debezium.BinaryMember+" FROM event_outbox) r").Scan(&want))
	if got := string(due[0].Input.Value); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func testTextArrivesAsUTF8OrAsItIsStored(t *testing.T, db *appDatabase) {
	for n, c := range []struct{ encoding, parameter, stored, want string }{
		{"LATIN1", "", `Z\374rich`, "Zürich"},
		{"WIN1251", "", `\337`, "Я"},
		{"LATIN1", "&client_encoding=LATIN1", `Z\303\274rich`, "Zürich"},
		{"SQL_ASCII", "", `Z\303\274rich \374`, "Zürich \xfc"},
		{"SQL_ASCII", "&client_encoding=UTF8", `\374`, "\xfc"},
	} {
		name := fmt.Sprint("encoding", n)
		db.exec("CREATE DATABASE " + name + " ENCODING '" + c.encoding + "' TEMPLATE template0")
		url := strings.Replace(db.url, "/encodings", "/"+name, 1)
		other := &appDatabase{t: t, owner: openPool(t, url), url: url + c.parameter}
		other.exec(connectconfig.SQL + `INSERT INTO event_outbox (aggregate_type, aggregate_id, event_type, partition_key, payload)
			VALUES ('', '', '', E'` + c.stored + `', '{}')`)
		opened := other.openTable()
		due, err := opened.Poll(t.Context(), "partition_key", table.Skipping{}, 1, 1<<20)
		if check(t, err); !strings.Contains(string(due[0].Input.Value), `"partition_key":"`+c.want+`"`) {
			t.Errorf("%+v gives %q", c, due[0].Input.Value)
		}
		if again, err := opened.Poll(t.Context(), "partition_key", table.Skipping{Keys: []string{due[0].Key}}, 1, 1<<20); err != nil || len(again) > 0 {
			t.Errorf("%+v: its key is not passed over: %v", c, err)
		}
		check(t, opened.Mark(t.Context(), table.Pending, []table.Mark{{Seq: 1, Status: table.Failed, Error: "no 東"}}))
		other.expect("no <U+6771>", "SELECT last_error FROM event_outbox")
	}
}

func testAnAddedStatusLeavesTheOldRowsAlone(t *testing.T, db *appDatabase) {
	db.insertTexts("1", "generate_series(1, 1)")
	db.exec("ALTER TABLE event_outbox DROP status, DROP seq")
	for range 2 {
		db.exec(strings.Split(db.openTable().CheckPolling(t.Context()).Error(), "`")[1])
	}
	check(t, db.openTable().CheckPolling(t.Context()))
	db.insertTexts("1", "generate_series(1, 1)")
	db.expect("PUBLISHED PENDING", "SELECT string_agg(status, ' ' ORDER BY seq) FROM event_outbox")
}

func testAnAdoptedTableGetsTheSizeCheck(t *testing.T, db *appDatabase) {
	db.exec(`CREATE TABLE "Own" (key text, body bytea, note jsonb); INSERT INTO "Own" (body) VALUES (repeat('x', 2000000)::bytea)`)
	script := connectconfig.Pipeline{RolePrefix: "outbox", Schema: "public", Table: "Own", Publication: "own", Columns: connectconfig.Columns{Key: "key"}}.
		SQLForExistingTable(map[string]string{"key": "text", "body": "bytea", "note": "jsonb"})
	db.exec(script + script)
	for values, fits := range map[string]bool{
		"NULL, repeat('x', 749000)::bytea, NULL": true, "NULL, repeat('x', 751000)::bytea, NULL": false,
		"repeat('x', 501000), NULL, NULL": false, "'', '', to_jsonb(repeat('🌍', 84000))": false,
	} {
		if _, err := db.owner.Exec(t.Context(), `INSERT INTO "Own" VALUES (`+values+")"); fits && err != nil || !fits && !strings.Contains(fmt.Sprint(err), "event_fits_in_1_mb") {
			t.Errorf("%s: %v", values, err)
		}
	}
}

// The statistics are taken while the backlog's transaction is open, so they show an empty table.
func testWritesReadOnlyTheirRowsWhateverTheStatistics(change string) func(*testing.T, *appDatabase) {
	return func(t *testing.T, db *appDatabase) {
		ctx := t.Context()
		db.exec("ALTER TABLE event_outbox SET (autovacuum_enabled = off)" + change)
		check(t, pgx.BeginFunc(ctx, db.owner, func(tx pgx.Tx) error {
			_, err := tx.Exec(ctx, `INSERT INTO event_outbox (aggregate_type, aggregate_id, event_type, partition_key, payload)
				SELECT '', '', '', '', '{}' FROM generate_series(1, 5000)`)
			db.exec("ANALYZE event_outbox")
			return err
		}))
		opened := db.openTable()
		due, err := opened.Poll(ctx, "partition_key", table.Skipping{}, 100, 1<<20)
		check(t, err)
		marks, stamps, heads := make([]table.Mark, len(due)), make([]table.Stamp, len(due)), make([]table.Head, len(due))
		for i, row := range due {
			marks[i], stamps[i], heads[i] = table.Mark{Seq: row.Seq, Status: table.Failed}, table.Stamp{ID: row.ID, Status: table.Published}, row.Head
		}
		check(t, errors.Join(opened.Mark(ctx, table.Pending, marks), opened.Stamp(ctx, stamps)))
		_, err = opened.Delete(ctx, heads)
		check(t, err)
		opened.Close() // a connection reports its work when it ends
		const counts = " FROM pg_stat_user_tables WHERE relname = 'event_outbox'"
		check(t, await.Until(ctx, "the work to be counted", func() error {
			return queryGives(ctx, db.owner, "200 100", "SELECT n_tup_upd || ' ' || n_tup_del"+counts)
		}))
		db.expect("true", "SELECT seq_tup_read + idx_tup_fetch < 1000"+counts)
	}
}

func testMarksFitNarrowColumns(t *testing.T, db *appDatabase) {
	db.exec(`ALTER TABLE event_outbox ALTER status TYPE char(10),
		ALTER last_error TYPE varchar(4), ALTER last_error SET DEFAULT '', ALTER last_error SET NOT NULL,
		ALTER published_at TYPE timestamp, ALTER next_attempt_at SET DEFAULT now(), ALTER next_attempt_at SET NOT NULL`)
	db.insertTexts("1", "generate_series(1, 4)")
	ctx, opened := t.Context(), db.openTable()
	check(t, opened.Mark(ctx, table.Pending, []table.Mark{
		{Seq: 1, Status: table.Published}, {Seq: 2, Status: table.Failed, Error: "no_route"}, {Seq: 3, Status: table.Pending, Error: "down again"},
	}))
	due, err := opened.Poll(ctx, "partition_key", table.Skipping{}, 10, 1<<20)
	if check(t, err); len(due) != 2 {
		t.Fatalf("%d rows are pending, want 2", len(due))
	}
	check(t, opened.Stamp(ctx, []table.Stamp{{ID: due[1].ID, Status: table.Failed, Error: "held: by another"}}))
	db.expect("PUBLISHED::t FAILED:no_r:f PENDING:down:f FAILED:held:f",
		"SELECT string_agg(concat_ws(':', status::text, last_error, published_at IS NOT NULL), ' ' ORDER BY seq) FROM event_outbox")
}

func testAFailureNamesTheNextStep(t *testing.T, db *appDatabase) {
	db.insertTexts("1", "generate_series(1, 1)")
	ctx, opened := t.Context(), db.openTable()
	db.exec("ALTER TABLE event_outbox DROP event_version, ADD CHECK (status <> 'FAILED')")
	_, altered := opened.Poll(ctx, "partition_key", table.Skipping{}, 1, 1<<20)
	refused := opened.Mark(ctx, table.Pending, []table.Mark{{Seq: 1, Status: table.Failed}})
	options := opened.Options
	options.Database = db.app.Config().ConnConfig
	unentitled, err := table.Open(ctx, options)
	check(t, err)
	defer unentitled.Close()
	_, forbidden := unentitled.AnyPending(ctx)
	options.Database.User, options.Database.Password = "outbox_router", "wrong"
	_, unknown := table.Open(ctx, options)
	for want, err := range map[string]error{"role outbox_router in PGPASSWORD": unknown, "start the router": altered, "must take PENDING": refused, "doctor": forbidden} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

func testASeqThatMayRepeatIsRefused(t *testing.T, db *appDatabase) {
	for definition, usable := range map[string]bool{
		"bigint GENERATED ALWAYS AS IDENTITY": true, "bigserial": true, "int NOT NULL UNIQUE": true,
		"bigint GENERATED ALWAYS AS IDENTITY (CACHE 20)": false,
		"int UNIQUE": false, "int NOT NULL, ADD UNIQUE (seq, aggregate_id)": false,
	} {
		db.exec("ALTER TABLE event_outbox DROP seq; ALTER TABLE event_outbox ADD seq " + definition)
		if err := db.openTable().CheckPolling(t.Context()); (err == nil) != usable {
			t.Errorf("%s: %v", definition, err)
		}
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
