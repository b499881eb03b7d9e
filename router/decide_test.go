package router_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/router"
)

func sampleRow() router.Row {
	return router.Row{ID: []byte("e1"), EventType: []byte("Placed"), Topic: []byte("orders"), PartitionKey: []byte("k"), Payload: []byte("{}")}
}

func decide(row router.Row, routes ...router.Route) router.Decision {
	r := router.New(router.Options{Routes: routes, TopicPrefix: "prod.", Reserved: []string{"prod.raw"}})
	known := &router.Topic{MaxBytes: 1 << 20}
	facts := router.Facts{Topics: map[string]*router.Topic{"prod.orders": known, "prod.pay": known, "prod.pay.eu": known}}
	return r.Decide(&row, facts, new(router.Workspace))
}

func unchecked() router.Route { return router.Route{Topic: "orders", Subject: router.NoSubject} }

func TestFirstMatchingRouteWins(t *testing.T) {
	routes := []router.Route{
		{Topic: "orders", EventTypes: []string{"Placed"}, Subject: "placed"},
		{Topic: "pay*", EventTypes: []string{"Paid"}, Subject: "{topic}-{event_type}"},
		{Topic: "pay", EventTypes: []string{"Paid", "Refunded"}, Subject: "pay-{event_type}-v{event_version}"},
		{Topic: "*", EventTypes: []string{"Any", ":.ctx:x", "..", "{topic}"}, Subject: "{event_type}"},
	}
	for _, c := range []struct{ topic, eventType, want string }{
		{"orders", "Placed", "prod.orders needs placed, configured"},
		{"", "Placed", "prod.orders needs placed, configured"},
		{"pay", "Paid", "prod.pay needs prod.pay-Paid"},
		{"pay.eu", "Paid", "prod.pay.eu needs prod.pay.eu-Paid"},
		{"", "Paid", "prod.pay needs pay-Paid-v2"},
		{"pay", "Refunded", "prod.pay needs pay-Refunded-v2"},
		{"orders", "{topic}", "prod.orders needs {topic}, configured"},
		{"new", "Any", "prod.new needs prod.new"},
		{"orders", "Other", "no_route, holds prod.orders"},
		{"", "Any", "no_route"},
		{"raw", "Any", "no_route"},
		{"outbox.dlq", "Any", "no_route"},
		{"orders.retry.5m", "Any", "no_route"},
		{"connect-offsets", "Any", "no_route"},
		{"app-store-changelog", "Any", "no_route"},
		{"two words", "Any", "no_route"},
		{strings.Repeat("x", 245), "Any", "no_route"},
		{"orders", ":.ctx:x", "invalid_event, holds prod.orders"},
		{"orders", "..", "invalid_event, holds prod.orders"},
	} {
		row := sampleRow()
		row.Topic, row.EventType, row.EventVersion = []byte(c.topic), []byte(c.eventType), []byte("2")
		d := decide(row, routes...)
		got := string(d.Reason)
		switch {
		case d.Action == router.LookUp && d.Basis.Configured:
			got = d.Topic + " needs " + d.Basis.Name + ", configured"
		case d.Action == router.LookUp:
			got = d.Topic + " needs " + d.Basis.Name
		case d.Holds:
			got += ", holds " + d.Topic
		}
		if got != c.want {
			t.Errorf("topic %q, type %q: %s, want %s", c.topic, c.eventType, got, c.want)
		}
	}
}

