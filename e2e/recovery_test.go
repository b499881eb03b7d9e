package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/segmentio/kafka-go"

	"github.com/outboxrouter/outbox-router/e2e/pipeline"
	"github.com/outboxrouter/outbox-router/e2e/proc"
	"github.com/outboxrouter/outbox-router/e2e/stack"
	"github.com/outboxrouter/outbox-router/e2e/witness"
	"github.com/outboxrouter/outbox-router/e2e/workload"
)

// An auditReport is what verify and `connector recover` print.
type auditReport struct {
	Missing    []string
	Counts     map[string]int
	Repaired   struct{ Delivered int }
	Renewed    bool                   `json:"slot_renewed"`
	NotInTable struct{ IDs []string } `json:"not_in_table"`
}

func TestVerifyNamesWhatADroppedSlotLostAndRepairSendsIt(t *testing.T) {
	t.Parallel()
	f := newPipeline(t, "{database: {mark_published: true}, connect: {config: {snapshot.mode: no_data}}}")
	_, err := f.DB.Exec(t.Context(), "ALTER TABLE event_outbox DROP COLUMN seq")
	check(t, err)
	f.setUp()
	router := f.startRouter()
	stop := f.writeInOrder()
	f.awaitMoreOrders(50)

	f.stopConnector()
	f.eventually("the slot to be dropped", func() error {
		_, err := f.DB.Exec(t.Context(), "SELECT pg_drop_replication_slot($1)", f.Name)
		return err
	})
	overdue := workload.Order("overdue", 0)
	overdue.CreatedAt = overdue.CreatedAt.Add(-time.Minute)
	check(t, workload.Insert(t.Context(), f.DB, overdue))
	f.tellConnector(http.MethodDelete, "offsets")
	f.tellConnector(http.MethodPut, "resume")
	check(t, f.StartConnector(t.Context()))
	f.awaitMoreOrders(50)

	found, err := f.auditCommand("verify")
	if err == nil || !slices.Contains(found.Missing, overdue.ID) || len(found.Missing) < 2 {
		t.Fatalf("verify must fail and name the events of the gap; it named %v, and ended with %v", found.Missing, err)
	}
	f.awaitMissingGauge(router, func(count float64) bool { return count > 0 })
	repaired, err := f.auditCommand("verify", "--repair")
	check(t, err)
	stop()

	f.orders.Add(overdue.Event(overdue.Payload))
	f.awaitStatuses(map[string]int{"PUBLISHED": f.orders.Len()})
	findings, marked := f.auditRepairedOrders()
	check(t, findings.Err(witness.OutOfOrder)) // a repair comes after the events that followed the gap
	expectSameIDs(t, "missing events", marked, found.Missing)
	after, err := f.auditCommand("verify")
	if err != nil || repaired.Repaired.Delivered != len(marked) || after.Counts["delivered"] != f.orders.Len() {
		t.Errorf("after a repair of %d events, verify says %v (%v); want all %d delivered", repaired.Repaired.Delivered, after.Counts, err, f.orders.Len())
	}
	f.awaitMissingGauge(router, func(count float64) bool { return count == 0 })
}

