package main

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/topics"
)

// fakeKafka gives the kafka section of a configuration, and a client.
func fakeKafka(t *testing.T, options ...kfake.Opt) (string, *kgo.Client) {
	t.Helper()
	cluster, err := kfake.NewCluster(options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return fmt.Sprintf("kafka: {brokers: [%q]}\n", cluster.ListenAddrs()[0]), client
}

func plannedTopics(got outcome) []string {
	got.t.Helper()
	var report struct{ Topics []topics.Step }
	got.decode(&report)
	var planned []string
	for _, step := range report.Topics {
		planned = append(planned, fmt.Sprintf("%s %s %dx%d", step.Action, step.Topic, step.Partitions, step.Replication))
	}
	return planned
}

func TestTopicsApplyCreatesEachTopicOnce(t *testing.T) {
	kafka, client := fakeKafka(t, kfake.NumBrokers(3))
	config := configFlag(t, kafka+`
topic_prefix: prod.
routes: [{topic: orders, subject: none}, {topic: "audit.*", subject: none}]
topics:
  defaults: {partitions: 4, retention: 1h, config: {cleanup.policy: "compact,delete"}}
  overrides: {prod.audit.eu: {partitions: 2, retention: forever}, prod.audit.us: }
`)
	for _, run := range [][2]string{{"--dry-run", "create"}, {"--dry-run=false", "create"}, {"--dry-run=false", "none"}} {
		action := run[1]
		want := []string{
			action + " outbox.public.event_outbox 4x3", action + " __debezium-heartbeat.outbox 1x3", action + " prod.orders 4x3",
			action + " prod.audit.eu 2x3", action + " prod.audit.us 4x3", action + " outbox.dlq 1x3",
		}
		if diff := cmp.Diff(want, plannedTopics(invoke(t, "topics", "apply", "--json", run[0], config).expect(exitOK))); diff != "" {
			t.Fatal(diff)
		}
	}

	for name, want := range map[string]string{
		"outbox.public.event_outbox": "delete 604800000 2",
		"prod.orders":                "compact,delete 3600000 2",
		"prod.audit.eu":              "compact,delete -1 2",
		"outbox.dlq":                 "compact -1 2",
	} {
		configs, err := kadm.NewClient(client).DescribeTopicConfigs(t.Context(), name)
		if err != nil {
			t.Fatal(err)
		}
		has := map[string]string{}
		for _, setting := range configs[0].Configs {
			has[setting.Key] = setting.MaybeValue()
		}
		if got := has["cleanup.policy"] + " " + has["retention.ms"] + " " + has["min.insync.replicas"]; got != want {
			t.Errorf("%s has %s, want %s", name, got, want)
		}
	}
}

func TestTopicsApplyAddsPartitionsOnlyWhenAsked(t *testing.T) {
	kafka, _ := fakeKafka(t, kfake.NumBrokers(1), kfake.SeedTopics(2, "orders"))
	config := configFlag(t, kafka+uncheckedRoute+"topics: {overrides: {orders: {partitions: 5, retention: 1s}}}")

	invoke(t, "topics", "apply", config).expect(exitFailure, "has 2 partitions, not 5", "--add-partitions orders", "retention.ms=1000 (was")
	invoke(t, "topics", "apply", config, "--add-partitions", "order").expect(exitUsage)
	invoke(t, "topics", "apply", config, "--add-partitions", "orders").expect(exitOK, "5 (was 2)")
	if got := plannedTopics(invoke(t, "topics", "apply", config, "--json").expect(exitOK))[2]; got != "none orders 5x1" {
		t.Errorf("got %s", got)
	}
}
