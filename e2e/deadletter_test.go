package e2e

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"

	"github.com/outboxrouter/outbox-router/e2e/workload"
)

func TestDeadLettersKeepTheRawRecordAndSayWhy(t *testing.T) {
	t.Parallel()
	f := startPipeline(t, "")
	router := f.startRouter()
	began := time.Now().Truncate(time.Second)

	bad, held := workload.BadOrder("key-1", 20), workload.Order("key-1", 21)
	f.commit(bad, held)
	f.commitOrders(workload.Order("key-2", 22))
	f.produceRaw("\xffnot a change event")
	f.awaitDrained(router)

	check(t, f.auditOrders().Err())
	letters := f.expectLetters(map[string]string{bad.ID: "invalid_payload", held.ID: "held", "": "undecodable"})
	raw := map[string][]byte{}
	for _, record := range f.read(f.RawTopic()) {
		raw[fmt.Sprint(record.Topic, "/", record.Partition, "@", record.Offset)] = record.Value
	}
	keys := map[string]bool{}
	for id, letter := range letters {
		keys[string(letter.Key)] = true
		source := letter.Header("dlq_source_topic") + "/" + letter.Header("dlq_source_partition") + "@" + letter.Header("dlq_source_offset")
		if value, ok := raw[source]; !ok || !bytes.Equal(letter.Value, value) {
			t.Errorf("letter %q holds %q, but the raw record %s holds %q", id, letter.Value, source, value)
		}
		if at, err := time.Parse(time.RFC3339, letter.Header("dlq_failed_at")); err != nil || at.Before(began) || at.After(time.Now()) {
			t.Errorf("letter %q has dlq_failed_at %q", id, letter.Header("dlq_failed_at"))
		}
		if letter.Header("dlq_format") == "" || letter.Header("dlq_error") == "" || letter.Header("dlq_pipeline") != f.Name {
			t.Errorf("letter %q lacks its format, error or pipeline: %q", id, letter.Headers)
		}
	}
	if len(keys) != len(letters) || keys[""] {
		t.Errorf("compaction would merge letters with the keys %v", keys)
	}

	want := bad.Event("").Headers
	delete(want, "event_time") // its trailing zeros are free
	want["dlq_target_topic"], want["dlq_attempts"] = f.Topic("orders"), "1"
	for name, value := range want {
		if got := letters[bad.ID].Header(name); got != value {
			t.Errorf("header %s is %q, want %q", name, got, value)
		}
	}
	const badTotal = "2.405"
	if reason := letters[bad.ID].Header("dlq_error"); !strings.Contains(reason, "$.total") || strings.Contains(reason, badTotal) {
		t.Errorf("the error must name the path and not the value: %s", reason)
	}
	if !strings.Contains(bad.Payload, badTotal) || strings.Contains(router.Log(), "Jakarta") {
		t.Errorf("the log must hold nothing of the payload %s", bad.Payload)
	}

	policy, err := f.Kafka.Setting(t.Context(), f.DeadLetterTopic(), "cleanup.policy")
	check(t, err)
	if policy != "compact" {
		t.Errorf("cleanup.policy is %q, so open letters would expire", policy)
	}
}

func TestHeldKeysStayHeldAcrossARestart(t *testing.T) {
	t.Parallel()
	f := startPipeline(t, "")
	router := f.startRouter()
	bad, before, after := workload.BadOrder("stuck", 1), workload.Order("stuck", 2), workload.Order("stuck", 3)

	f.commitOrders(workload.Order("stuck", 0))
	f.commit(bad, before)
	f.commitOrders(orders(100)...)
	f.awaitDrained(router)
	f.stopRouter(router)

	// This one waits in the raw topic, so the new router meets it before anything else.
	f.commit(after)
	f.commitOrders(orders(100)...)
	check(t, f.AwaitRecords(t.Context(), f.RawTopic(), f.rows))
	f.awaitDrained(f.startRouter())

	check(t, f.auditOrders().Err())
	f.expectLetters(map[string]string{bad.ID: "invalid_payload", before.ID: "held", after.ID: "held"})
}

// produceRaw writes to the raw topic behind Debezium's back.
func (f *fixture) produceRaw(value string) {
	f.t.Helper()
	writer := kafka.Writer{Addr: f.Kafka.Client.Addr, Transport: f.Kafka.Client.Transport, RequiredAcks: kafka.RequireAll, BatchSize: 1}
	defer writer.Close()
	check(f.t, writer.WriteMessages(f.t.Context(), kafka.Message{Topic: f.RawTopic(), Value: []byte(value)}))
	f.rows++
}