func TestRecoverAfterAStandbyIsPromotedUnderLoad(t *testing.T) {
	t.Parallel()
	primary, standby := lonePostgres(t, ""), lonePostgres(t, "")
	f := newPipelineOn(t, primary)
	followPrimary(t, standby, primary)
	f.setUp()
	router := f.startRouter()
	stop := f.writeInOrder()
	f.awaitMoreOrders(50)

	// The old primary goes on for a moment, so it publishes events that the new one never has.
	promoted, err := pgxpool.New(t.Context(), standby.URL(f.Name))
	check(t, err)
	f.eventually("the standby to have rows", func() error { return promoted.QueryRow(t.Context(), "SELECT FROM event_outbox LIMIT 1").Scan() })
	_, err = promoted.Exec(t.Context(), "SELECT pg_promote()")
	check(t, err)
	f.awaitMoreOrders(50)
	stop()
	f.awaitDrained(router)
	survivors := rowIDs(t, promoted)
	doomed := slices.DeleteFunc(rowIDs(t, f.DB), func(id string) bool { return slices.Contains(survivors, id) })
	f.DB.Close()
	check(t, primary.Kill(t.Context()))

	f.DB, f.Postgres = promoted, standby.Addr
	_, port, _ := strings.Cut(standby.Addr, ":")
	check(t, f.Configure(fmt.Sprintf(`{database: {url: "postgres://%s:router@%s/%s?sslmode=disable"}, connect: {config: {database.port: %q}}}`,
		f.RouterRole(), standby.Addr, f.Name, port)))
	f.commitOrders(orders(600)...)
	stop = f.writeInOrder()
	for refusal, args := range map[string][]string{"--move": nil, "OUTBOX_DB_PASSWORD": {"--move"}} {
		if _, err := f.Run(t.Context(), append([]string{"connector", "recover"}, args...)...); err == nil || !strings.Contains(err.Error(), refusal) {
			t.Fatalf("with %v it must refuse and name %s; got %v", args, refusal, err)
		}
	}
	report, err := f.auditCommand("connector", "recover", "--move")
	check(t, err)
	f.awaitMoreOrders(50)
	stop()

	check(t, f.AwaitRecords(t.Context(), f.Topic(workload.OrdersTopic), f.orders.Len()))
	findings, marked := f.auditRepairedOrders()
	check(t, findings.Err())
	expectSameIDs(t, "the gap", marked, report.Missing)
	expectSameIDs(t, "published events that the new primary lacks", doomed, report.NotInTable.IDs)
	if !report.Renewed || len(marked) < 600 || len(doomed) == 0 {
		t.Errorf("slot renewed: %t, with a gap of %d events and %d left behind", report.Renewed, len(marked), len(doomed))
	}
	if again, err := f.auditCommand("connector", "recover"); err != nil || again.Renewed || len(again.Missing) > 0 {
		t.Errorf("a second recovery must keep the slot and send nothing; got %+v (%v)", again, err)
	}
}

func TestRecoverKeepsASlotThatHasTheOnlyCopyOfEvents(t *testing.T) {
	t.Parallel()
	f := startPipeline(t, "")
	router := f.startRouter()
	f.commitOrders(orders(10)...)
	f.awaitDrained(router)
	f.stopConnector()
	exec := func(statement string, args ...any) {
		t.Helper()
		_, err := f.DB.Exec(t.Context(), statement, args...)
		check(t, err)
	}

	// The slot moves past a gap, and into a transaction that is still open.
	gap := orders(10)
	f.commitOrders(gap...)
	open, err := f.DB.Begin(t.Context())
	check(t, err)
	straddling := workload.Order("straddling", 0)
	check(t, workload.Insert(t.Context(), open, straddling))
	f.orders.Add(straddling.Event(straddling.Payload))
	f.commitOrders(workload.Order("last of the gap", 0))
	exec("SELECT pg_replication_slot_advance($1, pg_current_wal_lsn())", f.Name)
	check(t, open.Commit(t.Context()))
	deleted := workload.Order("deleted", 0)
	f.commitOrders(deleted)
	exec("DELETE FROM event_outbox WHERE partition_key IN ('deleted', 'straddling')")

	report, err := f.auditCommand("connector", "recover")
	check(t, err)
	if report.Renewed || report.Repaired.Delivered != len(gap)+1 || report.Counts["missing"] != len(gap)+1 {
		t.Fatalf("it must keep the slot and send the gap; got %+v", report)
	}
	check(t, f.AwaitRecords(t.Context(), f.Topic(workload.OrdersTopic), f.orders.Len()))
	findings, marked := f.auditRepairedOrders()
	check(t, findings.Err())
	expectSameIDs(t, "the gap", marked, report.Missing)
}

// newPipelineOn is newPipeline with its database on a server of the test's own.
func newPipelineOn(t *testing.T, server *stack.PostgresServer) *fixture {
	t.Helper()
	s := loopbackStack(t)
	endpoints := s.Endpoints
	endpoints.Postgres, endpoints.PostgresFromConnect = server.Addr, server.Addr
	f := namePipeline(t, s, endpoints, freshName())
	check(t, f.CreateDatabase(t.Context()))
	return f
}

