package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/outboxrouter/outbox-router/e2e/witness"
	"github.com/outboxrouter/outbox-router/e2e/workload"
)

func TestASchemaFailureIsFixedReplayedAndCleanedUp(t *testing.T) {
	t.Parallel()
	const schema = `{"type": "record", "name": "Note", "fields": [{"name": "n", "type": "int"}%s]}`
	f := newPipeline(t, "{database: {mark_published: true}, routes: [{topic: notes, schema_file: note.avsc}]}")
	check(t, f.WriteFile("note.avsc", fmt.Sprintf(schema, "")))
	f.setUp()
	f.startRouter()
	first, bad, held := workload.NewRow("notes", "a", `{"n": 1}`), workload.NewRow("notes", "a", `{"n": 2, "gift": true}`), workload.NewRow("notes", "a", `{"n": 3}`)
	bad.Headers["causation_id"], held.Headers["causation_id"] = first.ID, bad.ID
	f.commit(first, bad, held, workload.NewRow("notes", "b", `{"n": 4}`))

	f.awaitStatuses(map[string]int{"PUBLISHED": 2, "FAILED": 2})
	var lastError string
	check(t, f.DB.QueryRow(t.Context(), "SELECT last_error FROM event_outbox WHERE id = $1", bad.ID).Scan(&lastError))
	if !strings.HasPrefix(lastError, "invalid_payload: ") {
		t.Errorf("last_error is %q", lastError)
	}
	f.expectPrinted([]string{"dlq", "list"}, "invalid_payload", bad.ID)
	f.expectPrinted([]string{"trace", held.ID}, first.ID, "└ "+bad.ID, "dead letter (invalid_payload)", "dead letter (held)")
	f.expectPrinted([]string{"cleanup", "--older-than", "0s", "--dry-run"}, "2  deleted", "2  kept: dead-lettered")
	f.expectPrinted([]string{"cleanup", "--older-than", "1h"}, "0  deleted")
	f.expectPrinted([]string{"cleanup", "--older-than", "0s"}, "2  deleted")
	expectSameIDs(t, "the rows that a cleanup keeps", []string{bad.ID, held.ID}, rowIDs(t, f.DB))

	check(t, f.WriteFile("note.avsc", fmt.Sprintf(schema, `, {"name": "gift", "type": "boolean", "default": false}`)))
	f.expectPrinted([]string{"schemas", "register"})
	f.expectPrinted([]string{"dlq", "replay", "--all"}, "1  delivered")
	f.awaitStatuses(map[string]int{"PUBLISHED": 2})
	f.expectPrinted([]string{"verify"}, "2  delivered", "0  missing")

	// This one follows the stamps and deletes through the slot, so they would be in the raw topic by then.
	last := workload.NewRow("notes", "a", `{"n": 5}`)
	f.commit(last)
	f.awaitStatuses(map[string]int{"PUBLISHED": 3})
	if got := f.firstDeliveries("notes")["a"]; !slices.Equal(got, []string{first.ID, bad.ID, held.ID, last.ID}) {
		t.Errorf("the key's events arrived as %v", got)
	}
	if raw := f.read(f.RawTopic()); len(raw) != f.rows {
		t.Errorf("%d inserts made %d raw records", f.rows, len(raw))
	}
	var unclear int
	check(t, f.DB.QueryRow(t.Context(), "SELECT count(*) FROM event_outbox WHERE (published_at >= created_at - interval '1 s') IS NOT TRUE OR last_error IS NOT NULL").Scan(&unclear))
	if unclear > 0 {
		t.Errorf("%d published rows lack their time or keep an error", unclear)
	}
}

func TestAReplayThatIsKilledHalfwayLosesNothing(t *testing.T) {
	t.Parallel()
	const half = 500
	f := startPipeline(t, "")
	router := f.startRouter()
	want := map[string]map[string][]string{"early": {}, "late": {}}
	for _, topic := range []string{"early", "late"} {
		rows := orders(half)
		for i := range rows {
			rows[i].Topic = topic
			want[topic][rows[i].Key] = append(want[topic][rows[i].Key], rows[i].ID)
		}
		f.commit(rows...)
		f.awaitDrained(router)
	}
	f.stopRouter(router)
	check(t, f.Configure("routes: [{topic: early, subject: none}, {topic: late, schema_file: order.avsc}]"))
	check(t, f.Apply(t.Context()))

	// With its registry down, the replay cannot get past the first half.
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	defer down.Close()
	check(t, f.Configure(fmt.Sprintf("registry: {url: %q}", down.URL)))
	replay := f.Command(t.Context(), "dlq", "replay", "--all")
	check(t, replay.Start())
	check(t, f.AwaitRecords(t.Context(), f.Topic("early"), 1))
	check(t, replay.Process.Kill())
	if err := replay.Wait(); err == nil {
		t.Fatal("the replay ended before it was killed")
	}

	check(t, f.Configure(fmt.Sprintf("registry: {url: %q}", f.RegistryURL)))
	f.expectPrinted([]string{"dlq", "replay", "--all"}, "failed again")
	if open, err := f.Run(t.Context(), "dlq", "list", "--json"); err != nil || open != "" {
		t.Errorf("letters are still open (%v): %.500s", err, open)
	}
	for topic, keys := range want {
		got := f.firstDeliveries(topic)
		for key, ids := range keys {
			if !slices.Equal(got[key], ids) {
				t.Fatalf("key %s of topic %s got %v, want %v", key, topic, got[key], ids)
			}
		}
	}
	if report, err := f.auditCommand("verify"); err != nil || report.Counts["delivered"]+report.Counts["duplicated"] != 2*half {
		t.Errorf("verify says %v (%v)", report.Counts, err)
	}
}

