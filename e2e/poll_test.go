package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/outboxrouter/outbox-router/e2e/await"
	"github.com/outboxrouter/outbox-router/e2e/witness"
	"github.com/outboxrouter/outbox-router/e2e/workload"
)

// startPolling returns a pipeline with topics and schemas, and no connector.
func startPolling(t *testing.T, overlay string) *fixture {
	t.Helper()
	t.Parallel()
	f := newPipeline(t, "source: {mode: poll}\n"+overlay)
	check(t, f.Apply(t.Context()))
	return f
}

// awaitRows waits until just so many rows meet an SQL condition.
func (f *fixture) awaitRows(want int, condition string, args ...any) {
	f.t.Helper()
	f.eventually("rows where "+condition, func() error {
		var got int
		err := f.DB.QueryRow(f.t.Context(), "SELECT count(*) FROM event_outbox WHERE "+condition, args...).Scan(&got)
		if err == nil && got != want {
			return fmt.Errorf("there are %d, want %d", got, want)
		}
		return err
	})
}

const published = "status = 'PUBLISHED' AND published_at IS NOT NULL AND last_error IS NULL AND next_attempt_at IS NULL"

func TestPollingFindsALateCommitAndSurvivesAHandOver(t *testing.T) {
	f := startPolling(t, "")
	ctx := t.Context()
	late, err := f.DB.Begin(ctx)
	check(t, err)
	lateRow := workload.Order("late", 0)
	check(t, workload.Insert(ctx, late, lateRow))
	first := f.startRouter()
	f.awaitLog(first, "now polls the table")
	standby := f.startRouter()
	f.commitOrders(orders(10_000)...)
	f.stopRouter(first)
	f.commitOrders(orders(500)...)
	f.awaitRows(10_500, published+" AND attempt_count = 1")

	check(t, late.Commit(ctx))
	f.orders.Add(lateRow.Event(lateRow.Payload))
	f.awaitRows(10_501, published)
	check(t, f.auditOrders().Err())
	f.expectLetters(nil)
	f.eventually("the gauges", func() error {
		pending, err := standby.Metric(ctx, "outbox_router_pending_events", "")
		if err == nil && pending != 0 {
			return fmt.Errorf("%v pending", pending)
		}
		return err
	})
	for _, command := range []string{"status", "doctor"} {
		if out, err := f.Run(ctx, command); err != nil || strings.Contains(out, "connector") {
			t.Errorf("%s: %v\n%s", command, err, out)
		}
	}
}

func TestPollingKeepsAKeysOrderBehindARowThatBacksOff(t *testing.T) {
	f := startPolling(t, "dead_letter: {patience: 1h}")
	ctx := t.Context()
	check(t, f.Configure("routes: [{topic: orders}, {topic: late, subject: none}]"))
	waits := workload.NewRow("late", "a", "{}")
	f.commit(waits)
	// The key's last row is in the second batch, which is read before the first has been sent.
	f.commitOrders(slices.Concat([]workload.Row{workload.Order("a", 1)}, orders(4200), []workload.Row{workload.Order("a", 2)})...)
	f.startRouter()
	f.awaitRows(1, "id = $1 AND status = 'PENDING' AND attempt_count > 1 AND next_attempt_at IS NOT NULL AND last_error LIKE '%does not exist%'", waits.ID)
	f.awaitRows(4200, published)
	f.awaitRows(2, "partition_key = 'a' AND attempt_count = 0 AND status = 'PENDING'")

	_, err := f.Run(ctx, "topics", "apply")
	check(t, err)
	f.awaitRows(4203, published)
	check(t, f.auditOrders().Err())
}

func TestPollingMarksRowsAsTheirLettersAreReplayedAndDiscarded(t *testing.T) {
	f := startPolling(t, "")
	ctx := t.Context()
	edited, discarded := workload.NewRow(workload.OrdersTopic, "a", `{"wrong":1}`), workload.NewRow(workload.OrdersTopic, "b", `[]`)
	f.commit(edited, discarded, workload.Order("a", 1), workload.Order("b", 2))
	f.startRouter()
	f.awaitRows(2, "status = 'FAILED' AND last_error LIKE 'invalid_payload: $%'")
	f.awaitRows(2, "status = 'FAILED' AND last_error LIKE 'held: %'")

	if _, err := f.Run(ctx, "dlq", "replay", "--id", edited.ID); err == nil {
		t.Error("a replay that failed again exits 0")
	}
	f.awaitRows(1, "id = $1 AND status = 'FAILED' AND attempt_count = 2", edited.ID)
	check(t, f.WriteFile("fixed.json", "\ufeff"+workload.Order("a", 0).Payload+"\r\n"))
	for _, args := range [][]string{{"replay", "--id", edited.ID, "--payload", "fixed.json"}, {"discard", "--id", discarded.ID, "--yes"}} {
		_, err := f.Run(ctx, append([]string{"dlq"}, args...)...)
		check(t, err)
	}
	f.awaitRows(3, published)
	f.awaitRows(1, "id = $1 AND status = 'DISCARDED'", discarded.ID)
}

func TestPollingRelayThatDiesBetweenSendingAndMarking(t *testing.T) {
	t.Parallel()
	for delivery, duplicates := range map[string]int{"at_least_once": 300, "exactly_once": 0} {
		t.Run(delivery, func(t *testing.T) {
			f := startPolling(t, "delivery: "+delivery)
			ctx := t.Context()
			f.commitOrders(orders(300)...)
			locks, err := f.DB.Begin(ctx)
			check(t, err)
			_, err = locks.Exec(ctx, "SELECT FROM event_outbox FOR UPDATE")
			check(t, err)
			doomed := f.startRouter()
			const marking = "FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
			var pid int
			f.eventually("the mark to block", func() error { return f.DB.QueryRow(ctx, "SELECT pid "+marking).Scan(&pid) })
			doomed.Kill()
			_, err = f.DB.Exec(ctx, "SELECT pg_terminate_backend($1, 30000)", pid)
			check(t, err)
			check(t, locks.Rollback(ctx))
			f.awaitRows(300, "status = 'PENDING'")

			f.startRouter()
			f.awaitRows(300, published)
			found := f.auditOrders()
			check(t, found.Err(witness.Duplicated))
			if got := found[witness.Duplicated].Count; got != duplicates {
				t.Errorf("%d duplicates, want %d", got, duplicates)
			}
		})
	}
}

func TestChangingModesAsTheManualSaysLeavesNoGap(t *testing.T) {
	f := startPolling(t, "")
	ctx := t.Context()
	route := func(total int) {
		f.commitOrders(orders(100)...) // while no router runs
		router := f.startRouter()
		f.commitOrders(orders(100)...)
		f.awaitRows(total, published)
		f.stopRouter(router)
	}
	route(200)

	check(t, f.Configure("{source: {mode: debezium}, database: {mark_published: true}}"))
	f.commitOrders(orders(100)...) // for the snapshot
	f.setUp()
	route(500)

	_, _, err := await.Request(ctx, http.MethodPut, f.ConnectURL+"/connectors/"+f.Name+"/stop")
	check(t, errors.Join(err, f.Configure("source: {mode: poll}")))
	route(700)
	check(t, f.auditOrders().Err())
}
