package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/outboxrouter/outbox-router/e2e/await"
	"github.com/outboxrouter/outbox-router/e2e/pipeline"
	"github.com/outboxrouter/outbox-router/e2e/proc"
	"github.com/outboxrouter/outbox-router/e2e/stack"
)

// onEachPostgres runs a test on the machine's usual PostgreSQL and on the one in $PG_NEWEST_BIN.
func onEachPostgres(t *testing.T, test func(t *testing.T, bin string)) {
	t.Helper()
	t.Run("usual", func(t *testing.T) {
		t.Parallel()
		test(t, "")
	})
	t.Run("newest", func(t *testing.T) {
		t.Parallel()
		bin := os.Getenv("PG_NEWEST_BIN")
		if bin == "" {
			needs(t, "the newest PostgreSQL's server programs in PG_NEWEST_BIN")
		}
		test(t, bin)
	})
}

// lonePipeline is a pipeline named outbox that has only a database, on a server of its own. The
// router logs in with the plain login of the shipped SQL.
func lonePipeline(t *testing.T, server *stack.PostgresServer, brokers ...string) *fixture {
	t.Helper()
	site, err := shared.site()
	check(t, err)
	site.Endpoints = stack.Endpoints{Postgres: server.Addr, Brokers: brokers}
	p, err := pipeline.New(site, "outbox")
	check(t, err)
	cleanUp(t, func(context.Context) error { return p.Close() })
	check(t, p.Configure("{connect: null, registry: null, routes: [{topic: orders, subject: none}]}"))
	return &fixture{Pipeline: p, t: t}
}

// deadBroker is an address that hangs up on every caller.
func deadBroker(t *testing.T) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

// sql runs each statement by itself as the superuser, on a connection that no restart has broken.
func (f *fixture) sql(statements ...string) {
	f.t.Helper()
	conn, err := pgx.Connect(f.t.Context(), f.DatabaseURL(f.Name))
	check(f.t, err)
	defer conn.Close(f.t.Context())
	for _, statement := range statements {
		if _, err := conn.Exec(f.t.Context(), statement); err != nil {
			f.t.Fatalf("%s: %v", statement, err)
		}
	}
}

// replicationConn opens the kind of connection that Debezium reads with.
func (f *fixture) replicationConn() *pgconn.PgConn {
	f.t.Helper()
	conn, err := pgconn.Connect(f.t.Context(), f.DatabaseURL(f.Name)+"&replication=database")
	check(f.t, err)
	f.t.Cleanup(func() { _ = conn.Conn().Close() })
	return conn
}

// fillWAL moves the server on by so many segments of 16 MB, with next to no I/O.
func (f *fixture) fillWAL(segments int) {
	f.t.Helper()
	f.sql(fmt.Sprintf("SELECT pg_logical_emit_message(true, 'filler', ''), pg_switch_wal() FROM generate_series(1, %d)", segments))
}

const (
	createSlot = "SELECT pg_create_logical_replication_slot('outbox', 'pgoutput')"
	dropSlot   = "SELECT pg_drop_replication_slot('outbox')"
	segment    = 16 << 20
)

type slotReport struct {
	Verdict, Reason string
	Healthy         bool
	Lag             *int64                    `json:"lag_bytes"`
	Retained        *int64                    `json:"retained_bytes"`
	Safe            *int64                    `json:"safe_wal_bytes"`
	SecondsLeft     *float64                  `json:"seconds_left"`
	Gaps            []struct{ Reason string } `json:"possible_gaps"`
	Others          []struct{ Name string }   `json:"other_slots"`
}

// slotWatch reads what a running router says of the slot.
type slotWatch struct {
	*fixture

	router *pipeline.Router
}

func watchSlot(f *fixture) slotWatch { return slotWatch{f, f.launchRouter()} }

