package app_test

import (
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/outboxrouter/outbox-router/internal/app"
	"github.com/outboxrouter/outbox-router/internal/dlq"
	"github.com/outboxrouter/outbox-router/internal/embedded"
)

func (r *rig) office(dryRun bool) *dlq.Office {
	r.Helper()
	office, done, err := app.OpenOffice(r.config(usualRoutes), dryRun, slog.New(slog.DiscardHandler))
	r.must(err)
	r.Cleanup(done)
	return office
}

func (r *rig) replay(dryRun bool, filter dlq.Filter, payload []byte, want dlq.Replayed) {
	r.Helper()
	got, err := r.office(dryRun).Replay(r.Context(), filter, payload)
	r.must(err)
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(got, "Failures")); diff != "" {
		r.Errorf("replay (-want +got):\n%s", diff)
	}
}

// route runs a router until it has settled the rows.
func (r *rig) route(rows ...embedded.Row) {
	r.Helper()
	r.insert(rows...)
	in := r.start(usualRoutes)
	r.settle()
	in.stop()
}

func byID(ids ...string) dlq.Filter { return dlq.Filter{IDs: ids} }

func TestReplayAfterASchemaFixKeepsOrderAndSendsOnce(t *testing.T) {
	inBothModes(t, func(r *rig) {
		r.route(r.bad("a"), r.good("a"), r.bad("b"), r.bad("a"))
		before := r.letters()["1"]

		r.replay(false, dlq.Filter{}, nil, dlq.Replayed{Failed: 2, Blocked: 2})
		r.expect("orders", idsByKey{}, reasonsByID{"1": "invalid_payload", "2": "held", "3": "invalid_payload", "4": "held"})
		if after := r.letters()["1"]; header(after, "dlq_attempts") != "2" || len(after.Headers) != len(before.Headers) || !cmp.Equal(after.Value, before.Value) {
			r.Errorf("a letter that failed again has headers %q", after.Headers)
		}

		r.register("orders-value", noteSchema)
		r.replay(true, dlq.Filter{}, nil, dlq.Replayed{Delivered: 2, Released: 2})
		r.replay(false, byID("2"), nil, dlq.Replayed{Blocked: 1})
		r.replay(false, byID("1"), nil, dlq.Replayed{Delivered: 1, Released: 2})
		r.replay(false, byID("1"), nil, dlq.Replayed{})
		r.expect("orders", idsByKey{"a": {"1", "2", "4"}}, reasonsByID{"3": "invalid_payload"})
		if first := r.read("orders")[0]; header(first, "replay_count") != "2" || header(first, "event_time") != "2027-01-02T10:00:00Z" {
			r.Errorf("a replayed event has headers %q", first.Headers)
		}
	})
}

func TestHeldLetterThatIsBadItselfTakesOverTheHold(t *testing.T) {
	r := newRig(t)
	r.route(r.bad("a"), r.good("a"), r.row("orders", "a", `{"n":"text"}`), r.good("a"))
	r.register("orders-value", noteSchema)
	r.replay(false, dlq.Filter{}, nil, dlq.Replayed{Delivered: 1, Released: 1, Failed: 1, Blocked: 1})
	r.expect("orders", idsByKey{"a": {"1", "2"}}, reasonsByID{"3": "invalid_payload", "4": "held"})

	r.replay(false, byID("3"), []byte(`{"n":3}`), dlq.Replayed{Delivered: 1, Released: 1})
	r.expect("orders", idsByKey{"a": {"1", "2", "3", "4"}}, reasonsByID{})
	for _, record := range r.read("orders") {
		if edited := header(record, "replay_edited") == "true"; edited != (header(record, "event_id") == "3") {
			t.Errorf("headers %q", record.Headers)
		}
	}
}

