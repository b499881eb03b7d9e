package e2e

import (
	"errors"
	"fmt"
	"testing"

	"github.com/segmentio/kafka-go"

	"github.com/outboxrouter/outbox-router/e2e/pipeline"
	"github.com/outboxrouter/outbox-router/e2e/workload"
)

func TestExactlyOnceRoutesReplaysAndReleases(t *testing.T) {
	t.Parallel()
	f := startPipeline(t, "delivery: exactly_once")
	first, second := f.startRouter(), f.startRouter()
	f.awaitLog(second, "partitions assigned")

	mended, removed := workload.BadOrder("mended", 1), workload.BadOrder("removed", 2)
	behind := []workload.Row{workload.Order("mended", 3), workload.Order("removed", 4)}
	f.commit(mended, removed)
	f.commit(behind...)
	f.commitOrders(orders(2000)...)
	f.awaitDrained(first)
	check(t, f.auditOrders().Err())
	letters := f.expectLetters(map[string]string{mended.ID: "invalid_payload", removed.ID: "invalid_payload", behind[0].ID: "held", behind[1].ID: "held"})

	mended.Payload = workload.Order("mended", 1).Payload
	check(t, f.WriteFile("mended.json", mended.Payload))
	_, err := f.Run(t.Context(), "dlq", "replay", "--id", mended.ID, "--payload", "mended.json")
	check(t, err)
	mended.Headers["replay_edited"] = "true"
	f.expectReplayed(mended, behind[0])
	check(t, f.auditOrders().Err())

	// A replay that dies after closing a letter leaves what it held back to the routers.
	f.produce(kafka.Message{Topic: f.DeadLetterTopic(), Key: letters[removed.ID].Key})
	f.expectReplayed(behind[1])
	f.eventually("the release of the held letter", func() error { return f.auditOrders().Err() })

	f.stopRouter(first)
	f.commitOrders(orders(500)...)
	f.commitOrders(workload.Order("mended", 5), workload.Order("removed", 6))
	f.awaitDrained(second)
	check(t, errors.Join(f.auditOrders().Err(), f.neverRestarted(second)))
}

// expectReplayed expects rows on the orders topic, marked as replayed once.
func (f *fixture) expectReplayed(rows ...workload.Row) {
	for _, row := range rows {
		event := row.Event(row.Payload)
		event.Headers["replay_count"] = "1"
		f.orders.Add(event)
	}
}

// neverRestarted shows that no transaction of the router has failed.
func (f *fixture) neverRestarted(router *pipeline.Router) error {
	restarts, err := router.Metric(f.t.Context(), "outbox_router_stream_restarts_total", "")
	if restarts > 0 {
		return fmt.Errorf("the router has started again %v times", restarts)
	}
	return err
}

func (f *fixture) produce(message kafka.Message) {
	f.t.Helper()
	writer := kafka.Writer{
		Addr: f.Kafka.Client.Addr, Transport: f.Kafka.Client.Transport, RequiredAcks: kafka.RequireAll, BatchSize: 1, BatchBytes: 8 << 20,
	}
	defer writer.Close()
	check(f.t, writer.WriteMessages(f.t.Context(), message))
}