func TestARowWithNoTopicIsNeverRoutedByAGuess(t *testing.T) {
	orders, audit := router.Route{Topic: "orders"}, router.Route{Topic: "audit"}
	payments := router.Route{Topic: "payments", EventTypes: []string{"Paid"}}
	for _, c := range []struct {
		eventType string
		routes    []router.Route
		want      string
	}{
		{"Placed", []router.Route{payments, orders, {Topic: "*"}}, "prod.orders"},
		{"Paid", []router.Route{orders, audit, payments}, "prod.payments"},
		{"Placed", []router.Route{orders, payments, audit}, "both orders and audit take any type"},
		{"Placed", []router.Route{payments}, "no route takes event type"},
	} {
		row := sampleRow()
		row.Topic, row.EventType = nil, []byte(c.eventType)
		for i := range c.routes {
			c.routes[i].Subject = "any"
		}
		d := decide(row, c.routes...)
		if d.Topic != c.want && (d.Reason != event.NoRoute || !strings.Contains(d.Err.Error(), c.want)) {
			t.Errorf("%s by %v: topic %q, %v; want %s", c.eventType, c.routes, d.Topic, d.Err, c.want)
		}
	}
}

func TestInvalidEvents(t *testing.T) {
	for want, spoil := range map[string]func(*router.Row){
		"no id":             func(r *router.Row) { r.ID = nil },
		"no event_type":     func(r *router.Row) { r.EventType = []byte{} },
		"null or empty":     func(r *router.Row) { r.PartitionKey = []byte{} },
		"limit is 8192":     func(r *router.Row) { r.PartitionKey = make([]byte, router.MaxKeyBytes+1) },
		"no payload":        func(r *router.Row) { r.Payload = nil },
		"created_at":        func(r *router.Row) { r.CreatedAt = []byte("infinity") },
		"not a JSON object": func(r *router.Row) { r.Headers = []byte(`["a"]`) },
		"header tenant_id":  func(r *router.Row) { r.Headers = []byte(`{"tenant_id":""}`) },
		"more than 256":     func(r *router.Row) { r.Headers = []byte("{" + strings.Repeat(`"a":1,`, 256) + `"a":1}`) },
		"limit is 262144":   func(r *router.Row) { r.Headers = []byte(`{"a":"` + strings.Repeat("x", 256<<10) + `"}`) },
	} {
		row := sampleRow()
		row.Headers = []byte(`{"tenantId":"t"}`)
		route := unchecked()
		route.RequireHeaders = []string{"X-Tenant-ID"}
		if d := decide(row, route); d.Action != router.Publish {
			t.Fatal(d.Err)
		}
		spoil(&row)
		if d := decide(row, route); d.Reason != event.InvalidEvent || !strings.Contains(d.Err.Error(), want) {
			t.Errorf("%s: %s, %v", want, d.Reason, d.Err)
		}
	}
}

func TestHeaders(t *testing.T) {
	const trace = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	for object, want := range map[string]string{
		`null`:                  "correlation_id=e1",
		`{"correlation_id":""}`: "correlation_id=e1",
		`{"X-Correlation-Id":"a","causationId":"b","tenant-id":"c","X-Request-Id":"d"}`:               "correlation_id=a causation_id=b tenant_id=c X-Request-Id=d",
		`{"correlationId":"other","correlation_id":"own","CORRELATION_ID":"third"}`:                   "correlation_id=own",
		`{"s":"é\n\"","n":9007199254740993,"d":1.50,"o":{"a": [1, true]},"z":null}`:                   "s=é\n\" n=9007199254740993 d=1.50 o={\"a\":[1,true]} correlation_id=e1",
		`{"event_id":"x","Event_Time":"x","dlq_reason":"x","__value_schema_id":"x","replay_count":1}`: "correlation_id=e1",
		`{"TraceParent":"` + trace + `","tracestate":"a=b"}`:                                          "traceparent=" + trace + " tracestate=a=b correlation_id=e1",
		`{"traceparent":"nonsense","tracestate":"a=b"}`:                                               "correlation_id=e1 (trace dropped)",
		`{"tracestate":"a=b"}`: "correlation_id=e1",
	} {
		row := sampleRow()
		row.Headers, row.CreatedAt = []byte(object), []byte("2027-01-02T17:00:00.123456+07:00")
		d := decide(row, unchecked())
		var got []string
		for _, header := range d.Headers {
			got = append(got, fmt.Sprintf("%s=%s", header.Key, header.Value))
		}
		if d.TraceDropped {
			got = append(got, "(trace dropped)")
		}
		want = "event_id=e1 event_type=Placed event_time=2027-01-02T10:00:00.123456Z " + want
		if diff := cmp.Diff(want, strings.Join(got, " ")); diff != "" || d.Action != router.Publish {
			t.Errorf("%s: %v\n%s", object, d.Err, diff)
		}
	}
}

