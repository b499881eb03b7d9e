package e2e

import (
	"encoding/json"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
)

type finding struct{ Area, Check, Status, Detail, Fix, SQL string }

type findings []finding

// doctor runs the command, and demands an exit code that agrees with its findings.
func (f *fixture) doctor() findings {
	f.t.Helper()
	out, err := f.Run(f.t.Context(), "doctor", "--json")
	var report struct{ Findings findings }
	if unreadable := json.Unmarshal([]byte(out), &report); unreadable != nil {
		f.t.Fatal(unreadable, err)
	}
	exit, failed := errors.AsType[*exec.ExitError](err)
	if failed != (report.Findings.checks("fail") != "") || failed && exit.ExitCode() != 1 {
		f.t.Fatalf("the exit code disagrees with the findings: %v\n%s", err, out)
	}
	return report.Findings
}

// checks lists the names of the checks that have a status.
func (all findings) checks(status string) string {
	var names []string
	for _, finding := range all {
		if finding.Status == status {
			names = append(names, finding.Check)
		}
	}
	return strings.Join(slices.Compact(names), " ")
}

func (all findings) of(check string) finding {
	return all[slices.IndexFunc(all, func(f finding) bool { return f.Check == check })]
}

func TestDoctorPassesTheShippedSetUpAndSeesEachSystem(t *testing.T) {
	t.Parallel()
	f := startPipeline(t, "")
	expect := func(failures string) findings {
		t.Helper()
		all := f.doctor()
		if got := all.checks("fail"); got != failures {
			t.Fatalf("the failures are %q, want %q: %+v", got, failures, all)
		}
		return all
	}
	if unchecked := expect("").checks("not_checked"); unchecked != "" {
		t.Errorf("not checked: %s", unchecked)
	}

	registry, err := sr.NewClient(sr.URLs(f.RegistryURL))
	check(t, err)
	check(t, registry.SetCompatibility(t.Context(), sr.SetCompatibility{Level: sr.CompatNone}, f.Topic("orders")+"-value")[0].Err)
	expect("compatibility")

	check(t, f.Configure("topics: {overrides: {"+f.RawTopic()+": {retention: 1h}}}"))
	check(t, f.Apply(t.Context()))
	f.eventually("the broker to take the setting", func() error {
		if retention, err := f.Kafka.Setting(t.Context(), f.RawTopic(), "retention.ms"); retention != "3600000" {
			return errors.Join(err, errors.New(retention))
		}
		return nil
	})
	expect("raw_retention compatibility")

	check(t, f.Configure("connect: {config: {errors.tolerance: all}}"))
	if drift := f.doctor().of("connector_drift"); !strings.Contains(drift.Detail, "errors.tolerance") {
		t.Errorf("a setting that is yet to be applied gives %+v", drift)
	}
	check(t, f.StartConnector(t.Context()))
	expect("errors_tolerance raw_retention compatibility")

	check(t, f.Configure("routes: [{topic: orders, subject: nobody-registered-this}]"))
	expect("errors_tolerance raw_retention subjects")
}

