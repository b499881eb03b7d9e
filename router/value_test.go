package router_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/router"
	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/avro"
	"github.com/outboxrouter/outbox-router/schema/protobuf"
)

// decideUnder knows three subjects: "avro", whose versions 1 and 2 have ids 11 and 12, "proto" with id 21,
// and "union" with id 31.
func decideUnder(t *testing.T, options router.Options, rt router.Route, row router.Row) router.Decision {
	t.Helper()
	first, firstErr := avro.Compile(`{"type":"record","name":"R","fields":[{"name":"n","type":"int"}]}`, nil)
	second, secondErr := avro.Compile(`{"type":"record","name":"R","fields":[{"name":"n","type":"int"},{"name":"m","type":"int","default":2}]}`, nil)
	messages, protoErr := protobuf.Compile(`syntax = "proto3"; message Other { int32 n = 1; } message Placed { int32 n = 2; }`, nil)
	record := func(name string) string {
		return `{"type":"record","name":"` + name + `","fields":[{"name":"n","type":"int"}]}`
	}
	union, unionErr := avro.Compile("["+record("shop.Replaced")+","+record("shop.RePlaced")+","+record("shop.Placed")+","+record("old.Replaced")+"]", nil)
	if err := errors.Join(firstErr, secondErr, protoErr, unionErr); err != nil {
		t.Fatal(err)
	}
	rt.Topic, options.Pipeline = "orders", "shop"
	options.Routes = []router.Route{rt}
	return router.New(options).Decide(&row, router.Facts{Topics: map[string]*router.Topic{"orders": {}}, Subjects: schema.Catalog{
		"avro":  {Versions: []schema.Version{{Number: 2, ID: 12, Type: schema.Avro, Codec: second}, {Number: 1, ID: 11, Type: schema.Avro, Codec: first}}},
		"proto": {Versions: []schema.Version{{Number: 1, ID: 21, Type: schema.Protobuf, Codec: messages}}},
		"union": {Versions: []schema.Version{{Number: 1, ID: 31, Type: schema.Avro, Codec: union}}},
	}}, new(router.Workspace))
}

func valueOf(d router.Decision) string {
	switch {
	case d.Action != router.Publish:
		return string(d.Reason)
	case d.Value == nil:
		return "tombstone"
	}
	return string(d.Value)
}

func TestARouteChoosesItsVersionAndMessage(t *testing.T) {
	const id, one = "\x00\x00\x00\x00", `{"n":1}`
	for _, c := range []struct {
		route         router.Route
		payload, want string
	}{
		{router.Route{Subject: "avro"}, one, id + "\x0c\x02\x04"},
		{router.Route{Subject: "avro", Version: 1}, one, id + "\x0b\x02"},
		{router.Route{Subject: "avro", Version: 1}, `{"n":1,"m":1}`, "invalid_payload"},
		{router.Route{Subject: "avro", Version: 3}, one, "schema_not_found"},
		{router.Route{Subject: "avro", Versions: map[string]int{"7": 1, "8": 2}}, one, id + "\x0b\x02"},
		{router.Route{Subject: "avro", Versions: map[string]int{"8": 2}}, one, "invalid_event"},
		{router.Route{Subject: "proto"}, one, id + "\x15\x02\x02\x10\x01"},
		{router.Route{Subject: "proto", Message: "Other"}, one, id + "\x15\x00\x08\x01"},
		{router.Route{Subject: "union"}, one, id + "\x1f\x04\x02"},
		{router.Route{Subject: "union"}, `{"shop.Placed":{"n":1}}`, id + "\x1f\x04\x02"},
		{router.Route{Subject: "union"}, `{"old.Replaced":{"n":1}}`, "invalid_payload"},
		{router.Route{Subject: "union", Message: "old.Replaced"}, one, id + "\x1f\x06\x02"},
		{router.Route{Subject: "union", Message: "Replaced"}, one, "invalid_payload"},
		{router.Route{Subject: "union", Message: "Placed"}, id + "\x1f\x04\x02", id + "\x1f\x04\x02"},
		{router.Route{Subject: "union", Message: "Placed"}, id + "\x1f\x00\x02", "invalid_payload"},

		{router.Route{Subject: "avro"}, id + "\x0b\x02", id + "\x0b\x02"},
		{router.Route{Subject: "avro", Version: 2}, id + "\x0b\x02", "invalid_payload"},
		{router.Route{Subject: "avro"}, id + "\x15\x02", "invalid_payload"},
		{router.Route{Subject: "avro"}, id + "\x0c\x02", "invalid_payload"},
		{router.Route{Subject: "avro"}, id + "\x0b\x02\x02", "invalid_payload"},
		{router.Route{Subject: "none"}, id + "\xff", id + "\xff"},
	} {
		row := sampleRow()
		row.EventVersion, row.Payload = []byte("7"), []byte(c.payload)
		if d := decideUnder(t, router.Options{}, c.route, row); valueOf(d) != c.want {
			t.Errorf("%+v with %q: got %q (%v), want %q", c.route, c.payload, valueOf(d), d.Err, c.want)
		}
	}
}

