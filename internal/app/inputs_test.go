package app_test

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kgo"
)

const changeSchema = `{"type":"record","name":"Envelope","fields":[
	{"name":"after","type":{"type":"record","name":"Value","fields":[
		{"name":"id","type":"long"}, {"name":"event_type","type":"string"}, {"name":"partition_key","type":"string"}, {"name":"payload","type":"bytes"}]}},
	{"name":"source","type":{"type":"record","name":"Source","fields":[{"name":"sequence","type":"string"}]}},
	{"name":"op","type":"string"}]}`

func framed(id int, body ...byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)), body...)
}

// avroChange is an insert of key "k" from a connector with AvroConverter.
func (r *rig) avroChange(schemaID, eventID int, payload []byte) *kgo.Record {
	r.Helper()
	codec, err := goavro.NewCodec(changeSchema)
	r.must(err)
	value, err := codec.BinaryFromNative(framed(schemaID), map[string]any{
		"after":  map[string]any{"id": eventID, "event_type": "Placed", "partition_key": "k", "payload": payload},
		"source": map[string]any{"sequence": fmt.Sprintf(`["%d","%d"]`, eventID, eventID)}, "op": "c",
	})
	r.must(err)
	return &kgo.Record{Topic: rawTopic, Key: framed(77, 2, 'k'), Value: value}
}

func TestRawAvroWaitsForTheRegistryAndDropsRepeatsAfterARestart(t *testing.T) {
	r := newRig(t)
	const routes = "routes: [{topic: orders}]\n"
	rawID, serialised := r.register(rawTopic+"-value", changeSchema), framed(r.register("orders-value", orderSchema), 4)
	var down atomic.Bool
	r.Registry.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
		refuse := down.Load() && strings.HasPrefix(request.URL.Path, "/schemas/ids/")
		if refuse {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return refuse
	})
	down.Store(true)
	router := r.start(routes)
	r.produce(r.avroChange(rawID, 1, []byte(`{"n":1}`)), r.avroChange(rawID, 2, serialised))
	router.awaitUnready("HTTP 503")
	if letters := r.reasons(); len(letters) > 0 || r.lag() != 2 {
		t.Fatalf("in the outage, letters %v and lag %d", letters, r.lag())
	}
	down.Store(false)
	r.settle()
	router.stop()

	r.produce(r.avroChange(rawID, 2, serialised), r.avroChange(999, 3, nil), r.avroChange(rawID, 4, []byte(`{"n":4}`)))
	r.start(routes)
	r.settle()
	if diff := cmp.Diff(map[string][]string{"k": {"1", "2", "4"}}, r.delivered("orders")); diff != "" {
		t.Error(diff)
	}
	if got := r.read("orders")[1].Value; string(got) != string(serialised) {
		t.Errorf("the serialised payload became %q", got)
	}
	letters := r.read(letterTopic)
	if len(letters) != 1 || header(letters[0], "dlq_reason") != "undecodable" || !strings.Contains(header(letters[0], "dlq_error"), "schema id 999") {
		t.Errorf("letters: %v", r.reasons())
	}
}

func TestSeveralSourceTopicsAndEachSubjectConvention(t *testing.T) {
	r := newRig(t)
	r.createTopic("other.raw", 1)
	r.createTopic("pay", 1)
	record := func(name string) string { return strings.Replace(orderSchema, "Order", name, 1) }
	ids := map[string]int{
		"Placed": r.register("shop.Placed", record("shop.Placed")), "Cancelled": r.register("shop.Cancelled", record("shop.Cancelled")),
		"Paid": r.register("pay-shop.Paid", record("shop.Paid")),
	}
	for eventType, topic := range map[string]string{"Placed": "orders", "Cancelled": "orders", "Paid": "pay"} {
		row := r.row(topic, "k", `{"n":1}`)
		row.EventType = eventType
		raw := r.record(row)
		if topic == "pay" {
			raw.Topic = "other.raw"
		}
		r.produce(raw)
	}
	r.start("source: {topics: [" + rawTopic + ", other.raw]}\n" +
		`routes: [{topic: orders, subject: "shop.{event_type}"}, {topic: pay, subject: "{topic}-shop.{event_type}"}]`)
	r.eventually("all three arrive", func() bool { return len(r.read("orders"))+len(r.read("pay")) == 3 })
	for _, routed := range append(r.read("orders"), r.read("pay")...) {
		if eventType := header(routed, "event_type"); string(routed.Value) != string(framed(ids[eventType], 2)) {
			t.Errorf("%s is %q", eventType, routed.Value)
		}
	}
}

func TestAVersionThatIsNotRegisteredIsReportedAtTheStart(t *testing.T) {
	newRig(t).start("routes: [{topic: orders, versions: {1: 1, 2: 5}}]").awaitLog("has no version 5")
}