// Each case breaks the database one way, and runs the doctor's own SQL to mend it.
func TestDoctorMendsTheDatabase(t *testing.T) {
	t.Parallel()
	const partitioned = `DROP TABLE event_outbox;
		CREATE TABLE event_outbox (id uuid, event_type text, partition_key text, payload jsonb) PARTITION BY HASH (id);
		CREATE TABLE "Part 0" PARTITION OF event_outbox FOR VALUES WITH (MODULUS 1, REMAINDER 0);
		GRANT SELECT ON event_outbox TO outbox_debezium, outbox_router;
		ALTER PUBLICATION outbox ADD TABLE event_outbox;`
	cases := []struct {
		check, status, breakage string
		since                   int
	}{
		{"connector_privileges", "fail", "ALTER ROLE outbox_debezium NOREPLICATION; REVOKE SELECT ON event_outbox FROM outbox_debezium", 13},
		{"router_privileges", "fail", "REVOKE ALL ON SCHEMA public FROM PUBLIC, outbox_router", 13},
		{"connector_privileges", "advice", "ALTER TABLE event_outbox ENABLE ROW LEVEL SECURITY; ALTER ROLE outbox_router BYPASSRLS", 13},
		{"row_size", "advice", "ALTER TABLE event_outbox DROP CONSTRAINT event_fits_in_1_mb", 13},
		{"seq", "fail", "ALTER TABLE event_outbox ALTER seq SET CACHE 20", 13},
		{"publication", "fail", "DROP PUBLICATION outbox", 13},
		{"publication", "fail", "ALTER PUBLICATION outbox DROP TABLE event_outbox", 13},
		{"publication", "fail", "ALTER PUBLICATION outbox SET (publish = 'truncate')", 13},
		{"publication", "fail", "ALTER PUBLICATION outbox SET TABLE event_outbox WHERE (topic = 'a')", 15},
		{"publication", "fail", "ALTER PUBLICATION outbox SET TABLE event_outbox (id)", 15},
		{"publication_scope", "fail", "DROP PUBLICATION outbox; CREATE PUBLICATION outbox FOR ALL TABLES", 13},
		{"replica_identity", "fail", `CREATE TABLE "No ""key""" (a int); ALTER PUBLICATION outbox ADD TABLE "No ""key""";
			ALTER PUBLICATION outbox SET (publish = 'insert, delete')`, 13},
		{"partition_root", "fail", partitioned + "ALTER PUBLICATION outbox SET (publish = 'insert', publish_via_partition_root = false)", 13},
		{"replica_identity", "fail", "ALTER PUBLICATION outbox SET (publish = 'insert, delete')", 13},
		{"table", "fail", `ALTER TABLE "Part 0" SET UNLOGGED`, 13},
		{"publication", "fail", `ALTER PUBLICATION outbox SET TABLE "Part 0"`, 13},
		{"wal_limit", "advice", "", 13},
		{"wal_limit", "fail", "ALTER SYSTEM SET max_slot_wal_keep_size = '500MB'", 13},
		{"slot_idle_timeout", "fail", "ALTER SYSTEM SET idle_replication_slot_timeout = '30min'", 18},
	}
	onEachPostgres(t, func(t *testing.T, bin string) {
		brokers := realStack(t).Brokers
		server := lonePostgres(t, bin, "fsync=off")
		f := lonePipeline(t, server, brokers...)
		check(t, f.CreateDatabase(t.Context()))
		version := f.postgresVersion()
		// A reload takes a moment to reach new connections.
		awaitStatus := func(name string, wanted ...string) (got finding) {
			t.Helper()
			f.eventually(name+" to be "+wanted[0], func() error {
				if got = f.doctor().of(name); !slices.Contains(wanted, got.Status) {
					return errors.New(got.Status + ": " + got.Detail)
				}
				return nil
			})
			return got
		}
		mend := func(name, status string) {
			t.Helper()
			f.sql(strings.Split(awaitStatus(name, status).SQL, "\n")...)
		}
		for _, c := range cases {
			if version < c.since {
				continue
			}
			f.sql(c.breakage, "SELECT pg_reload_conf()")
			mend(c.check, c.status)
			if c.check == "wal_limit" { // It also weighs the write rate, which is the machine's.
				f.sql("CHECKPOINT")
			}
			awaitStatus(c.check, "pass")
		}

		restart := func() { check(t, errors.Join(server.Stop(t.Context()), server.Start(t.Context()))) }
		f.sql("ALTER SYSTEM SET wal_level = replica", "ALTER SYSTEM SET max_wal_senders = 0")
		restart()
		mend("wal_level", "fail")
		mend("slot_capacity", "fail")
		restart()
		f.sql(createSlot)
		awaitStatus("slot_capacity", "pass")

		if version >= 17 {
			f.sql("SELECT pg_create_physical_replication_slot('standby')")
			command := strings.Split(awaitStatus("failover_slot", "fail").Fix, "`")[1]
			check(t, f.replicationConn().Exec(t.Context(), command).Close())
			if sql := awaitStatus("failover_slot", "advice").SQL; sql != "" {
				t.Errorf("the connector would wait for a standby that is not connected: %s", sql)
			}
			f.connectStandby("standby")
			mend("failover_slot", "advice")
			awaitStatus("failover_slot", "pass")
		}
	})
}

// connectStandby reads a physical slot as a standby would, until the test ends.
func (f *fixture) connectStandby(slot string) {
	f.t.Helper()
	var lsn string
	check(f.t, f.DB.QueryRow(f.t.Context(), "SELECT pg_current_wal_flush_lsn()::text").Scan(&lsn))
	f.replicationConn().Exec(f.t.Context(), "START_REPLICATION SLOT "+slot+" PHYSICAL "+lsn)
	f.eventually("the slot to be active", func() error {
		return f.DB.QueryRow(f.t.Context(), "SELECT slot_name FROM pg_replication_slots WHERE slot_name = $1 AND active", slot).Scan(&slot)
	})
}

func TestDoctorMendsATableWithItsOwnNamesForPolling(t *testing.T) {
	t.Parallel()
	brokers := realStack(t).Brokers
	f := lonePipeline(t, lonePostgres(t, "", "fsync=off"), brokers...)
	check(t, f.CreateDatabase(t.Context()))
	f.sql("DROP TABLE event_outbox",
		`CREATE TABLE event_outbox (id uuid, event_type text, partition_key text, "Body" jsonb, attempt_count int) PARTITION BY HASH (id)`,
		"GRANT SELECT ON event_outbox TO outbox_router")
	check(t, f.Configure("source: {columns: {payload: Body, seq: Number, status: the state}}"))
	f.sql(f.doctor().of("row_size").SQL)
	if got := f.doctor().of("row_size"); got.Status != "pass" {
		t.Errorf("after its own fix: %+v", got)
	}

	check(t, f.Configure("source: {mode: poll}"))
	for _, want := range []string{"columns router_privileges", "pending_index router_privileges", ""} {
		inDatabase := slices.DeleteFunc(f.doctor(), func(found finding) bool { return found.Area != "database" })
		if got := inDatabase.checks("fail"); got != want {
			t.Fatalf("the failures are %q, want %q: %+v", got, want, inDatabase)
		}
		for _, found := range inDatabase {
			if found.SQL != "" {
				f.sql(found.SQL)
			}
		}
	}
}
