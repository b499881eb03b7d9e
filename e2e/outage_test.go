package e2e

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/segmentio/kafka-go"

	"github.com/outboxrouter/outbox-router/e2e/await"
	"github.com/outboxrouter/outbox-router/e2e/pipeline"
	"github.com/outboxrouter/outbox-router/e2e/stack"
	"github.com/outboxrouter/outbox-router/e2e/witness"
	"github.com/outboxrouter/outbox-router/e2e/workload"
)

func TestSIGTERMUnderLoadLosesAndRepeatsNothing(t *testing.T) {
	f := startPipeline(t, "")
	stopTraffic := f.startTraffic()
	for i := range 5 {
		// Each router meets a backlog as well as live traffic, so the signal finds it at work.
		end, err := f.Kafka.End(t.Context(), f.RawTopic())
		check(t, err)
		check(t, f.AwaitRecords(t.Context(), f.RawTopic(), int(end)+3000))
		router := f.launchRouter()
		f.awaitMoreOrders(1 + i*1000)
		f.stopRouter(router)
		f.expectEmptyGroup()
	}
	stopTraffic()
	f.awaitDrained(f.startRouter())

	check(t, f.auditOrders().Err())
	f.expectLetters(nil)
}

func TestKafkaOutageDeadLettersNothing(t *testing.T) {
	// Patience is for missing topics. An outage that outlasts it must not count as one.
	f := startPipeline(t, "dead_letter: {patience: 1s}")
	running := f.startRouter()
	stopTraffic := f.startTraffic()
	check(t, f.AwaitStoredOffset(t.Context()))
	f.awaitMoreOrders(1000)

	disrupt(t, stack.Kafka, f.stack.Kill)
	latecomer := f.launchRouter()
	f.expectWaiting(latecomer, f.Brokers[0])
	f.expectWaiting(running, f.Brokers[0])
	stopTraffic()

	check(t, f.stack.Start(t.Context(), stack.Kafka))
	check(t, errors.Join(running.AwaitReady(t.Context()), latecomer.AwaitReady(t.Context())))
	check(t, f.AwaitRecords(t.Context(), f.RawTopic(), f.rows))
	// Debezium may repeat itself, so the count of records does not prove that all have come.
	f.eventually("every event in the raw topic", func() error { return f.auditRaw().Err(witness.Duplicated, witness.OutOfOrder) })
	f.awaitDrained(running)

	check(t, errors.Join(f.auditRaw().Err(witness.Duplicated), f.auditOrders().Err(witness.Duplicated)))
	f.expectLetters(nil)
}

func TestRegistryOutageDeadLettersNothing(t *testing.T) {
	f := startPipeline(t, "dead_letter: {patience: 1s}")
	registry := strings.TrimPrefix(f.RegistryURL, "http://")

	// A router that has no schema yet waits.
	disrupt(t, stack.Registry, f.stack.Kill)
	f.commitOrders(orders(500)...)
	check(t, f.AwaitRecords(t.Context(), f.RawTopic(), f.rows))
	router := f.launchRouter()
	f.expectWaiting(router, registry)
	f.expectLetters(nil)
	check(t, f.stack.Start(t.Context(), stack.Registry))
	check(t, router.AwaitReady(t.Context()))
	f.awaitDrained(router)

	// One that has it goes on.
	disrupt(t, stack.Registry, f.stack.Kill)
	f.commitOrders(orders(500)...)
	f.awaitDrained(router)

	// But it cannot know that no newer schema takes this event, so its partition waits and the others flow.
	doubtful := workload.BadOrder("doubtful", 1)
	f.commit(doubtful)
	check(t, f.AwaitRecords(t.Context(), f.RawTopic(), f.rows))
	f.commitOrders(orders(500)...)
	check(t, f.AwaitRecords(t.Context(), f.Topic("orders"), 1300))
	check(t, router.AwaitUnready(t.Context()))
	f.expectLetters(nil)

	check(t, f.stack.Start(t.Context(), stack.Registry))
	f.awaitDrained(router)
	check(t, router.AwaitReady(t.Context()))
	check(t, f.auditOrders().Err())
	f.expectLetters(map[string]string{doubtful.ID: "invalid_payload"})
}

// expectWaiting demands a router that is alive and unready, and whose log names the address it waits for.
func (f *fixture) expectWaiting(router *pipeline.Router, addr string) {
	f.t.Helper()
	check(f.t, router.AwaitUnready(f.t.Context()))
	check(f.t, await.Answers(f.t.Context(), router.URL+"/healthz", http.StatusOK))
	f.awaitLog(router, addr)
}

// expectEmptyGroup demands that stopped routers left their group, and not that their sessions ran out.
func (f *fixture) expectEmptyGroup() {
	f.t.Helper()
	described, err := f.Kafka.Client.DescribeGroups(f.t.Context(), &kafka.DescribeGroupsRequest{GroupIDs: []string{f.Group()}})
	check(f.t, err)
	if group := described.Groups[0]; group.GroupState != "Empty" {
		f.t.Fatalf("the group is %s after the router's exit: %v", group.GroupState, group.Error)
	}
}
