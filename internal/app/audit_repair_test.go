package app_test

import (
	"log/slog"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/outboxrouter/outbox-router/internal/app"
	"github.com/outboxrouter/outbox-router/internal/audit"
	"github.com/outboxrouter/outbox-router/internal/embedded"
	"github.com/outboxrouter/outbox-router/internal/table"
)

func (r *rig) expectRepaired(auditor *audit.Auditor, repair *audit.Repair, want int) {
	r.Helper()
	report, err := auditor.Verify(r.Context(), audit.Scope{}, repair, ignoreID)
	r.must(err)
	if report.Repaired.Delivered != want {
		r.Errorf("the repair has sent %d events, want %d; the verdicts were %v", report.Repaired.Delivered, want, report.Examples)
	}
}

func TestARepairLeavesTheNewerStateOfACompactedKey(t *testing.T) {
	r := bareRig(t)
	r.createTopic(rawTopic, 1)
	r.createTopic(letterTopic, 1, "cleanup.policy=compact")
	r.createTopic("orders", 1)
	r.createTopic("audit", 2, "cleanup.policy=compact")
	r.register("orders-value", orderSchema)
	r.route(r.good("the raw topic begins"))
	start := time.Now().Add(time.Second).UTC()
	row := func(topic, key string, millis time.Duration) embedded.Row {
		made := r.row(topic, key, `{"n":1}`)
		made.CreatedAt = start.Add(millis * time.Millisecond)
		return made
	}
	var (
		replaced, replacing = row("audit", "a", 0), row("audit", "a", 0)
		sent, newest        = row("audit", "b", 0), row("audit", "b", 0)
		outlived, cleanedUp = row("audit", "c", 1), row("audit", "c", 600_000)
		beside, itsTwin     = row("audit", "f", 1), row("audit", "f", 1) // of one transaction, in an unknown order
		revived, tombstone  = row("audit", "d", 1), row("audit", "d", 2) // the tombstone has expired too
		older, lost, alsoIt = row("audit", "e", 1), row("audit", "e", 2), row("audit", "e", 3)
		plain, plainLater   = row("orders", "a", 1), row("orders", "a", 2)
	)
	r.produce(recordOf("audit", replacing), recordOf("audit", sent), recordOf("audit", cleanedUp), recordOf("audit", itsTwin), recordOf("audit", older), recordOf("orders", plainLater))
	rows := tableOf(replaced, replacing, sent, newest, outlived, beside, revived, tombstone, lost, alsoIt, plain, plainLater)
	rows.stamps[tombstone.ID] = table.Published
	auditor, repair := r.auditor(rows)
	r.expectVerdicts(auditor, verdicts{
		audit.MaybeSuperseded: {beside.ID},
		audit.Superseded:      {replaced.ID, outlived.ID, revived.ID}, audit.Stamped: {tombstone.ID}, audit.Missing: {newest.ID, lost.ID, alsoIt.ID, plain.ID},
	})
	repair.TooOld = true
	r.expectRepaired(auditor, repair, 4)
	want := map[string][]string{"a": {replacing.ID}, "b": {sent.ID, newest.ID}, "c": {cleanedUp.ID}, "e": {older.ID, lost.ID, alsoIt.ID}, "f": {itsTwin.ID}}
	if diff := cmp.Diff(want, r.delivered("audit")); diff != "" {
		r.Errorf("delivered (-want +got):\n%s", diff)
	}
}

func TestEventRoutersRecordsAreKnownByAUUIDAlone(t *testing.T) {
	r := newRig(t)
	r.createTopic("old.orders", 1)
	history, renamed, lost, serial := r.good("a"), r.good("b"), r.good("c"), r.good("d")
	history.ID, renamed.ID, lost.ID = uuid.NewString(), uuid.NewString(), uuid.NewString()
	ofEventRouter := func(topic string, row embedded.Row) *kgo.Record {
		return &kgo.Record{Topic: topic, Value: []byte{0}, Headers: []kgo.RecordHeader{{Key: "id", Value: []byte(row.ID)}}}
	}
	r.produce(ofEventRouter("orders", history), ofEventRouter("old.orders", renamed), ofEventRouter("audit", lost), ofEventRouter("orders", serial))
	rows := tableOf(history, renamed, lost, serial)
	auditor, _ := r.auditor(rows)
	r.expectVerdicts(auditor, verdicts{audit.Elsewhere: {renamed.ID}, audit.Missing: {lost.ID, serial.ID}})
	r.must(auditor.Stamp(r.Context(), r.read("orders")))
	if diff := cmp.Diff(map[string]table.Status{history.ID: table.Published}, rows.stamps); diff != "" {
		r.Errorf("stamps (-want +got):\n%s", diff)
	}
}

func TestARepairSendsNothingThatAForbiddenFormerTopicMayHave(t *testing.T) {
	r := newRig(t)
	r.createTopic("prod.orders", 1)
	delivered := createdAgo(time.Hour, r.good("a"))
	r.route(delivered)
	r.Kafka.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: "orders", Err: kerr.TopicAuthorizationFailed, Count: -1})

	topology, _, done, err := app.OpenTopology(r.config("topic_prefix: prod.\n"+usualRoutes), true, slog.New(slog.DiscardHandler))
	r.must(err)
	defer done()
	auditor := &audit.Auditor{Topology: topology, Table: tableOf(delivered), Source: audit.Always(audit.NoSlot)}
	report, err := auditor.Verify(r.Context(), audit.Scope{}, nil, ignoreID)
	if err != nil || report.Counts[audit.TooOld] != 1 || len(report.Notes) != 1 {
		t.Errorf("got %+v, %v", report, err)
	}
}
