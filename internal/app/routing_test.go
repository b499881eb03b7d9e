package app_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/embedded"
)

type (
	idsByKey    = map[string][]string
	reasonsByID = map[string]string
)

func (r *rig) expect(topic string, ids idsByKey, reasons reasonsByID) {
	r.Helper()
	if diff := cmp.Diff(ids, r.delivered(topic)); diff != "" {
		r.Errorf("events on %s (-want +got):\n%s", topic, diff)
	}
	if diff := cmp.Diff(reasons, r.reasons()); diff != "" {
		r.Errorf("open letters (-want +got):\n%s", diff)
	}
}

func TestEventIsFramedAndPlacedAsJavaWould(t *testing.T) {
	r := newRig(t)
	row := r.good("foobar")
	row.Headers = `{"correlationId": "c-1"}`
	raw := r.record(row)
	raw.Headers = []kgo.RecordHeader{{Key: "__value_schema_id", Value: []byte("stale")}}
	r.produce(raw)
	in := r.start(usualRoutes)
	r.settle()

	got := r.read("orders")[0]
	if want := []byte{0, 0, 0, 0, 1, 2}; !bytes.Equal(got.Value, want) {
		t.Errorf("value %x, want %x", got.Value, want)
	}
	const javaHashOfFoobar = -790332482
	if want := int32(javaHashOfFoobar&0x7fffffff) % 4; got.Partition != want {
		t.Errorf("partition %d, want %d", got.Partition, want)
	}
	if header(got, "correlation_id") != "c-1" || header(got, "__value_schema_id") != "" {
		t.Errorf("headers %q", got.Headers)
	}
	in.awaitReady()
	in.awaitMetric(`events_total{outcome="routed",pipeline="outbox"} 1`)
	in.awaitMetric(`events_total{outcome="duplicate",pipeline="outbox"} 0`)
	in.awaitMetric(`event_age_seconds_count{pipeline="outbox"} 1`)
	in.awaitMetric(`source_lag_records{partition="0",pipeline="outbox",topic="outbox.public.event_outbox"} 0`)
}

func TestEachKindOfBadInputGetsItsLetterAndOthersFlow(t *testing.T) {
	inBothModes(t, func(r *rig) {
		r.createTopic("small", 1, "max.message.bytes=1000")
		r.createTopic("any.unregistered", 1)
		junk := &kgo.Record{Topic: rawTopic, Value: []byte{}}
		invalid := r.record(r.bad("a"))
		r.produce(junk, invalid, &kgo.Record{Topic: rawTopic, Key: []byte("tombstone")})
		r.insert(
			r.row("orders", "", `{"n":2}`),
			r.row("elsewhere", "c", `{}`),
			r.row("small", "d", `"`+strings.Repeat("x", 1000)+`"`),
			r.row("any.missing", "e", `{}`),
			r.row("any.unregistered", "f", `{}`),
			r.good("g"),
		)
		in := r.start("routes: [{topic: orders}, {topic: small, subject: none}, {topic: 'any.*'}]")
		r.settle()

		var junkKey string
		for id, letter := range r.letters() {
			if len(letter.Value) == 0 {
				junkKey = id
			}
		}
		r.expect("orders", idsByKey{"g": {"7"}}, reasonsByID{
			junkKey: "undecodable", "1": "invalid_payload", "2": "invalid_event", "3": "no_route", "4": "too_large", "5": "rejected", "6": "schema_not_found",
		})
		letter := r.letters()["1"]
		if !bytes.Equal(letter.Value, invalid.Value) || !strings.HasPrefix(header(letter, "dlq_error"), "$.note: ") ||
			header(letter, "dlq_source_offset") != fmt.Sprint(invalid.Offset) || header(letter, "dlq_target_topic") != "orders" {
			r.Errorf("letter %s with headers %q", letter.Value, letter.Headers)
		}
		in.awaitMetric(`dead_letters_open{pipeline="outbox"} 7`)
		in.awaitMetric(`skipped_total{kind="tombstone",pipeline="outbox"} 1`)
		if log := in.logged(); strings.Contains(log, "note") || !strings.Contains(log, `"event_id":"1"`) {
			r.Errorf("the log must name the event and nothing of its payload:\n%s", log)
		}
	})
}

func TestKeyIsHeldAcrossRestartsOnItsTopicOnly(t *testing.T) {
	inBothModes(t, func(r *rig) {
		r.insert(r.good("a"), r.bad("a"), r.good("a"), r.good("b"), r.row("audit", "a", "{}"))
		first := r.start(usualRoutes)
		r.settle()
		first.stop()
		r.insert(r.good("a"), r.good("b"))
		r.start(usualRoutes)
		r.settle()

		r.expect("orders", idsByKey{"a": {"1"}, "b": {"4", "7"}}, reasonsByID{"2": "invalid_payload", "3": "held", "6": "held"})
		if diff := cmp.Diff(idsByKey{"a": {"5"}}, r.delivered("audit")); diff != "" {
			r.Error(diff)
		}
	})
}

