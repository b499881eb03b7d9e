package debezium_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"github.com/outboxrouter/outbox-router/router"
	"github.com/outboxrouter/outbox-router/router/debezium"
)

var update = flag.Bool("update", false, "rewrite the golden files") //nolint:gochecknoglobals // flags are parsed before tests run

type captured struct{ key, value []byte }

func capture(t testing.TB, name string) []captured {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name + ".jsonl")
	if err != nil {
		t.Fatal(err)
	}
	var records []captured
	for line := range bytes.Lines(data) {
		var record struct {
			Key   string  `json:"key"`
			Value *string `json:"value"`
		}
		if err := json.Unmarshal(line, &record); err != nil {
			t.Fatal(err)
		}
		records = append(records, captured{key: []byte(record.Key)})
		if record.Value != nil {
			records[len(records)-1].value = []byte(*record.Value)
		}
	}
	return records
}

// outcomes routes a capture with no schema and prints what becomes of each record.
func outcomes(t *testing.T, name string) string { return outcomesOf(t, capture(t, name)) }

func outcomesOf(t *testing.T, records []captured) string {
	routes := router.New(router.Options{Routes: []router.Route{{Topic: "orders", Subject: router.NoSubject}}})
	facts := router.Facts{Topics: map[string]*router.Topic{"orders": {}}}
	var (
		decoder = newDecoder(t, debezium.EventOutbox())
		change  debezium.Change
		space   router.Workspace
		out     strings.Builder
	)
	for _, record := range records {
		if err := decoder.Decode(record.value, &change); err != nil {
			t.Fatal(err)
		}
		if change.Skip != "" {
			fmt.Fprintln(&out, "skip", change.Skip)
			continue
		}
		d := routes.Decide(&change.Row, facts, &space)
		if d.Action != router.Publish {
			t.Fatal(d.Err)
		}
		fmt.Fprintf(&out, "%s %s (%d bytes) %.160s\n", d.Topic, d.Key, len(d.Value), d.Value)
		for _, header := range d.Headers {
			fmt.Fprintf(&out, "  %s: %s\n", header.Key, header.Value)
		}
	}
	return out.String()
}

func TestEveryFormOfTheEnvelopeGivesTheSameOutcomes(t *testing.T) {
	const golden = "testdata/event_outbox.golden"
	if *update {
		if err := os.WriteFile(golden, []byte(outcomes(t, "envelope")), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(golden)
	if err != nil {
		t.Fatal(err)
	}
	// Only the first connector was set to pass truncates on.
	untruncated := strings.TrimSuffix(string(want), "skip truncate\n")
	for name, want := range map[string]string{"envelope": string(want), "envelope-with-schema": untruncated, "keyed-by-partition-key": untruncated} {
		if diff := cmp.Diff(want, outcomes(t, name)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestRecordsThatAreNotEventsAreSkipped(t *testing.T) {
	for name, skip := range map[string]debezium.Skip{
		"heartbeat": debezium.Heartbeat, "transaction-metadata": debezium.Transaction,
		"logical-message": debezium.Message, "logical-message-with-schema": debezium.Message,
	} {
		if got, want := outcomes(t, name), strings.Repeat("skip "+string(skip)+"\n", len(capture(t, name))); got != want {
			t.Errorf("%s gives\n%s", name, got)
		}
	}
}

func TestOnlyTheKeyedCaptureHoldsItsPartitionKeys(t *testing.T) {
	decoder := newDecoder(t, debezium.EventOutbox())
	var change debezium.Change
	for name, want := range map[string]bool{"keyed-by-partition-key": true, "envelope": false, "envelope-with-schema": false} {
		for i, record := range capture(t, name) {
			if decoder.Decode(record.value, &change) == nil && change.Skip == "" && decoder.KeyHolds(record.key, &change) != want {
				t.Errorf("%s, record %d: want %v", name, i, want)
			}
		}
	}
}

func TestAvroGivesTheSameOutcomes(t *testing.T) {
	records := capture(t, "envelope-with-schema")
	for i, record := range records {
		if record.value != nil {
			records[i].value = inAvro(t, record.value)
		}
	}
	if diff := cmp.Diff(outcomes(t, "envelope-with-schema"), outcomesOf(t, records)); diff != "" {
		t.Errorf("(-JSON +Avro):\n%s", diff)
	}
}

func TestFlattenedRowsGiveTheSameEvents(t *testing.T) {
	skips := regexp.MustCompile(`(?m)^skip .*\n`)
	if diff := cmp.Diff(skips.ReplaceAllString(outcomes(t, "envelope"), ""), skips.ReplaceAllString(outcomes(t, "flattened"), "")); diff != "" {
		t.Errorf("(-envelope +flattened):\n%s", diff)
	}
}