func TestDiscardLeavesAMarkAndTheRouterReleasesTheKey(t *testing.T) {
	inBothModes(t, func(r *rig) {
		r.insert(r.bad("a"), r.good("a"), r.good("a"))
		r.start(usualRoutes)
		r.settle()
		if _, err := r.office(false).Discard(r.Context(), byID("1"), func([]*dlq.Group) error { return fmt.Errorf("no") }); err == nil || len(r.letters()) != 3 {
			r.Fatal("discarded without consent")
		}
		count, err := r.office(false).Discard(r.Context(), byID("1"), func(groups []*dlq.Group) error {
			if len(groups) != 1 || groups[0].HoldsBack != 2 || groups[0].Path != "$.note" {
				r.Errorf("asked about %+v", groups[0])
			}
			return nil
		})
		r.must(err)
		r.eventually("the held letters are sent", func() bool { return len(r.letters()) == 0 })
		r.expect("orders", idsByKey{"a": {"2", "3"}}, reasonsByID{})
		marks := 0
		for _, record := range r.read(letterTopic) {
			if header(record, "dlq_format") == "discarded/1" && header(record, "event_id") == "1" && record.Value != nil && len(record.Value) == 0 {
				marks++
			}
		}
		if count != 1 || marks != 1 {
			r.Errorf("%d discarded, %d marks", count, marks)
		}
	})
}

func TestBusyKeysDrainInOrderBesideTwoReplays(t *testing.T) {
	inBothModes(t, func(r *rig) {
		want := idsByKey{}
		add := func(rows ...embedded.Row) {
			for _, row := range rows {
				want[row.PartitionKey] = append(want[row.PartitionKey], row.ID)
			}
			r.insert(rows...)
		}
		traffic := func() {
			var rows []embedded.Row
			for n := range 30 {
				rows = append(rows, r.good(fmt.Sprint("key-", n%3)))
			}
			add(rows...)
		}
		add(r.bad("key-0"), r.bad("key-1"), r.bad("key-2"))
		traffic()
		in := r.start(usualRoutes)
		r.settle()
		r.register("orders-value", noteSchema)

		var replays sync.WaitGroup
		for _, office := range []*dlq.Office{r.office(false), r.office(false)} {
			replays.Go(func() {
				if _, err := office.Replay(r.Context(), dlq.Filter{}, nil); err != nil {
					r.Error(err)
				}
			})
		}
		r.eventually("new events are routed directly, while traffic goes on", func() bool {
			traffic()
			_, metrics := in.get("/metrics")
			return !strings.Contains(metrics, `events_total{outcome="routed",pipeline="outbox"} 0`) && strings.Contains(metrics, `dead_letters_open{pipeline="outbox"} 0`)
		})
		replays.Wait()
		r.settle()
		r.eventually("no letter is open", func() bool { return len(r.letters()) == 0 })
		r.expect("orders", want, reasonsByID{})
	})
}

func TestFiltersPickLetters(t *testing.T) {
	r := newRig(t)
	tenant := r.bad("b")
	tenant.Headers, tenant.EventType = `{"tenantId":"t1"}`, "OrderPaid"
	r.route(tenant, r.bad("a"), r.good("a"), r.row("nowhere", "c", "{}"))
	for want, filter := range map[string]dlq.Filter{
		"1 2 3 4": {}, "1": {Tenants: []string{"t1"}, Types: []string{"OrderPaid"}}, "2 3": {Keys: []string{"a"}},
		"3 4": {Reasons: []string{"held", "no_route"}}, "4": {Topics: []string{"nowhere"}}, "2": byID(string(r.letters()["2"].Key)),
		"": {Since: r.letters()["1"].Timestamp.AddDate(0, 0, 1)},
	} {
		var got []string
		r.must(r.office(true).Each(t.Context(), filter, func(item dlq.Item) error {
			got = append(got, string(item.EventHeaders[0].Value))
			return nil
		}))
		if !cmp.Equal(strings.Fields(want), got, cmpopts.SortSlices(strings.Compare), cmpopts.EquateEmpty()) {
			t.Errorf("%+v picks %v", filter, got)
		}
	}
}
