package main

import (
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/text/encoding/unicode"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/internal/embedded"
	"github.com/outboxrouter/outbox-router/internal/letters"
	"github.com/outboxrouter/outbox-router/internal/scan"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

// A mailbox is a pipeline with letters, and no running router.
type mailbox struct {
	t      *testing.T
	client *kgo.Client
	config string
	filed  int64
}

func newMailbox(t *testing.T) *mailbox {
	t.Helper()
	kafka, client := fakeKafka(t, kfake.NumBrokers(1))
	m := &mailbox{t: t, client: client, config: configFlag(t, kafka+uncheckedRoute+"topics: {defaults: {partitions: 1}}")}
	invoke(t, "topics", "apply", m.config).expect(exitOK)
	return m
}

// file writes a letter. One for the topic orders passes a replay, and any other fails again.
func (m *mailbox) file(id, topic, key string, reason event.Reason) (letterKey string) {
	m.t.Helper()
	m.filed++
	row := embedded.Row{ID: id, EventType: "OrderPlaced", Topic: topic, PartitionKey: key, Payload: `{"n":1}`, Headers: "{}", CreatedAt: time.Now()}
	raw, err := embedded.Insert("raw", row, m.filed)
	if err != nil {
		m.t.Fatal(err)
	}
	record := letters.Record("outbox.dlq", &deadletter.Letter{
		Pipeline: "outbox", Origin: deadletter.Origin{Source: deadletter.Source{Topic: "raw"}, Offset: m.filed}, Format: deadletter.RawRecord, Value: raw.Value,
		Reason: reason, Error: "$.n: not a string", TargetTopic: topic, Key: []byte(key), Holds: true, Attempts: 1, FailedAt: time.Now(),
		EventHeaders: []event.Header{{Key: event.HeaderID, Value: []byte(id)}, {Key: event.HeaderType, Value: []byte(row.EventType)}},
	})
	if err := m.client.ProduceSync(m.t.Context(), record).FirstErr(); err != nil {
		m.t.Fatal(err)
	}
	return string(record.Key)
}

func (m *mailbox) dlq(args ...string) outcome {
	m.t.Helper()
	return invoke(m.t, slices.Concat([]string{"dlq", m.config}, args)...)
}

func (m *mailbox) expectOpen(want ...string) {
	m.t.Helper()
	var ids []string
	for line := range strings.Lines(m.dlq("list", "--json").expect(exitOK).stdout) {
		var letter letterSummary
		outcome{t: m.t, stdout: line}.decode(&letter)
		ids = append(ids, letter.EventID)
	}
	if slices.Sort(ids); !slices.Equal(ids, want) {
		m.t.Errorf("the open letters are %q, want %q", ids, want)
	}
}

// expectSent takes each record of orders as its id and payload, and then "edited" if it is marked so.
func (m *mailbox) expectSent(want ...string) {
	m.t.Helper()
	ranges, err := scan.Ranges(m.t.Context(), m.client, "orders")
	var sent []string
	for err == nil && !ranges[0].Done() {
		var records []*kgo.Record
		records, err = ranges[0].Next(m.t.Context(), m.client)
		for _, record := range records {
			headers := letters.Headers(record)
			text := fmt.Sprintf("%s %s", event.HeaderValue(headers, event.HeaderID), record.Value)
			if event.HeaderValue(headers, event.HeaderReplayEdited) != nil {
				text += " edited"
			}
			sent = append(sent, text)
		}
	}
	if err != nil || !slices.Equal(sent, want) {
		m.t.Errorf("sent %q (%v), want %q", sent, err, want)
	}
}

func payloadFlag(t *testing.T, text string) string {
	t.Helper()
	return "--payload=" + writeTestFile(t, filepath.Join(t.TempDir(), "fixed.json"), text)
}

func TestDLQCommandsRefuseWrongUsage(t *testing.T) {
	for line, want := range map[string]string{
		"replay":                            "either --all",
		"discard --yes":                     "either --all",
		"replay --all --id=1":               "either --all",
		"discard --yes --key=":              "is empty",
		"list --reason=bad":                 "invalid_payload",
		"list --since=yesterday":            "give an age",
		"list --all":                        "unknown flag",
		"show":                              "1 arg",
		"replay --all --payload=x":          "one --id",
		"replay --id=1 --id=2 --payload=x":  "one --id",
		"replay --id=1 --payload=none.json": "none.json",
	} {
		invoke(t, strings.Fields("dlq "+line)...).expect(exitUsage, want)
	}
	invoke(t, "dlq", "show", "").expect(exitUsage, "is empty")
	for _, text := range []string{"", "{} {}", `{"n":1,}`, `{"n":1,"n":2}`, "{\"n\":\"Zo\xeb\"}"} {
		invoke(t, "dlq", "replay", "--id=1", payloadFlag(t, text)).expect(exitUsage, "not one JSON value")
	}
}

func TestDLQListsShowsAndReplays(t *testing.T) {
	m := newMailbox(t)
	m.dlq("list").expect(exitOK, "No open letters")
	m.file("e1", "orders", "a", event.InvalidPayload)
	m.file("e2", "orders", "a", event.Held)
	m.file("e3", "nowhere", "b", event.NoRoute)
	m.dlq("list").expect(exitOK, "HOLDS BACK", "invalid_payload", "$.n: not a string", "no_route", "waits behind")
	m.dlq("show", "e1").expect(exitOK, `{"n":1}`)
	m.dlq("show", "e9").expect(exitFailure, "no open letter")
	var letter wholeLetter
	if m.dlq("show", "e1", "--json").expect(exitOK).decode(&letter); letter.HoldsBack != 1 || letter.Payload == nil || *letter.Payload != `{"n":1}` {
		t.Errorf("shown as %+v", letter)
	}

	var report replayReport
	m.dlq("replay", "--all", "--dry-run", "--json").expect(exitFailure).decode(&report)
	if !report.DryRun || report.Delivered != 1 || report.Released != 1 || report.Failed != 1 || report.Failures[0].Reason != event.NoRoute {
		t.Errorf("a dry run reports %+v", report)
	}
	m.dlq("replay", "--id=e2").expect(exitFailure, "1  still wait")
	m.expectSent()
	m.expectOpen("e1", "e2", "e3")

	m.dlq("replay", "--reason=invalid_payload").expect(exitOK, "1  delivered", "1  held letters delivered")
	m.dlq("replay", "--reason=invalid_payload").expect(exitOK, "No open letter matches")
	m.dlq("replay", "--all").expect(exitFailure, "1  failed again", "no route takes")
	m.expectSent(`e1 {"n":1}`, `e2 {"n":1}`)
	m.expectOpen("e3")
}

func TestDiscardAsksFirst(t *testing.T) {
	m := newMailbox(t)
	m.file("e1", "orders", "a", event.InvalidPayload)
	m.file("e2", "orders", "b", event.InvalidPayload)
	discard := func(answer string) error {
		var asked strings.Builder
		root := newRootCommand(&cli{lookupEnv: func(string) (string, bool) { return "", false }}, io.Discard)
		root.SetArgs([]string{"dlq", "discard", "--key=a", m.config})
		root.SetIn(strings.NewReader(answer))
		root.SetOut(io.Discard)
		root.SetErr(&asked)
		err := root.ExecuteContext(t.Context())
		if text := asked.String(); !strings.Contains(text, "[y/N]") || !strings.Contains(text, "e1") {
			t.Errorf("it asked %q", text)
		}
		return err
	}
	for _, answer := range []string{"", "\n", "n\n", "yesterday\n"} {
		if discard(answer) == nil {
			t.Fatalf("%q counts as yes", answer)
		}
	}
	m.dlq("discard", "--all", "--dry-run").expect(exitOK, "2  discarded", "dry run")
	m.expectOpen("e1", "e2")
	if err := discard(" Y\r\n"); err != nil {
		t.Fatal(err)
	}
	m.expectOpen("e2")
	var report struct{ Discarded int }
	if m.dlq("discard", "--all", "--yes", "--json").expect(exitOK).decode(&report); report.Discarded != 1 {
		t.Errorf("reported %+v", report)
	}
	m.expectOpen()
	m.expectSent()
}

func TestACorrectedPayloadIsReadAsPeopleSaveIt(t *testing.T) {
	const typed = "{\r\n\t\"name\": \"Zoë\",\r\n\t\"n\": 9007199254740993.10\r\n}\r\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(typed)
	if err != nil {
		t.Fatal(err)
	}
	m := newMailbox(t)
	var want []string
	for id, text := range map[string]string{"plain": typed, "marked": "\ufeff" + typed, "wide": wide} {
		m.file(id, "orders", "a", event.InvalidPayload)
		m.dlq("replay", "--id", id, payloadFlag(t, text)).expect(exitOK, "1  delivered")
		want = append(want, id+` {"name":"Zoë","n":9007199254740993.10} edited`)
	}
	m.expectSent(want...)
}

func TestACorrectedPayloadGoesToOneFailedEvent(t *testing.T) {
	m := newMailbox(t)
	fixed := payloadFlag(t, `{"n":2}`)
	m.file("7", "orders", "a", event.InvalidPayload)
	second := m.file("7", "orders", "b", event.InvalidPayload)
	m.dlq("replay", "--id=7", fixed).expect(exitFailure, "several letters")
	m.dlq("replay", "--id", second, fixed).expect(exitOK)
	m.file("8", "orders", "c", event.Held) // nothing holds it any more
	m.dlq("replay", "--id=8", fixed).expect(exitFailure, "only held")
	m.expectSent(`7 {"n":2} edited`)
	m.expectOpen("7", "8")
}

func TestLettersCannotDriveTheTerminal(t *testing.T) {
	const controls = "\u009b\u202e\x7f\U000e0001"
	const id = "Zoë\x1b[2J" + controls
	m := newMailbox(t)
	m.file(id, "nowhere", id, event.NoRoute)
	for _, args := range [][]string{{"list"}, {"list", "--json"}, {"show", id}, {"show", id, "--json"}, {"replay", "--all"}, {"discard", "--all", "--dry-run"}} {
		if got := m.dlq(args...); strings.ContainsAny(got.stdout+got.stderr, controls) || !strings.Contains(got.stdout+got.stderr, "Zoë") {
			t.Errorf("%q printed %q and %q", args, got.stdout, got.stderr)
		}
	}
	var letter letterSummary
	if err := json.Unmarshal([]byte(m.dlq("list", "--json").stdout), &letter); err != nil || letter.EventID != id {
		t.Errorf("the id came back as %q (%v)", letter.EventID, err)
	}
}
