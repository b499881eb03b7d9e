package e2e

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/outboxrouter/outbox-router/e2e/await"
	"github.com/outboxrouter/outbox-router/e2e/workload"
	"github.com/outboxrouter/outbox-router/internal/app"
	"github.com/outboxrouter/outbox-router/internal/config"
	"github.com/outboxrouter/outbox-router/internal/dlq"
	"github.com/outboxrouter/outbox-router/internal/poller"
	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/internal/table"
	"github.com/outboxrouter/outbox-router/internal/waits"
)

// Two instances poll at once while one has been replaced unawares. The test plays the other one.
// Its poller runs in this process, where no follower in the background can hide the fault by luck.
func TestPollingHoldsAKeyBehindAnotherInstancesLetter(t *testing.T) {
	f := startPolling(t, "")
	ctx, rows := t.Context(), (&appDatabase{t: t, owner: f.DB, url: f.DatabaseURL(f.Name)}).openTable()
	f.commitOrders(workload.Order("b", 0))
	f.runBarePoller(rows.Options)
	f.awaitRows(1, published) // so it has read the letters, and found none

	bad, later := workload.BadOrder("a", 1), workload.Order("a", 2)
	bad.Status = string(table.Failed)
	f.commit(bad)
	failed, err := rows.Rows(ctx, []string{bad.ID})
	check(t, err)
	standstill, err := f.DB.Begin(ctx)
	check(t, err)
	defer standstill.Rollback(ctx) //nolint:errcheck // it only frees the connection if the test fails
	_, err = standstill.Exec(ctx, "LOCK event_outbox")
	check(t, err)
	f.eventually("the poll to block", func() error {
		return queryGives(ctx, f.DB, "1", "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'")
	})
	check(t, f.openOffice().Relay.Deliver(ctx, []relay.Input{failed[0].Input}, await.Limit, nil, func(*relay.Event) {}))
	check(t, workload.Insert(ctx, standstill, later))
	check(t, standstill.Commit(ctx))

	f.awaitRows(0, "status = 'PENDING'")
	check(t, f.auditOrders().Err())
	f.expectLetters(map[string]string{bad.ID: "invalid_payload", later.ID: "held"})
}

func (f *fixture) openOffice() *dlq.Office {
	f.t.Helper()
	cfg, err := config.Load(f.Path("outbox-router.yaml"), func(string) (string, bool) { return "127.0.0.1:9464", true })
	check(f.t, err)
	office, done, err := app.OpenOffice(cfg, false, slog.New(slog.DiscardHandler))
	check(f.t, err)
	f.t.Cleanup(done)
	return office
}

func (f *fixture) runBarePoller(options table.Options) {
	f.t.Helper()
	o, log := f.openOffice(), slog.New(slog.NewTextHandler(f.t.Output(), nil))
	board := waits.NewBoard(log)
	p := poller.New(poller.Options{
		Group: o.Group, DeadLetterTopic: o.Topic, KeyColumn: "partition_key", Drain: 10 * time.Second,
		OpenTable: func(ctx context.Context) (*table.Table, error) { return table.Open(ctx, options) },
		Kafka:     o.Kafka, Admin: o.Admin, Relay: o.Relay, Ledger: o.Ledger, Letters: o.Letters, Waits: board, Log: log,
		Held: &dlq.Releaser{Group: o.Group, Admin: o.Admin, Ledger: o.Ledger, Letters: o.Letters, Relay: o.Relay, Waits: board},
	})
	var running sync.WaitGroup
	running.Go(func() { p.Run(f.t.Context()) })
	f.t.Cleanup(running.Wait)
}
