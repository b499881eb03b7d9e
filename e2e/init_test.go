package e2e

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/outboxrouter/outbox-router/e2e/workload"
)

// expectExit runs a command, and demands its exit code and a text in its output.
func (f *fixture) expectExit(code int, text string, args ...string) {
	f.t.Helper()
	output, err := f.Run(f.t.Context(), args...)
	got := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got, output = exit.ExitCode(), err.Error()
	} else {
		check(f.t, err)
	}
	if got != code || !strings.Contains(output, text) {
		f.t.Fatalf("%v: want exit code %d and %q, got %d and:\n%s", args, code, text, got, output)
	}
}

func (f *fixture) initLine(more ...string) []string {
	return append([]string{"init", "-c", "new/outbox-router.yaml", "--name", f.Name, "--database", f.DatabaseURL(f.Name), "--brokers", f.Brokers[0]}, more...)
}

// adoptBaseline gives the pipeline the baseline that init wrote, and runs init's SQL.
func (f *fixture) adoptBaseline(column string) {
	f.t.Helper()
	written, err := os.ReadFile(f.Path("new/outbox-router.yaml"))
	check(f.t, err)
	_, rest, found := strings.Cut(string(written), "baseline:\n    "+column+": ")
	if !found {
		f.t.Fatalf("no baseline by %s in:\n%s", column, written)
	}
	value, _, _ := strings.Cut(rest, "\n")
	check(f.t, f.Configure("database: {baseline: {"+column+": '"+value+"'}}"))

	sql, err := os.ReadFile(f.Path("new/outbox.sql"))
	check(f.t, err)
	_, err = f.DB.Exec(f.t.Context(), string(sql))
	check(f.t, err)
}

func TestInitFromNowSendsEveryLaterRowAndNoEarlierOne(t *testing.T) {
	for column, reshape := range map[string]string{"seq": "SELECT", "created_at": "ALTER TABLE event_outbox DROP seq"} {
		t.Run(column, func(t *testing.T) {
			t.Parallel()
			f := newPipeline(t, "")
			_, err := f.DB.Exec(t.Context(), reshape)
			check(t, err)
			rows, now := orders(400), time.Now().UTC().Truncate(time.Second)
			for i := range rows {
				rows[i].CreatedAt = now.AddDate(0, 0, i-len(rows))
			}
			check(t, workload.Insert(t.Context(), f.DB, rows[:100]...))
			f.expectExit(2, "--from now", f.initLine()...)
			f.expectExit(0, "wrote", f.initLine("--from", "now")...)
			f.expectExit(1, "--force", f.initLine("--from", "beginning")...)
			f.adoptBaseline(column)

			// These come before the slot exists. The update moves the earlier half to the heap's end.
			f.commitOrders(rows[100:300]...)
			_, err = f.DB.Exec(t.Context(), "UPDATE event_outbox SET attempt_count = 1 WHERE created_at < $1", rows[200].CreatedAt)
			check(t, err)
			f.setUp()
			f.commitOrders(rows[300:]...)

			f.awaitDrained(f.startRouter())
			check(t, f.auditOrders().Err())
		})
	}
}

func TestInitTakesItsBaselineOnlyOnceOpenWritersHaveEnded(t *testing.T) {
	t.Parallel()
	f := lonePipeline(t, lonePostgres(t, "", "fsync=off"), "127.0.0.1:1")
	check(t, f.CreateDatabase(t.Context()))
	// initBeside leaves a transaction open after it has written so many rows, and commits a later row.
	initBeside := func(written int) (report string) {
		slow, err := f.DB.Begin(t.Context())
		check(t, err)
		defer slow.Rollback(t.Context()) //nolint:errcheck // It has committed, unless the test failed.
		for _, row := range orders(written) {
			check(t, workload.Insert(t.Context(), slow, row))
		}
		f.sql(`INSERT INTO event_outbox (aggregate_type, aggregate_id, event_type, partition_key, payload) VALUES ('a', '1', 'E', 'k', '{}')`)
		done := make(chan error, 1)
		go func() {
			var err error
			report, err = f.Run(t.Context(), f.initLine("--from", "now", "--json", "--dry-run", "--force")...)
			done <- err
		}()
		f.eventually("init to keep watching the open transaction", func() error {
			if len(done) > 0 {
				t.Fatal("init did not wait:", <-done)
			}
			return f.DB.QueryRow(t.Context(), `SELECT FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
				AND query LIKE '%array_agg(virtual' || 'transaction)%' AND query_start > backend_start + interval '0.5 s'`).Scan()
		})
		check(t, slow.Commit(t.Context()))
		check(t, <-done)
		return report
	}
	if report := initBeside(1); !strings.Contains(report, `"seq": 2`) {
		t.Error("the baseline is not the newest row:", report)
	}

	f.sql("ALTER TABLE event_outbox ALTER seq SET CACHE 20")
	f.expectExit(1, "ALTER SEQUENCE event_outbox_seq_seq CACHE 1", f.initLine("--from", "now")...)
	f.sql("ALTER TABLE event_outbox DROP seq", "ALTER TABLE event_outbox ADD seq bigserial", "ALTER SEQUENCE event_outbox_seq_seq CACHE 20")
	f.expectExit(1, "ALTER SEQUENCE event_outbox_seq_seq CACHE 1", f.initLine("--from", "now")...)

	// This seq counts within each aggregate, so the baseline is a time, and a transaction that has written nothing yet counts too.
	f.sql("ALTER TABLE event_outbox ALTER seq SET DEFAULT 1")
	if report := initBeside(0); !strings.Contains(report, `"created_at": "`) || !strings.Contains(report, "seq: none") {
		t.Error("the baseline is not by time:", report)
	}
}
