package e2e

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/outboxrouter/outbox-router/e2e/witness"
	"github.com/outboxrouter/outbox-router/e2e/workload"
)

func TestConcurrentTransactionsArriveOnceAndInOrder(t *testing.T) {
	const (
		good     = 100_000
		bad      = 100
		badEvery = (good + bad) / bad
	)
	f := startPipeline(t, "routes: [{topic: orders, schema_file: order.avsc, require_headers: [tenant_id]}]")
	router := f.startRouter()

	reasons := map[string]string{}
	rolledBack, err := workload.Traffic{
		Events: good + bad,
		Row: func(n int) workload.Row {
			if n%badEvery == 0 {
				row, _ := badEvent(n / badEvery)
				return row
			}
			// So few keys that open transactions nearly always share some.
			return workload.Order(fmt.Sprint("käufer-", n%257), n)
		},
		Committed: func(n int, row workload.Row) {
			f.rows++
			if n%badEvery == 0 {
				_, reasons[row.ID] = badEvent(n / badEvery)
			} else {
				f.orders.Add(row.Event(row.Payload))
			}
		},
	}.Run(t.Context(), f.DB)
	check(t, err)
	if f.orders.Len() != good || len(reasons) != bad || rolledBack == 0 {
		t.Fatalf("the traffic had %d good, %d bad and %d rolled-back events", f.orders.Len(), len(reasons), rolledBack)
	}
	f.awaitDrained(router)

	// A rolled-back or bad event on the topic would count as invented.
	check(t, f.auditOrders().Err())
	f.expectLetters(reasons)
	f.expectOutcomes(router, map[string]int{"routed": good, "dead_lettered": bad})
	t.Logf("%d events delivered, %d dead-lettered, %d rolled back", good, bad, rolledBack)
}

// badEvent returns an event on a key of its own, and the reason why it must fail.
func badEvent(n int) (row workload.Row, reason string) {
	key := fmt.Sprint("bad-", n)
	row = workload.Order(key, n)
	switch n % 4 {
	case 0:
		return workload.BadOrder(key, n), "invalid_payload"
	case 1:
		row.Payload = `{"surprise": true, ` + row.Payload[1:]
		return row, "invalid_payload"
	case 2:
		row.Topic = "nowhere"
		return row, "no_route"
	default:
		delete(row.Headers, "tenant_id")
		return row, "invalid_event"
	}
}

func TestJSONSchemaRoutePassesValidPayloadsUnchanged(t *testing.T) {
	t.Parallel()
	f := newPipeline(t, "routes: [{topic: payments, schema_file: payment.json, on_failure: continue}]")
	check(t, f.WriteFile("payment.json", `{
		"$schema": "http://json-schema.org/draft-07/schema#",
		"type": "object", "required": ["amount"],
		"properties": {"amount": {"type": "number", "minimum": 0}}
	}`))
	f.setUp()
	router := f.startRouter()

	// These are written as PostgreSQL prints jsonb, so they are also the bytes to expect.
	first := workload.NewRow("payments", "account-1", `{"note": "東京 \"x\"", "amount": 12.50}`)
	negative := workload.NewRow("payments", "account-1", `{"amount": -1}`)
	last := workload.NewRow("payments", "account-1", `{"amount": 9007199254740993}`)
	f.commit(first, negative, last)
	f.awaitDrained(router)

	id, err := f.SchemaID(t.Context(), "payments")
	check(t, err)
	payments := witness.NewLedger()
	payments.Add(first.Event(first.Payload), last.Event(last.Payload))
	findings, err := payments.Check(t.Context(), f.Kafka, f.Topic("payments"), witness.Framed(id, witness.Verbatim))
	check(t, err)
	check(t, findings.Err())
	f.expectLetters(map[string]string{negative.ID: "invalid_payload"})
}

func TestEnvelopesWithSchemas(t *testing.T) {
	t.Parallel()
	f := startPipeline(t, `connect: {config: {key.converter.schemas.enable: "true", value.converter.schemas.enable: "true"}}`)
	router := f.startRouter()
	f.commitOrders(orders(500)...)
	f.awaitDrained(router)

	f.expectRaw(`{"schema":`, 500)
	check(t, f.auditOrders().Err())
	f.expectLetters(nil)
}

func TestSnapshotRowsAreEventsUnlessPublished(t *testing.T) {
	t.Parallel()
	f := newPipeline(t, "")
	published := workload.Order("key-0", 0)
	published.Status = "PUBLISHED"
	f.commit(published)
	f.commitOrders(orders(100)...)
	f.setUp()
	f.commitOrders(orders(100)...)
	router := f.startRouter()
	f.awaitDrained(router)

	f.expectRaw(`"op":"r"`, 101)
	check(t, f.auditOrders().Err())
	f.expectLetters(nil)
	f.expectOutcomes(router, map[string]int{"routed": 200, "skipped": 1})
}

func TestHeadersTakeTheirStandardNames(t *testing.T) {
	t.Parallel()
	f := startPipeline(t, "")
	router := f.startRouter()
	respelt, bare := workload.Order("key-1", 1), workload.Order("key-2", 2)
	respelt.Headers = workload.Headers{"X-Correlation-Id": "c-1", "causationId": "c-0", "region": "eu", "event_id": "forged", "traceparent": "junk"}
	bare.Headers = workload.Headers{}
	f.commit(respelt, bare)
	f.awaitDrained(router)

	respelt.Headers = workload.Headers{"correlation_id": "c-1", "causation_id": "c-0", "region": "eu"}
	bare.Headers = workload.Headers{"correlation_id": bare.ID}
	f.orders.Add(respelt.Event(respelt.Payload), bare.Event(bare.Payload))
	check(t, f.auditOrders().Err())
}

func TestDefaultRawKeysPauseSeveralPartitions(t *testing.T) {
	t.Parallel()
	f := startPipeline(t, `connect: {config: {message.key.columns: ""}}`)
	router := f.startRouter()
	f.commitOrders(orders(500)...)
	check(t, f.AwaitRecords(t.Context(), f.RawTopic(), f.rows))

	check(t, router.AwaitUnready(t.Context()))
	f.awaitLog(router, "message.key.columns")
	f.stopRouter(router)
	if routed := f.read(f.Topic("orders")); len(routed) > 0 {
		t.Fatalf("%d events were routed, though their order is unknown", len(routed))
	}

	check(t, f.Configure("source: {ordering: none}"))
	f.awaitDrained(f.startRouter())
	check(t, f.auditOrders().Err(witness.OutOfOrder))
	f.expectLetters(nil)
}

// expectRaw proves that Debezium wrote the form that the test is about.
func (f *fixture) expectRaw(text string, want int) {
	f.t.Helper()
	got := 0
	for _, record := range f.read(f.RawTopic()) {
		if bytes.Contains(record.Value, []byte(text)) {
			got++
		}
	}
	if got != want {
		f.t.Errorf("%d raw records hold %s, want %d", got, text, want)
	}
}
