package debezium_test

import (
	"bytes"
	"os"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/outboxrouter/outbox-router/router"
	"github.com/outboxrouter/outbox-router/router/debezium"
	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/avro"
)

// order is a capture's first streamed insert, with the payload of a typical order.
func order(t testing.TB, name string) []byte {
	t.Helper()
	payload, err := os.ReadFile("../../schema/avro/testdata/order.json")
	must(t, err)
	value := capture(t, name)[1].value
	var record struct {
		After struct {
			Payload jsontext.Value `json:"payload"`
		} `json:"after"`
	}
	must(t, json.Unmarshal(capture(t, "envelope")[1].value, &record))
	quoted, err := json.Marshal(string(bytes.TrimSpace(payload)))
	must(t, err)
	return bytes.Replace(value, record.After.Payload, quoted, 1)
}

// routeOrders returns a function that decodes a raw record and encodes its payload in Avro.
func routeOrders(t testing.TB, value []byte) func() {
	text, err := os.ReadFile("../../schema/avro/testdata/order.avsc")
	must(t, err)
	codec, err := avro.Compile(string(text), nil)
	must(t, err)
	routes := router.New(router.Options{Routes: []router.Route{{Topic: "orders", Subject: "{topic}-value"}}})
	facts := router.Facts{
		Topics:   map[string]*router.Topic{"orders": {MaxBytes: 1 << 20}},
		Subjects: schema.Catalog{"orders-value": {Versions: []schema.Version{{Number: 1, ID: 9, Type: schema.Avro, Codec: codec}}}},
	}
	decoder := newDecoder(t, debezium.EventOutbox())
	var change debezium.Change
	var space router.Workspace
	return func() {
		if err := decoder.Decode(value, &change); err != nil {
			t.Fatal(err)
		}
		if d := routes.Decide(&change.Row, facts, &space); d.Action != router.Publish {
			t.Fatal(d.Err)
		}
		space.Reset()
	}
}

func orderInEachForm(t testing.TB) map[string][]byte {
	return map[string][]byte{
		"json": order(t, "envelope"), "json-with-schema": order(t, "envelope-with-schema"),
		"avro": inAvro(t, order(t, "envelope-with-schema")),
	}
}

func BenchmarkDecodeAndDecide(b *testing.B) {
	for form, value := range orderInEachForm(b) {
		b.Run(form, func(b *testing.B) {
			route := routeOrders(b, value)
			b.ReportAllocs()
			for b.Loop() {
				route()
			}
		})
	}
}

func TestRoutingAnOrderAllocatesNothing(t *testing.T) {
	if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("under the race detector, pools drop what they are given")
	}
	for form, value := range orderInEachForm(t) {
		if allocations := testing.AllocsPerRun(100, routeOrders(t, value)); allocations > 0 {
			t.Errorf("%s: %v allocations", form, allocations)
		}
	}
}