// await waits for a verdict, with one possible gap for each of the reasons.
func (w slotWatch) await(verdict string, gaps ...string) slotReport {
	w.t.Helper()
	var slot slotReport
	check(w.t, w.router.Await(w.t.Context(), "the slot to be "+verdict, func() error {
		_, body, err := await.Request(w.t.Context(), http.MethodGet, w.router.URL+"/status.json")
		var report struct{ Slot slotReport }
		if err := errors.Join(err, json.Unmarshal([]byte(body), &report)); err != nil {
			return err
		}
		if strings.Contains(body, ":router@") {
			return await.GiveUp(errors.New("the report shows the password: " + body))
		}
		if slot = report.Slot; slot.Verdict != verdict || len(slot.Gaps) < len(gaps) {
			return fmt.Errorf("it is %+v", slot)
		}
		return nil
	}))
	if len(slot.Gaps) != len(gaps) || slot.Healthy != (verdict == "ok" && len(gaps) == 0) {
		w.t.Fatalf("want the gaps %q, and health to agree: %+v", gaps, slot)
	}
	for i, gap := range gaps {
		if !strings.Contains(slot.Gaps[i].Reason, gap) {
			w.t.Fatalf("want the gaps %q: %+v", gaps, slot)
		}
	}
	if unmeasured := verdict == "lost" || verdict == "missing" || verdict == "unknown"; (slot.Lag == nil) != unmeasured || (slot.Retained == nil) != unmeasured {
		w.t.Fatalf("only a usable slot has figures: %+v", slot)
	}
	return slot
}

func slotPipeline(t *testing.T, bin string, settings ...string) (*fixture, *stack.PostgresServer) {
	t.Helper()
	server := lonePostgres(t, bin, append(settings, "fsync=off", "wal_sender_timeout=0")...)
	f := lonePipeline(t, server, deadBroker(t))
	check(t, f.CreateDatabase(t.Context()))
	return f, server
}

func (f *fixture) postgresVersion() (major int) {
	f.t.Helper()
	check(f.t, f.DB.QueryRow(f.t.Context(), "SELECT current_setting('server_version_num')::int / 10000").Scan(&major))
	return major
}

func TestSlotFromCreationToLoss(t *testing.T) {
	t.Parallel()
	onEachPostgres(t, func(t *testing.T, bin string) {
		f, _ := slotPipeline(t, bin)
		watch := watchSlot(f)
		watch.await("missing")

		f.sql(createSlot, "SELECT pg_create_physical_replication_slot('forgotten', true)")
		f.fillWAL(4)
		slot := watch.await("stalled")
		if slot.Safe != nil || slot.SecondsLeft != nil {
			t.Errorf("without a limit there is no time left to tell: %+v", slot)
		}
		f.eventually("the lag to show", func() error {
			if slot = watch.await("stalled"); *slot.Lag < 3*segment || *slot.Retained < *slot.Lag || len(slot.Others) != 1 || slot.Others[0].Name != "forgotten" {
				return fmt.Errorf("%+v", slot)
			}
			return nil
		})

		reader := f.replicationConn()
		reader.Exec(t.Context(), "START_REPLICATION SLOT outbox LOGICAL 0/0 (proto_version '1', publication_names 'outbox')")
		watch.await("ok")
		check(t, reader.Conn().Close())

		f.sql("ALTER SYSTEM SET max_slot_wal_keep_size = '32MB'", "SELECT pg_reload_conf()")
		if slot = watch.await("at_risk"); slot.Safe == nil || *slot.Safe > 0 {
			t.Errorf("a slot past its limit has no room: %+v", slot)
		}
		f.sql("CHECKPOINT")
		if slot = watch.await("lost"); !strings.Contains(slot.Reason, "max_slot_wal_keep_size") || len(slot.Others) != 0 {
			t.Errorf("both slots were lost to the limit: %+v", slot)
		}
		if once := f.status().Slot; once.Verdict != "lost" || once.LagBytes != nil {
			t.Errorf("status says %+v", once)
		}
	})
}

