package app_test

import (
	"context"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/outboxrouter/outbox-router/internal/app"
	"github.com/outboxrouter/outbox-router/internal/audit"
	"github.com/outboxrouter/outbox-router/internal/dlq"
	"github.com/outboxrouter/outbox-router/internal/embedded"
)

func TestALetterThatFailedAgainKeepsItsTurnOnAContinueRoute(t *testing.T) {
	r := newRig(t)
	const routes = "routes: [{topic: orders, on_failure: continue}]\n"
	r.insert(r.bad("a"), r.bad("a"), r.bad("a"))
	in := r.start(routes)
	r.settle()
	in.stop()
	replay := func(filter dlq.Filter) {
		office, done, err := app.OpenOffice(r.config(routes), false, slog.New(slog.DiscardHandler))
		r.must(err)
		defer done()
		_, err = office.Replay(r.Context(), filter, nil)
		r.must(err)
	}
	replay(byID("2"))
	replay(byID("1"))
	r.register("orders-value", noteSchema)
	replay(dlq.Filter{})
	r.expect("orders", idsByKey{"a": {"1", "2", "3"}}, reasonsByID{})
}

func TestAnInterruptedDiscardReleasesNothing(t *testing.T) {
	r := newRig(t)
	const moreThanABatch = 4200
	rows := []embedded.Row{r.bad("a")}
	for range moreThanABatch {
		rows = append(rows, r.good("a"))
	}
	r.route(rows...)
	ctx, interrupt := context.WithCancel(r.Context())
	defer interrupt()
	office := r.office(false)
	_, err := office.Discard(ctx, dlq.Filter{}, func([]*dlq.Group) error {
		office.Progress = func(int) { interrupt() }
		return nil
	})
	if open := r.letters(); err == nil || len(open) > 0 && open["1"] == nil {
		t.Errorf("it gave %v, and left %d letters with nothing to hold them", err, len(open))
	}
}

func TestAnEventWhoseRouteWasRemovedIsNotMissing(t *testing.T) {
	r := newRig(t)
	sent := createdAgo(time.Hour, r.row("", "a", "{}"))
	r.createTopic("retired", 1)
	r.insert(sent)
	in := r.start("routes: [{topic: retired, subject: none}]\n")
	r.settle()
	in.stop()
	lost := createdAgo(-time.Second, r.row("", "b", "{}"))
	auditor, _ := r.auditor(tableOf(sent, lost))
	cfg := r.config("routes: [{topic: orders, event_types: [OrderPaid]}]\n")
	auditor.Routes = audit.NewRoutes(cfg.Router(), cfg.Layout())
	r.expectVerdicts(auditor, verdicts{audit.TooOld: {sent.ID}, audit.Missing: {lost.ID}})
}

func TestAReplayedRowDoesNotMakeOrphansOfCleanedOnes(t *testing.T) {
	r := newRig(t)
	replayed, cleaned := createdAgo(3*time.Hour, r.bad("a")), createdAgo(2*time.Hour, r.good("b"))
	kept, orphan := createdAgo(time.Hour, r.good("c")), createdAgo(time.Minute, r.good("d"))
	r.route(replayed, cleaned, kept, orphan)
	r.register("orders-value", noteSchema)
	r.replay(false, dlq.Filter{}, nil, dlq.Replayed{Delivered: 1})
	auditor, _ := r.auditor(tableOf(replayed, kept))
	report, err := auditor.Verify(r.Context(), audit.Scope{}, nil, ignoreID)
	r.must(err)
	orphans, err := auditor.Orphans(r.Context(), report.OldestDelivered)
	if err != nil || !slices.Equal(orphans.IDs, []string{orphan.ID}) {
		t.Errorf("events without a row: %v, %v", orphans.IDs, err)
	}
}