func TestContinueRouteHoldsNothing(t *testing.T) {
	r := newRig(t)
	r.insert(r.bad("a"), r.good("a"))
	r.start("routes: [{topic: orders, on_failure: continue}]")
	r.settle()
	r.expect("orders", idsByKey{"a": {"2"}}, reasonsByID{"1": "invalid_payload"})
}

func TestAnotherPipelinesLettersHoldNothing(t *testing.T) {
	r := newRig(t)
	r.insert(r.bad("a"))
	other := r.start("name: other\nsource: {topics: [" + rawTopic + "], group: " + group + "}\ndead_letter: {topic: " + letterTopic + "}\n" + usualRoutes)
	r.settle()
	other.stop()
	r.insert(r.good("a"))
	r.start(usualRoutes)
	r.settle()
	r.expect("orders", idsByKey{"a": {"2"}}, reasonsByID{"1": "invalid_payload"})
}

func (r *rig) rewind() {
	r.Helper()
	var offsets kadm.Offsets
	for partition := range int32(3) {
		offsets.AddOffset(rawTopic, partition, 0, -1)
	}
	r.must(r.admin.CommitAllOffsets(r.Context(), group, offsets))
}

func TestReadingAgainKeepsOneLetterAndClosesThoseThatNowPass(t *testing.T) {
	inBothModes(t, func(r *rig) {
		r.insert(r.good("a"), r.bad("a"), r.good("a"))
		for range 2 {
			in := r.start(usualRoutes)
			r.settle()
			in.stop()
			r.rewind()
		}
		r.expect("orders", idsByKey{"a": {"1", "1"}}, reasonsByID{"2": "invalid_payload", "3": "held"})

		r.register("orders-value", noteSchema)
		r.insert(r.good("a"))
		r.start(usualRoutes)
		r.settle()
		r.expect("orders", idsByKey{"a": {"1", "1", "1", "2", "3", "4"}}, reasonsByID{})
	})
}

func TestSchemaRegisteredAMomentAgoIsNotMissed(t *testing.T) {
	r := newRig(t)
	r.insert(r.good("a"))
	r.start(usualRoutes)
	r.settle()
	id := r.register("orders-value", noteSchema)
	r.insert(r.bad("a"))
	r.settle()
	r.expect("orders", idsByKey{"a": {"1", "2"}}, reasonsByID{})
	if got := r.read("orders")[1].Value[4]; int(got) != id {
		t.Errorf("written with schema %d, want %d", got, id)
	}
}

func TestFloodOfFailuresDoesNotFloodTheLog(t *testing.T) {
	r := newRig(t)
	var rows []embedded.Row
	for n := range 3000 {
		rows = append(rows, r.bad(fmt.Sprint("key-", n)))
	}
	r.insert(rows...)
	in := r.start(usualRoutes)
	r.settle()
	if letters, lines := len(r.letters()), strings.Count(in.logged(), "\n"); letters != 3000 || lines > 100 {
		t.Errorf("%d letters and %d log lines", letters, lines)
	}
}

func TestInstancesJoinAndLeaveUnderLoadWithNoRepeatOrDisorder(t *testing.T) {
	inBothModes(t, func(r *rig) {
		want := idsByKey{}
		load := func() {
			var rows []embedded.Row
			for n := range 2000 {
				row := r.good(fmt.Sprint("key-", n%37))
				rows, want[row.PartitionKey] = append(rows, row), append(want[row.PartitionKey], row.ID)
			}
			r.insert(rows...)
		}
		load()
		first := r.start(usualRoutes)
		first.awaitReady()
		second := r.start(usualRoutes)
		r.eventually("the second instance has partitions", func() bool {
			load()
			return strings.Contains(second.logged(), "partitions assigned")
		})
		load()
		first.stop()
		load()
		r.settle()
		r.expect("orders", want, reasonsByID{})
	})
}

func TestEventIDDoesNotStandInForARequiredCorrelationID(t *testing.T) {
	r := newRig(t)
	r.insert(r.good("a"))
	r.start("routes: [{topic: orders, require_headers: [correlation_id]}]")
	r.settle()
	r.expect("orders", idsByKey{}, reasonsByID{"1": "invalid_event"})
}

func TestMessageRegisteredAMomentAgoIsNotTakenForAnother(t *testing.T) {
	r := newRig(t)
	const placed = `{"type":"record","name":"OrderPlaced","fields":[{"name":"n","type":"long"}]}`
	r.register("orders-value", "["+placed+"]")
	r.insert(r.good("a"))
	r.start(usualRoutes)
	r.settle()
	id := r.register("orders-value", "["+placed+","+strings.Replace(placed, "Placed", "Paid", 1)+"]")
	paid, other := r.good("a"), r.good("a")
	paid.EventType, other.EventType = "OrderPaid", "Unnamed"
	r.insert(paid, other)
	r.settle()
	for i, branch := range []byte{2, 0} {
		if got := r.read("orders")[i+1].Value; int(got[4]) != id || got[5] != branch {
			t.Errorf("event %d is written as %x", i+2, got)
		}
	}
}