func TestErasingOnePersonFromTheTableAndTheLetters(t *testing.T) {
	t.Parallel()
	const name = "Ada Erasable"
	f := newPipeline(t, "database: {mark_published: true}")
	check(t, f.Configure(fmt.Sprintf(`topics: {overrides: {%s: {config: {max.compaction.lag.ms: "1"}}}}`, f.DeadLetterTopic())))
	f.setUp()
	f.startRouter()
	theirs := []workload.Row{workload.Order("person", 0), workload.BadOrder("person", 4), workload.Order("person", 8)}
	for i := range theirs {
		theirs[i].Payload = strings.Replace(theirs[i].Payload, "Jakarta", name, 1)
	}
	f.commit(theirs...)
	f.commit(workload.Order("other", 1), workload.BadOrder("other", 2))
	f.awaitStatuses(map[string]int{"PUBLISHED": 2, "FAILED": 3})
	holding := func(topic string) (count int) {
		for _, record := range f.read(topic) {
			if bytes.Contains(record.Value, []byte(name)) {
				count++
			}
		}
		return count
	}
	if count := holding(f.DeadLetterTopic()); count != 2 {
		t.Fatalf("%d letters hold the name, want 2", count)
	}

	f.expectPrinted([]string{"dlq", "discard", "--key", "person", "--yes"}, "2  discarded")
	f.awaitStatuses(map[string]int{"PUBLISHED": 2, "DISCARDED": 2, "FAILED": 1})
	f.expectPrinted([]string{"verify", "--repair"}, "2  discarded", "0  repaired")
	_, err := f.DB.Exec(t.Context(), "DELETE FROM event_outbox WHERE partition_key = 'person'")
	check(t, err)
	f.expectPrinted([]string{"verify"}, "1  delivered", "1  dead-lettered", "0  missing")

	f.commit(workload.BadOrder("later", 3)) // compaction takes a segment once the next one has begun
	f.eventually("compaction to remove the payloads", func() error {
		if count := holding(f.DeadLetterTopic()); count > 0 {
			return fmt.Errorf("%d letters still hold the name", count)
		}
		return nil
	})
	f.expectPrinted([]string{"dlq", "list", "--key", "other"}, "invalid_payload")

	// The other topics keep theirs until retention.
	retention, err := f.Kafka.Setting(t.Context(), f.RawTopic(), "retention.ms")
	if raw, business := holding(f.RawTopic()), holding(f.Topic("orders")); err != nil || retention != "604800000" || raw != 3 || business != 1 {
		t.Errorf("%d raw and %d business records hold the name, and the raw topic keeps them for %s ms (%v)", raw, business, retention, err)
	}
}

// expectPrinted runs a command that must succeed and print each text, however it is aligned.
func (f *fixture) expectPrinted(args []string, texts ...string) {
	f.t.Helper()
	output, err := f.Run(f.t.Context(), args...)
	check(f.t, err)
	squeeze := func(text string) string { return " " + strings.Join(strings.Fields(text), " ") }
	for _, text := range texts {
		if !strings.Contains(squeeze(output), squeeze(text)) {
			f.t.Fatalf("%v does not print %q:\n%s", args, text, output)
		}
	}
}

// firstDeliveries lists each key's event ids on a route's topic, leaving out repeats.
func (f *fixture) firstDeliveries(route string) map[string][]string {
	f.t.Helper()
	ids := map[string][]string{}
	check(f.t, f.Kafka.Scan(f.t.Context(), f.Topic(route), func(record witness.Record) error {
		if key, id := string(record.Key), record.Header("event_id"); !slices.Contains(ids[key], id) {
			ids[key] = append(ids[key], id)
		}
		return nil
	}))
	return ids
}