func TestEmptyPayloads(t *testing.T) {
	rows := []router.Row{{NullPayload: true}, {Payload: []byte(" ")}, {Payload: []byte("null")}, {Payload: []byte("{}")}, {}}
	for _, c := range []struct {
		eventRouter bool
		route       router.Route
		want        string // for NULL, blank, null, {} and a missing column
	}{
		{false, router.Route{Subject: "none"}, "invalid_event| |null|{}|invalid_event"},
		{false, router.Route{Subject: "none", Tombstones: true}, "tombstone|tombstone|tombstone|{}|invalid_event"},
		{false, router.Route{Subject: "avro", Tombstones: true}, "tombstone|tombstone|tombstone|invalid_payload|invalid_event"},
		{true, router.Route{Subject: "none"}, "tombstone| |null|{}|invalid_event"},
		{true, router.Route{Subject: "none", Tombstones: true}, "tombstone|tombstone|null|{}|invalid_event"},
		{true, router.Route{Subject: "avro"}, "invalid_event|invalid_payload|invalid_payload|invalid_payload|invalid_event"},
	} {
		var got []string
		for _, empty := range rows {
			row := sampleRow()
			row.Payload, row.NullPayload = empty.Payload, empty.NullPayload
			got = append(got, valueOf(decideUnder(t, router.Options{EventRouter: c.eventRouter}, c.route, row)))
		}
		if diff := cmp.Diff(strings.Split(c.want, "|"), got); diff != "" {
			t.Errorf("%+v:\n%s", c, diff)
		}
	}
}

func TestABinaryPayloadIsNeverTakenForText(t *testing.T) {
	for _, c := range []struct {
		route         router.Route
		placed        []router.Placed
		payload, want string
	}{
		{route: router.Route{Tombstones: true}, payload: " \n", want: " \n"},
		{route: router.Route{Tombstones: true}, payload: "", want: "tombstone"},
		{route: router.Route{QuotePayload: true}, payload: "\x08\xff", want: "invalid_event"},
		{placed: []router.Placed{{Name: "rank", Envelope: true, JSON: []byte("7")}}, payload: "\x08\xff", want: "invalid_event"},
	} {
		row := sampleRow()
		row.Payload, row.BinaryPayload, row.Placed, c.route.Subject = []byte(c.payload), true, c.placed, router.NoSubject
		if got := valueOf(decideUnder(t, router.Options{}, c.route, row)); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func headerLines(headers []event.Header) (lines []string) {
	for _, header := range headers {
		lines = append(lines, fmt.Sprintf("%s=%s", header.Key, header.Value))
	}
	return lines
}

func TestWhatEventRoutersConsumersGet(t *testing.T) {
	const traceparent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	row := sampleRow()
	row.EventType, row.PartitionKey, row.Payload = nil, []byte("é\"😀\x1f\n/"), []byte(`{"n": 1}`)
	row.Traceparent, row.Tracestate, row.Headers = []byte(traceparent), []byte("a=1"), []byte(`{"id":"forged"}`)
	row.Placed = []router.Placed{
		{Name: "tenantId", Text: []byte("t")}, {Name: "region"}, {Name: "correlation_id"}, {Name: "rank", Envelope: true, JSON: []byte("7")},
	}
	d := decideUnder(t, router.Options{EventRouter: true, TypeOptional: true}, router.Route{Subject: "none", QuoteKey: true, QuotePayload: true}, row)
	want := []string{
		`"é\"\uD83D\uDE00\u001F\n/"`, `{"payload":"{\"n\": 1}","rank":7}`,
		"event_id=e1", "id=e1", "tenant_id=t", "tenantId=t", "region=", "traceparent=" + traceparent, "tracestate=a=1", "correlation_id=e1",
	}
	if diff := cmp.Diff(want, append([]string{string(d.Key), valueOf(d)}, headerLines(d.Headers)...)); diff != "" {
		t.Error(diff)
	}
}

func TestCloudEventsHeaders(t *testing.T) {
	row := sampleRow()
	row.Payload, row.AggregateID, row.CreatedAt = []byte(`{"n":1}`), []byte("a"), []byte("2027-01-02T10:00:00Z")
	for _, c := range []struct{ subject, headers, source, contentType string }{
		{"none", `{"ce_id":"forged"}`, "/shop", "application/json"},
		{"none", `{"ce_source":"urn:x","content-type":"text/x"}`, "urn:x", "text/x"},
		{"avro", `{"sourceService":"check out","content-type":"text/x"}`, "/check%20out", "application/avro"},
	} {
		row.Headers = []byte(c.headers)
		d := decideUnder(t, router.Options{}, router.Route{Subject: c.subject, CloudEvents: true}, row)
		for name, want := range map[string]string{
			"ce_specversion": "1.0", "ce_id": "e1", "ce_type": "Placed", "ce_time": "2027-01-02T10:00:00Z", "ce_subject": "a",
			"ce_partitionkey": "k", "ce_source": c.source, "content-type": c.contentType,
		} {
			if got := event.HeaderValue(d.Headers, name); string(got) != want {
				t.Errorf("%+v: %s is %q, want %q", c, name, got, want)
			}
		}
	}
}

func TestAFlawedRowHoldsItsKey(t *testing.T) {
	row := sampleRow()
	row.Flaw = errors.New("ambiguous")
	if d := decide(row, unchecked()); d.Reason != event.InvalidEvent || !d.Holds || !errors.Is(d.Err, row.Flaw) {
		t.Errorf("%+v", d)
	}
}
