package main

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/internal/letters"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

func TestTopicsApplyCreatesTheTopicsOfConsumers(t *testing.T) {
	kafka, _ := fakeKafka(t, kfake.NumBrokers(1))
	config := configFlag(t, kafka+uncheckedRoute+`
topics:
  defaults: {partitions: 4, config: {max.message.bytes: 5000000}}
  overrides: {orders.retry.5m: {partitions: 2}}
  consumed: {orders: {retry_tiers: [5m, 1d]}, foreign: }
`)
	want := []string{
		"create foreign.retry.now 1x1", "create foreign.dlq 1x1",
		"create orders.retry.5m 2x1", "create orders.retry.24h 4x1", "create orders.retry.now 1x1", "create orders.dlq 1x1",
	}
	applied := invoke(t, "topics", "apply", "--json", config).expect(exitOK, `"to": "10000000"`)
	if diff := cmp.Diff(want, plannedTopics(applied)[4:]); diff != "" {
		t.Error(diff)
	}
	for topics, problem := range map[string]string{
		"consumed: {orders: {retry_tiers: [5m, 1m]}}":                    "longer than the one before",
		"consumed: {orders.dlq: }":                                       "no topic of events",
		"consumed: {orders: }, overrides: {orders.dlq: {retention: 1d}}": "must never expire",
	} {
		invoke(t, "topics", "apply", configFlag(t, kafka+uncheckedRoute+"topics: {"+topics+"}")).expect(exitUsage, problem)
	}
}

// The pipeline is named like the topic, so that the router and the consumers share orders.dlq.
func TestTheLettersOfConsumers(t *testing.T) {
	kafka, client := fakeKafka(t, kfake.NumBrokers(1))
	config := configFlag(t, kafka+uncheckedRoute+"name: orders\ntopics: {consumed: {orders: }}")
	invoke(t, "topics", "apply", config).expect(exitOK)
	for _, consumer := range []string{"billing", "orders"} {
		letter := deadletter.Letter{
			Pipeline: consumer, Origin: deadletter.Origin{Source: deadletter.Source{Topic: "orders"}}, Format: deadletter.Consumed,
			Value: []byte(`{"total":5}`), Reason: event.HandlerFailed, Error: "no such \x1b[2J customer", TargetTopic: "orders", FailedAt: time.Now(),
			EventHeaders: []event.Header{{Key: event.HeaderID, Value: []byte("e1")}},
		}
		if err := client.ProduceSync(t.Context(), letters.Record("orders.dlq", &letter)).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	const topic = "--dlq=orders.dlq"
	invoke(t, "dlq", "list", config).expect(exitOK, "No open letters")
	invoke(t, "dlq", "list", config, topic, "--reason=handler_failed").expect(exitOK, "CONSUMER", "billing", "no such")
	invoke(t, "dlq", "show", "e1", config, topic).expect(exitOK, "billing", `{"total":5}`)
	invoke(t, "dlq", "replay", config, topic, "--consumer=billing").expect(exitOK, "1  handed back")
	var left letterSummary
	if invoke(t, "dlq", "list", "--json", config, topic).expect(exitOK).decode(&left); left.Consumer != "orders" {
		t.Errorf("the open letter is %+v", left)
	}
	invoke(t, "dlq", "discard", "--all", "--yes", config, topic).expect(exitOK, "1  discarded")
	invoke(t, "dlq", "list", config, topic).expect(exitOK, "No open letters")

	invoke(t, "dlq", "list", config, "--dlq=orders").expect(exitUsage, "TOPIC.dlq")
	invoke(t, "dlq", "replay", "--all", config, "--dlq=").expect(exitUsage, "TOPIC.dlq")
	invoke(t, "dlq", "list", config, "--consumer=billing").expect(exitUsage, "--dlq")
	invoke(t, "dlq", "list", config, "--dlq=other.dlq").expect(exitFailure, "other.dlq cannot be read")
}
