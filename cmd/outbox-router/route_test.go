package main

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/text/encoding/unicode"

	"github.com/outboxrouter/outbox-router/internal/trial"
)

const (
	plainRow = `{"id":1,"event_type":"Placed","topic":"orders","partition_key":"東京","payload":{"n":9007199254740993}}`
	change   = `{"op":"c","after":` + plainRow + `}`
)

// routeFile runs route on a file, with a schema file and with neither Kafka nor a registry.
func routeFile(t *testing.T, records string, flags ...string) outcome {
	t.Helper()
	folder := t.TempDir()
	writeTestFile(t, filepath.Join(folder, "order.avsc"), `{"type":"record","name":"R","fields":[{"name":"n","type":"long"},{"name":"m","type":"int","default":2}]}`)
	cfg := writeTestFile(t, filepath.Join(folder, "c.yaml"), `
kafka: {brokers: [localhost:1]}
routes: [{topic: "order*", schema_file: order.avsc, version: 4}, {topic: notes, subject: none, tombstones: true}]`)
	return invoke(t, append([]string{"route", "-c", cfg, writeTestFile(t, filepath.Join(folder, "records"), records)}, flags...)...)
}

func TestRouteReadsEveryFormOfFile(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plainRow + "\r\n")
	if err != nil {
		t.Fatal(err)
	}
	const want = `: routed
  topic   orders
  key     東京
  header  correlation_id: 1
  header  event_id: 1
  header  event_type: Placed
  value   {"n":9007199254740993,"m":2}
`
	for name, records := range map[string]string{
		"row": plainRow, "change": change, "saved on Windows": "\ufeff" + plainRow + "\r\n\r\n", "UTF-16": utf16, "after blank lines": "\n \n" + change,
		"array": "[" + plainRow + "]", "indented": strings.ReplaceAll(change, ",", ",\n  "),
		"kcat":             `{"topic":"raw","partition":0,"offset":7,"headers":["a","b"],"key":null,"payload":` + strconv.Quote(change) + `}`,
		"dump":             `{"topic":"raw","key":"k","value":` + change + `}`,
		"row with columns": strings.Replace(plainRow, "{", `{"key":"x","offset":1,`, 1),
	} {
		if got := routeFile(t, records).expect(exitOK, "1 routed, 0 dead-lettered").stdout; !strings.HasSuffix(got, want) {
			t.Errorf("%s gives:\n%s", name, got)
		}
	}
}

func TestRouteGivesEachReasonAndExitsWithOne(t *testing.T) {
	note := func(payload string) string {
		return `{"id":2,"event_type":"\u001b[2J","topic":"notes","partition_key":"k","payload":` + payload + "}\n"
	}
	records := strings.Replace(plainRow, "9007199254740993", "1.5", 1) + "\nnot JSON\n" + `{"topic":"raw","offset":1,"payload":null}` + "\n" +
		note("null") + note(`"a\u001bb"`) + note(`"`+strings.Repeat("x ", 1<<20)+`"`) + strings.Replace(plainRow, "orders", "typo", 1)
	routeFile(t, records).expect(exitFailure, "line 1: dead_lettered, invalid_payload", "$.n: ", "(tombstone)", "2 routed, 4 dead-lettered, 1 skipped")

	var report struct{ Records []trial.Result }
	routeFile(t, records, "--json").expect(exitFailure).decode(&report)
	var got []string
	for _, result := range report.Records {
		got = append(got, result.Reason)
	}
	if want := "invalid_payload,undecodable,tombstone,,,too_large,no_route"; strings.Join(got, ",") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}

func TestRouteReadsADateWithoutASchema(t *testing.T) {
	row := writeTestFile(t, filepath.Join(t.TempDir(), "row"), strings.Replace(plainRow, "{", `{"created_at":20820,`, 1))
	settings := "kafka: {brokers: [localhost:1]}\nroutes: [{topic: orders, subject: none}]\n"
	invoke(t, "route", row, configFlag(t, settings)).expect(exitFailure, "days for a date")
	invoke(t, "route", row, configFlag(t, settings+"source: {time_unit: days}")).expect(exitOK, "event_time: 2027-01-02T00:00:00Z")
}

func TestRouteRefusesAFileThatHoldsNoRecords(t *testing.T) {
	for records, cause := range map[string]string{
		"\n": "no record", "[]": "no record", "[" + plainRow + ",": "record 2", "{\"id\":\"caf\xe9\"}": "not UTF-8",
		"```json\n" + plainRow: "fence", plainRow + "\r" + plainRow: "carriage return",
	} {
		routeFile(t, records).expect(exitUsage, cause)
	}
}

func TestRouteLiveSumsUpAndLeavesNoTrace(t *testing.T) {
	const raw = "outbox.public.event_outbox"
	kafka, client := fakeKafka(t, kfake.NumBrokers(1), kfake.SeedTopics(2, raw, "orders"))
	cfg := configFlag(t, kafka+uncheckedRoute)
	produce := func(key string, values ...string) {
		for _, value := range values {
			if err := client.ProduceSync(t.Context(), &kgo.Record{Topic: raw, Key: []byte(key), Value: []byte(value)}).FirstErr(); err != nil {
				t.Fatal(err)
			}
		}
	}
	produce("東京", strings.Replace(change, "orders", "typo", 1), change, change, `{"op":"d"}`)
	invoke(t, "route", "--live", cfg).expect(exitFailure, "no_route", "offset 0", "2 routed, 1 dead-lettered, 1 skipped")
	invoke(t, "route", "--live", "--last", "2", cfg).expect(exitOK, "1 routed, 0 dead-lettered, 1 skipped")

	produce(`{"id":1}`, change)
	var summary trial.Summary
	invoke(t, "route", "--live", "--json", cfg).expect(exitFailure, "would pause").decode(&summary)
	if summary.Routed != 3 || !strings.Contains(summary.Pause, "message.key.columns") {
		t.Errorf("%+v", summary)
	}
	admin := kadm.NewClient(client)
	groups, groupsErr := admin.ListGroups(t.Context())
	ends, endsErr := admin.ListEndOffsets(t.Context(), "orders")
	if got := fmt.Sprint(len(groups), ends["orders"][0].Offset, ends["orders"][1].Offset, groupsErr, endsErr); got != "0 0 0 <nil> <nil>" {
		t.Errorf("groups, offsets and errors: %s", got)
	}
}
