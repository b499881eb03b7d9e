package app_test

import (
	"encoding/binary"
	"log/slog"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/outboxrouter/outbox-router/internal/app"
	"github.com/outboxrouter/outbox-router/internal/audit"
	"github.com/outboxrouter/outbox-router/internal/dlq"
	"github.com/outboxrouter/outbox-router/internal/embedded"
)

func TestWhatWasDeliveredBeforeTheRoutesChangedIsNotMissing(t *testing.T) {
	r := newRig(t)
	r.createTopic("prod.orders", 1)
	r.createTopic("prod.placed", 1)
	named, byType := createdAgo(time.Hour, r.good("a")), createdAgo(time.Hour, r.row("", "b", `{"n":1}`))
	byType.EventType = "Moved"
	in := r.start("routes: [{topic: audit, event_types: [Moved], subject: none}, {topic: orders}]\n")
	r.insert(named, byType)
	r.settle()
	in.stop()
	// Another pipeline has sent this one, and our raw topic never had it.
	copied, lost := createdAgo(-time.Second, r.good("c")), createdAgo(time.Hour, r.good("d"))
	r.produce(recordOf("orders", copied))

	changed := r.config("topic_prefix: prod.\nroutes: [{topic: placed, event_types: [Moved], subject: none}, {topic: orders}]\n")
	topology, _, done, err := app.OpenTopology(changed, true, slog.New(slog.DiscardHandler))
	r.must(err)
	defer done()
	auditor := &audit.Auditor{Topology: topology, Table: tableOf(named, byType, copied, lost), Source: audit.Always(audit.NoSlot)}
	r.expectVerdicts(auditor, verdicts{audit.Elsewhere: {named.ID, byType.ID}, audit.Missing: {copied.ID, lost.ID}})

	ends, err := r.admin.ListEndOffsets(r.Context(), "orders")
	r.must(err)
	_, err = r.admin.DeleteRecords(r.Context(), ends.Offsets())
	r.must(err)
	r.expectVerdicts(auditor, verdicts{audit.Elsewhere: {byType.ID}, audit.TooOld: {named.ID, lost.ID}, audit.Missing: {copied.ID}})
}

func TestALostRowWithNoTopicIsNotSoughtOnOtherPeoplesTopics(t *testing.T) {
	r := newRig(t)
	r.createTopic("theirs", 1)
	foreign := make([]*kgo.Record, 100)
	for i := range foreign {
		foreign[i] = recordOf("theirs", r.good("x"))
	}
	r.produce(foreign...)
	r.route(r.good("a"))
	lost := createdAgo(-time.Second, r.row("", "b", `{"n":1}`))

	auditor, _ := r.auditor(tableOf(lost))
	read := 0
	auditor.Progress = func(count int) { read += count }
	r.expectVerdicts(auditor, verdicts{audit.Missing: {lost.ID}})
	if read >= len(foreign) {
		t.Errorf("the audit has read %d rows and records", read)
	}
}

func TestAnUndecodableLetterIsKnownByItsEventOnceItCanBeRead(t *testing.T) {
	r := newRig(t)
	const schemaID = 77
	discarded, open := r.good("a"), r.good("b")
	route := func(row embedded.Row) {
		value := binary.BigEndian.AppendUint32([]byte{0}, schemaID)
		for _, text := range []string{row.ID, row.CreatedAt.Format(time.RFC3339), "c"} {
			value = append(binary.AppendVarint(value, int64(len(text))), text...)
		}
		r.produce(&kgo.Record{Topic: rawTopic, Value: value})
		r.route()
	}
	route(discarded)
	_, err := r.office(false).Discard(r.Context(), dlq.Filter{}, func([]*dlq.Group) error { return nil })
	r.must(err)
	route(open)
	since := createdAgo(-time.Hour, r.good("c"))
	auditor, repair := r.auditor(tableOf(discarded, open, since))
	report, err := auditor.Verify(r.Context(), audit.Scope{}, repair, ignoreID)
	if err != nil || report.Counts[audit.MaybeDiscarded] != 2 || report.Repaired.Delivered != 1 || len(report.Notes) != 2 {
		t.Errorf("while nothing can read them: %+v, %v", report, err)
	}
	auditor, repair = r.auditor(tableOf(r.good("d")))
	repair.MaybeDiscarded = true
	r.expectRepaired(auditor, repair, 1)

	r.Registry.SeedSchema(rawTopic+"-value", 1, schemaID, sr.Schema{Schema: `{"type": "record", "name": "Envelope", "fields": [
		{"name": "after", "type": {"type": "record", "name": "Value", "fields": [{"name": "id", "type": "string"}, {"name": "created_at", "type": "string"}]}},
		{"name": "op", "type": "string"}]}`})
	auditor, _ = r.auditor(tableOf(discarded, open))
	r.expectVerdicts(auditor, verdicts{audit.Discarded: {discarded.ID}, audit.DeadLettered: {open.ID}})
}
