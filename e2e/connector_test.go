package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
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