func TestSlotThatIsReplacedIsAGapAndACrashIsNot(t *testing.T) {
	t.Parallel()
	onEachPostgres(t, func(t *testing.T, bin string) {
		f, server := slotPipeline(t, bin)
		decodeSomething := func() {
			f.sql("INSERT INTO event_outbox (aggregate_type, aggregate_id, event_type, partition_key, payload) VALUES ('a', 'a', 'a', 'a', '{}')",
				"SELECT pg_logical_slot_get_binary_changes('outbox', NULL, NULL, 'proto_version', '1', 'publication_names', 'outbox')")
		}
		version := f.postgresVersion()
		f.sql(createSlot)
		decodeSomething()
		watch := watchSlot(f)
		watch.await("stalled")

		check(t, server.Kill(t.Context()))
		watch.await("unknown")
		check(t, server.Start(t.Context()))
		watch.await("stalled")

		f.sql(dropSlot)
		watch.await("missing")
		f.sql(createSlot)
		decodeSomething()
		watch.await("stalled", "vanished")

		if version >= 14 { // Before that a slot has no counters to give it away.
			f.sql("SELECT pg_create_physical_replication_slot('marker', true)")
			f.eventually("a sample with the counters", func() error {
				if len(watch.await("stalled", "vanished").Others) == 0 {
					return errors.New("the last one is older")
				}
				return nil
			})
			f.sql(dropSlot + ", pg_create_logical_replication_slot('outbox', 'pgoutput')")
			// A sample can fall between the two calls, so either reason is right.
			watch.await("stalled", "vanished", "the slot")
		}
	})
}

func TestSlotOnAStandbyThatIsPromoted(t *testing.T) {
	t.Parallel()
	onEachPostgres(t, func(t *testing.T, bin string) {
		primary, server := slotPipeline(t, bin, "hot_standby_feedback=on")
		failover := primary.postgresVersion() >= 17
		if failover {
			primary.sql("SELECT pg_create_logical_replication_slot('outbox', 'pgoutput', failover => true)")
		} else {
			primary.sql(createSlot)
		}
		standby := lonePostgres(t, bin)
		check(t, errors.Join(standby.Kill(t.Context()), os.RemoveAll(standby.DataDir)))
		_, err := proc.Output(standby.Command(t.Context(), "pg_basebackup", "-d", server.URL("outbox"), "-D", standby.DataDir,
			"--write-recovery-conf", "--create-slot", "--slot=standby", "--checkpoint=fast", "--no-sync"))
		check(t, err)
		check(t, standby.Start(t.Context()))
		f := lonePipeline(t, standby, deadBroker(t))
		watch := watchSlot(f)
		if slot := watch.await("missing"); !strings.Contains(slot.Reason, "standby") {
			t.Errorf("the reason should say that this is a standby: %+v", slot)
		}

		promoted := "missing"
		if failover {
			f.sql("ALTER SYSTEM SET sync_replication_slots = on", "SELECT pg_reload_conf()")
			conn, err := pgx.Connect(t.Context(), standby.URL("outbox"))
			check(t, err)
			defer conn.Close(t.Context())
			f.eventually("the standby to keep its copy", func() error {
				primary.sql("SELECT pg_log_standby_snapshot()", "SELECT pg_replication_slot_advance('outbox', pg_current_wal_lsn())")
				return conn.QueryRow(t.Context(), "SELECT FROM pg_replication_slots WHERE synced AND NOT temporary").Scan()
			})
			watch.await("ok")
			promoted = "stalled"
		}
		f.sql("SELECT pg_promote()")
		watch.await(promoted, "timeline changed from 1 to 2")
	})
}

func TestSlotMovesOnWhileTheOutboxIsIdleAndAnotherDatabaseWrites(t *testing.T) {
	t.Parallel()
	f := startPipeline(t, "")
	watch := slotWatch{f, f.startRouter()}
	watch.await("ok")

	other, err := pgx.Connect(t.Context(), f.DatabaseURL("postgres"))
	check(t, err)
	defer other.Close(t.Context())
	var written string
	_, err = other.Exec(t.Context(), "SELECT pg_logical_emit_message(true, 'filler', repeat('x', 1 << 20)) FROM generate_series(1, 20)")
	check(t, errors.Join(err, other.QueryRow(t.Context(), "SELECT pg_current_wal_lsn()::text").Scan(&written)))

	f.eventually("the slot to pass what the other database wrote", func() error {
		if verdict := f.status().Slot.Verdict; verdict != "ok" {
			return await.GiveUp(errors.New("meanwhile the slot is " + verdict))
		}
		return f.DB.QueryRow(t.Context(), "SELECT FROM pg_replication_slots WHERE slot_name = $1 AND confirmed_flush_lsn >= $2::text::pg_lsn", f.Name, written).Scan()
	})
	watch.await("ok")
}