func TestConfiguredNames(t *testing.T) {
	got := router.New(router.Options{TopicPrefix: "p.", Routes: []router.Route{
		{Topic: "a", Subject: "{topic}-{event_type}", EventTypes: []string{"X", "Y"}},
		{Topic: "a", Subject: "{event_type}"},
		{Topic: "b*", Subject: "{topic}-value"},
		{Topic: "c*", Subject: "shared"},
		{Topic: "d", Subject: router.NoSubject},
	}}).Configured()
	if want := "[{topic p.a true} {topic p.d true} {subject p.a-X true} {subject p.a-Y true} {subject shared true}]"; fmt.Sprint(got) != want {
		t.Errorf("%v, want %s", got, want)
	}
}

func TestDecisionsKeepTheirBytesWhileTheWorkspaceFills(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	r := router.New(router.Options{Routes: []router.Route{unchecked()}})
	facts := router.Facts{Topics: map[string]*router.Topic{"orders": {}}}
	var space router.Workspace
	for range 3 {
		var decisions []router.Decision
		var payloads []string
		for n := range 2000 {
			payload := strings.Repeat(string(rune('a'+n%26)), random.IntN(1<<random.IntN(17)))
			row := sampleRow()
			row.Payload = []byte(payload)
			row.Headers = []byte("{")
			for h := range random.IntN(30) {
				row.Headers = fmt.Appendf(row.Headers, `"h%d":0,`, h)
			}
			row.Headers = fmt.Appendf(row.Headers, `"n":%d}`, n)
			decisions, payloads = append(decisions, r.Decide(&row, facts, &space)), append(payloads, payload)
			clear(row.Payload)
			clear(row.Headers)
		}
		for n, d := range decisions {
			if d.Value == nil || string(d.Value) != payloads[n] || string(event.HeaderValue(d.Headers, "n")) != fmt.Sprint(n) {
				t.Fatalf("decision %d was overwritten", n)
			}
		}
		space.Reset()
	}
}

func TestBatchBytesAgreesWithKafkasEncoding(t *testing.T) {
	for _, size := range []int{0, 40, 63, 64, 8191, 8192, 1 << 20} {
		value := make([]byte, size)
		record := kmsg.Record{Key: []byte("key"), Value: value, Headers: []kmsg.Header{{Key: "name", Value: value}}}
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		batch := kmsg.RecordBatch{Records: record.AppendTo(nil)}
		if got, want := router.BatchBytes(record.Key, value, []event.Header{{Key: "name", Value: value}}), len(batch.AppendTo(nil)); got != want {
			t.Errorf("value of %d bytes: %d, want %d", size, got, want)
		}
	}
}

func FuzzHeaders(f *testing.F) {
	f.Add(`{"correlationId":"a","traceparent":"00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01","n":[1,{"a":null}]}`)
	f.Add(`{"dlq_reason":"\ud83d\ude00","":""}`)
	f.Fuzz(func(t *testing.T, object string) {
		row := sampleRow()
		row.Headers = []byte(object)
		seen := map[string]bool{}
		for i, header := range decide(row, unchecked()).Headers {
			if seen[header.Key] || i > 1 && event.Reserved(header.Key) || !utf8.ValidString(header.Key) || !utf8.Valid(header.Value) {
				t.Errorf("header %q", header)
			}
			seen[header.Key] = true
		}
	})
}