// followPrimary turns a server into a streaming standby of another.
func followPrimary(t *testing.T, standby, primary *stack.PostgresServer) {
	t.Helper()
	check(t, standby.Kill(t.Context()))
	check(t, os.RemoveAll(standby.DataDir))
	_, err := proc.Output(standby.Command(t.Context(), "pg_basebackup", "-d", primary.URL("postgres"), "-D", standby.DataDir, "-R", "-c", "fast", "--no-sync"))
	check(t, err)
	check(t, standby.Start(t.Context()))
}

// writeInOrder commits orders from one writer, so that the table's order is that of the commits.
// Only after stop may the test use the fixture's ledger.
func (f *fixture) writeInOrder() (stop func()) {
	stopped, done := make(chan struct{}), make(chan error, 1)
	go func() {
		var err error
		for n := 0; err == nil; n++ {
			row := workload.Order(fmt.Sprint("key-", n%10), n)
			if err = workload.Insert(f.t.Context(), f.DB, row); err == nil {
				f.rows++
				f.orders.Add(row.Event(row.Payload))
			}
			select {
			case <-stopped:
				done <- err
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
		done <- err
	}()
	return func() {
		f.t.Helper()
		close(stopped)
		check(f.t, <-done)
	}
}

// auditCommand runs a command with --json and the connector's password. The error is that of its exit status.
func (f *fixture) auditCommand(args ...string) (report auditReport, err error) {
	f.t.Helper()
	cmd := f.Command(f.t.Context(), append(args, "--json")...)
	cmd.Env = append(cmd.Env, "OUTBOX_DB_PASSWORD="+stack.DebeziumPassword)
	output, err := proc.Output(cmd)
	// Another test's topic looks like a former one, and goes when that test ends. Then verify asks to be run again.
	if said := fmt.Sprint(err); args[0] == "verify" && strings.Contains(said, "was deleted while it was read") && !strings.Contains(said, "topic "+f.Name+".") {
		return f.auditCommand(args...)
	}
	if unreadable := json.Unmarshal([]byte(output), &report); unreadable != nil {
		f.t.Fatal(errors.Join(err, unreadable))
	}
	return report, err
}

// auditRepairedOrders is auditOrders, which also lists the events that are marked as sent out of their turn.
func (f *fixture) auditRepairedOrders() (findings witness.Findings, marked []string) {
	f.t.Helper()
	decode, err := f.OrderDecoder(f.t.Context())
	check(f.t, err)
	audit := f.orders.Audit(decode)
	for _, record := range f.read(f.Topic(workload.OrdersTopic)) {
		if record.Header("replay_count") != "" {
			marked = append(marked, record.Header("event_id"))
		}
		record.Headers = slices.DeleteFunc(record.Headers, func(header kafka.Header) bool { return header.Key == "replay_count" })
		audit.See(record)
	}
	return audit.Finish(), marked
}

func (f *fixture) awaitMissingGauge(router *pipeline.Router, right func(float64) bool) {
	f.t.Helper()
	f.eventually("the gauge of missing events", func() error {
		count, err := router.Metric(f.t.Context(), "outbox_router_missing_events", "")
		if err == nil && !right(count) {
			return fmt.Errorf("it is %v", count)
		}
		return err
	})
}

// awaitStatuses waits until the table has just so many rows of each status.
func (f *fixture) awaitStatuses(want map[string]int) {
	f.t.Helper()
	f.eventually("the rows' statuses", func() error {
		var got map[string]int
		err := f.DB.QueryRow(f.t.Context(), "SELECT json_object_agg(status, count) FROM (SELECT status, count(*) FROM event_outbox GROUP BY 1) AS counts").Scan(&got)
		if err == nil && !cmp.Equal(got, want) {
			return fmt.Errorf("they are %v, want %v", got, want)
		}
		return err
	})
}

func rowIDs(t *testing.T, db *pgxpool.Pool) []string {
	t.Helper()
	rows, _ := db.Query(t.Context(), "SELECT id::text FROM event_outbox")
	ids, err := pgx.CollectRows(rows, pgx.RowTo[string])
	check(t, err)
	return ids
}

func expectSameIDs(t *testing.T, what string, want, got []string) {
	t.Helper()
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
