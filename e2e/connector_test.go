package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/outboxrouter/outbox-router/e2e/witness"
)

func TestConnectorCommands(t *testing.T) {
	t.Parallel()
	f := newPipeline(t, "connect: {config: {database.user: nobody}}")
	f.expectExit(1, "MISSING", "connector", "status")
	f.expectExit(1, "nothing was changed", "connector", "apply")

	check(t, f.Configure("connect: {config: {database.user: null}}"))
	f.setUp()
	if again, err := f.Run(t.Context(), "topics", "apply", "--json"); err != nil || strings.Count(again, `"action": "none"`) != 4 {
		t.Errorf("a second topics apply gave %v:\n%s", err, again)
	}
	f.expectExit(0, `"action": "none"`, "connector", "apply", "--json")
	f.expectExit(0, "RUNNING", "connector", "restart")
	f.eventually("a heartbeat", func() error {
		_, err := f.Run(t.Context(), "connector", "status")
		return err
	})

	check(t, f.Configure("connect: {config: {poll.interval.ms: 20}}"))
	f.expectExit(0, "- poll.interval.ms = 10\n+ poll.interval.ms = 20", "connector", "apply")
	check(t, f.Configure("connect: {config: {database.dbname: postgres}}"))
	f.expectExit(1, "reads another source", "connector", "apply")
}

func TestConnectCanSendTheLargestRowsThatTheTableTakes(t *testing.T) {
	t.Parallel()
	f := startPipeline(t, "")
	const insert = `INSERT INTO event_outbox (aggregate_type, aggregate_id, event_type, partition_key, payload)
		VALUES ('a', '1', 'Big', 'k', to_jsonb(repeat($1, $2)))`
	sentBytes := map[string]int{"x": 1, `"`: 4, "\x01": 7, "東": 3, "🌍": 12}
	for character, size := range sentBytes {
		_, err := f.DB.Exec(t.Context(), insert, character, 999_900/size)
		check(t, err)
		_, err = f.DB.Exec(t.Context(), insert, character, 1_000_000/size)
		if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.ConstraintName != "event_fits_in_1_mb" {
			t.Errorf("a row with too many of %q gave %v", character, err)
		}
	}
	check(t, f.AwaitRecords(t.Context(), f.RawTopic(), len(sentBytes)))

	// Without the check a larger one stops it, and the way out that it names works.
	f.sql("ALTER TABLE event_outbox DROP CONSTRAINT event_fits_in_1_mb")
	_, err := f.DB.Exec(t.Context(), insert, "x", 2_000_000)
	check(t, err)
	f.awaitConnectorProblem("producer.override.max.request.size")
	check(t, f.Configure("{connect: {config: {producer.override.max.request.size: 4000000}}, topics: {overrides: {"+f.RawTopic()+": {config: {max.message.bytes: 4000000}}}}}"))
	f.expectExit(0, "", "topics", "apply")
	f.expectExit(0, "RUNNING", "connector", "apply")
	f.eventually("the row to reach the raw topic", func() error {
		if !slices.ContainsFunc(f.read(f.RawTopic()), func(record witness.Record) bool { return len(record.Value) > 2_000_000 }) {
			return errors.New("it is not there")
		}
		return nil
	})

	f.stopConnector()
	f.eventually("the slot to be dropped", func() error {
		_, err := f.DB.Exec(t.Context(), "SELECT pg_drop_replication_slot($1)", f.Name)
		return err
	})
	f.tellConnector(http.MethodPut, "resume")
	f.awaitConnectorProblem("connector recover")
}

func (f *fixture) awaitConnectorProblem(text string) {
	f.t.Helper()
	f.eventually("the connector's status to name "+text, func() error {
		if _, err := f.Run(f.t.Context(), "connector", "status"); !strings.Contains(fmt.Sprint(err), text) {
			return fmt.Errorf("it gives %w", err)
		}
		return nil
	})
}

func TestTheShippedRolesCanDoOnlyTheirJobs(t *testing.T) {
	t.Parallel()
	f := newPipeline(t, "")
	const insert = `INSERT INTO event_outbox (aggregate_type, aggregate_id, event_type, partition_key, payload)
		VALUES ('a', '1', 'E', 'k', '{}') ON CONFLICT (idempotency_key) DO NOTHING RETURNING id`
	for statement, want := range map[string]string{
		insert:                                     "writer",
		"SELECT payload FROM event_outbox":         "debezium router",
		"UPDATE event_outbox SET status = 'x'":     "router",
		"UPDATE event_outbox SET payload = 'null'": "",
		"DELETE FROM event_outbox":                 "router",
	} {
		var allowed []string
		for _, role := range []string{"writer", "debezium", "router"} {
			_, err := f.DB.Exec(t.Context(), fmt.Sprintf("SET LOCAL ROLE %s_%s; %s", f.Name, role, statement))
			if err == nil {
				allowed = append(allowed, role)
			} else if !strings.Contains(err.Error(), "permission denied") {
				t.Fatal(err)
			}
		}
		if got := strings.Join(allowed, " "); got != want {
			t.Errorf("%s is open to %q, want %q", statement, got, want)
		}
	}
}
