package app_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/app"
	"github.com/outboxrouter/outbox-router/internal/audit"
	"github.com/outboxrouter/outbox-router/internal/dlq"
	"github.com/outboxrouter/outbox-router/internal/embedded"
	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/internal/table"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

// A memoryTable stands in for PostgreSQL, which the real-stack tests have. It knows no filters.
type memoryTable struct {
	rows   []embedded.Row
	stamps map[string]table.Status
}

func tableOf(rows ...embedded.Row) *memoryTable { return &memoryTable{rows, map[string]table.Status{}} }

func (m *memoryTable) head(i int) table.Head {
	row := m.rows[i]
	return table.Head{ID: row.ID, Seq: int64(i + 1), CreatedAt: row.CreatedAt, Topic: row.Topic, EventType: row.EventType, Status: m.stamps[row.ID]}
}

func (m *memoryTable) Count(context.Context, table.Filter) (int, int, error) {
	return len(m.rows), 0, nil
}

func (m *memoryTable) Scan(_ context.Context, _ table.Filter, _ string, visit func([]table.Head) error) error {
	var heads []table.Head
	for i := range m.rows {
		heads = append(heads, m.head(i))
	}
	return visit(heads)
}

func (m *memoryTable) Heads(ctx context.Context, ids []string) (heads []table.Head, err error) {
	rows, err := m.Rows(ctx, ids)
	for _, row := range rows {
		heads = append(heads, row.Head)
	}
	return heads, err
}

func (m *memoryTable) Rows(_ context.Context, ids []string) (rows []table.Row, err error) {
	for i, row := range m.rows {
		if slices.Contains(ids, row.ID) {
			origin := deadletter.Origin{Source: deadletter.Source{Topic: "table", Partition: deadletter.RowsBySeq}, Offset: int64(i + 1), TimeMs: row.CreatedAt.UnixMilli()}
			input := relay.Input{Origin: origin, Format: deadletter.TableRow, FetchedAt: time.Now()}
			input.Value, err = json.Marshal(row)
			rows = append(rows, table.Row{Head: m.head(i), Input: input})
		}
	}
	return rows, err
}

func (m *memoryTable) Stamp(_ context.Context, stamps []table.Stamp) error {
	for _, stamp := range stamps {
		m.stamps[stamp.ID] = stamp.Status
	}
	return nil
}

func (m *memoryTable) Delete(_ context.Context, heads []table.Head) (int, error) {
	m.rows = slices.DeleteFunc(m.rows, func(row embedded.Row) bool {
		return slices.ContainsFunc(heads, func(head table.Head) bool { return head.ID == row.ID })
	})
	return len(heads), nil
}

// auditor's slot holds nothing.
func (r *rig) auditor(rows *memoryTable) (*audit.Auditor, *audit.Repair) {
	r.Helper()
	topology, office, done, err := app.OpenTopology(r.config(usualRoutes), false, slog.New(slog.DiscardHandler))
	r.must(err)
	r.Cleanup(done)
	return &audit.Auditor{Topology: topology, Table: rows, Source: audit.Always(audit.NoSlot), Waiting: func(string) {}}, &audit.Repair{Office: office}
}

type verdicts = map[audit.Verdict][]string

// expectVerdicts takes the ids of all rows but those that were delivered once.
func (r *rig) expectVerdicts(auditor *audit.Auditor, want verdicts) {
	r.Helper()
	report, err := auditor.Verify(r.Context(), audit.Scope{}, nil, ignoreID)
	r.must(err)
	if diff := cmp.Diff(want, report.Examples); diff != "" {
		r.Errorf("verdicts (-want +got):\n%s", diff)
	}
}

func ignoreID(string) error { return nil }

func recordOf(topic string, row embedded.Row) *kgo.Record {
	return &kgo.Record{Topic: topic, Key: []byte(row.PartitionKey), Value: []byte{0}, Headers: []kgo.RecordHeader{
		{Key: "event_id", Value: []byte(row.ID)}, {Key: "event_time", Value: []byte(row.CreatedAt.Format(time.RFC3339Nano))},
	}}
}

func createdAgo(age time.Duration, row embedded.Row) embedded.Row {
	row.CreatedAt = time.Now().Add(-age).UTC()
	return row
}

func TestOnlyACommittedRecordOnItsTopicProvesARow(t *testing.T) {
	inBothModes(t, func(r *rig) {
		once, twice, letter, discarded := r.good("a"), r.good("b"), r.bad("c"), r.bad("d")
		queued, elsewhere, reissued, aborted := r.good("e"), r.good("f"), r.good("g"), r.good("h")
		r.route(once, twice, letter, discarded, reissued)
		_, err := r.office(false).Discard(r.Context(), byID(discarded.ID), func([]*dlq.Group) error { return nil })
		r.must(err)
		r.insert(queued)
		reissued.CreatedAt = reissued.CreatedAt.Add(time.Second)
		other := r.row("audit", "i", "{}")
		r.produce(recordOf("orders", twice), recordOf("audit", elsewhere), recordOf("audit", other))
		producer, err := kgo.NewClient(kgo.SeedBrokers(r.Broker()), kgo.TransactionalID("aborting"))
		r.must(err)
		defer producer.Close()
		r.must(producer.BeginTransaction())
		r.must(producer.ProduceSync(r.Context(), recordOf("orders", aborted)).FirstErr())
		r.must(producer.EndTransaction(r.Context(), kgo.TryAbort))

		rows := tableOf(once, twice, letter, discarded, queued, elsewhere, reissued, aborted, other)
		auditor, _ := r.auditor(rows)
		unproven := verdicts{
			audit.DeadLettered: {letter.ID}, audit.Discarded: {discarded.ID}, audit.OnItsWay: {queued.ID}, audit.Missing: {elsewhere.ID, reissued.ID, aborted.ID},
		}
		r.must(auditor.Stamp(r.Context(), slices.Concat(r.read("audit"), r.read("orders"), r.read(letterTopic))))
		stamps := map[string]table.Status{once.ID: table.Published, twice.ID: table.Published, other.ID: table.Published, letter.ID: table.Failed, discarded.ID: table.Discarded}
		if diff := cmp.Diff(stamps, rows.stamps); diff != "" {
			r.Errorf("stamps (-want +got):\n%s", diff)
		}
		clear(rows.stamps)
		_, err = auditor.Sweep(r.Context(), time.Now())
		if diff := cmp.Diff(stamps, rows.stamps); err != nil || diff != "" {
			r.Errorf("a sweep's stamps (%v; -want +got):\n%s", err, diff)
		}
		clear(rows.stamps)

		unproven[audit.Duplicated] = []string{twice.ID}
		r.expectVerdicts(auditor, unproven)
		cleaned, err := auditor.Clean(r.Context(), audit.Cleanup{Before: time.Now()})
		if err != nil || cleaned.Deleted != 3 || cleaned.Kept != 6 {
			r.Errorf("cleanup: %+v, %v", cleaned, err)
		}
		delete(unproven, audit.Duplicated)
		r.expectVerdicts(auditor, unproven)
		orphans, err := auditor.Orphans(r.Context(), time.Time{})
		if slices.Sort(orphans.IDs); err != nil || !slices.Equal(orphans.IDs, []string{once.ID, twice.ID, reissued.ID}) {
			r.Errorf("events without a row: %v, %v", orphans.IDs, err)
		}
	})
}

func TestRepairsSendInOrderAndOnceAndOvertakeNothing(t *testing.T) {
	inBothModes(t, func(r *rig) {
		rows := tableOf(r.good("a"), r.good("a"), r.good("a"), r.bad("b"), r.good("b"))
		r.insert(rows.rows[0])
		auditor, repair := r.auditor(rows)
		if _, err := auditor.Verify(r.Context(), audit.Scope{}, repair, ignoreID); err == nil || !strings.Contains(err.Error(), "overtake") {
			r.Fatalf("with an earlier event still in the raw topic, the repair gave %v", err)
		}

		r.start(usualRoutes)
		var both sync.WaitGroup
		for range 2 {
			auditor, repair := r.auditor(rows)
			both.Go(func() {
				if _, err := auditor.Verify(r.Context(), audit.Scope{Wait: time.Minute}, repair, ignoreID); err != nil {
					r.Error(err)
				}
			})
		}
		both.Wait()
		if diff := cmp.Diff(map[string][]string{"a": {"1", "2", "3"}}, r.delivered("orders")); diff != "" {
			r.Errorf("delivered (-want +got):\n%s", diff)
		}
		r.expectVerdicts(auditor, verdicts{audit.DeadLettered: {"4", "5"}})
	})
}

func TestARowInTheSlotIsNotMissing(t *testing.T) {
	r := newRig(t)
	arrives, lost := r.good("a"), r.good("b")
	auditor, _ := r.auditor(tableOf(arrives, lost))
	auditor.Source = audit.Always(audit.SlotUnread)
	r.expectVerdicts(auditor, verdicts{audit.OnItsWay: {arrives.ID, lost.ID}})

	// However short the wait, a slot that is gone holds nothing.
	auditor.Source = audit.Always(audit.SlotGone)
	r.expectVerdicts(auditor, verdicts{audit.Missing: {arrives.ID, lost.ID}})

	// The connector writes the record just before the slot confirms it.
	looks := 0
	auditor.Source = func(context.Context) (audit.Upstream, error) {
		if looks++; looks < 3 {
			return audit.Upstream{Position: 100, Confirmed: 100}, nil
		}
		r.insert(arrives)
		return audit.Upstream{Position: 200, Confirmed: 101}, nil
	}
	report, err := auditor.Verify(r.Context(), audit.Scope{Wait: time.Minute}, nil, ignoreID)
	if diff := cmp.Diff(verdicts{audit.OnItsWay: {arrives.ID}, audit.Missing: {lost.ID}}, report.Examples); err != nil || diff != "" {
		r.Errorf("verdicts (%v; -want +got):\n%s", err, diff)
	}
}

func TestALetterThatIsReplayedDuringAnAuditIsNeverMissing(t *testing.T) {
	for step := range 5 {
		t.Run(fmt.Sprint("after read ", step), func(t *testing.T) {
			r := newRig(t)
			rows := tableOf(r.good("a"), r.bad("b"))
			r.route(rows.rows...)
			r.register("orders-value", noteSchema)
			auditor, _ := r.auditor(rows)
			reads := 0
			auditor.Progress = func(int) {
				if reads++; reads == step+1 {
					r.replay(false, dlq.Filter{}, nil, dlq.Replayed{Delivered: 1})
				}
			}
			report, err := auditor.Verify(r.Context(), audit.Scope{}, nil, ignoreID)
			if err != nil || report.Counts[audit.Delivered]+report.Counts[audit.DeadLettered] != 2 {
				r.Errorf("got %v, %v", report.Counts, err)
			}
		})
	}
}

func TestWhatRetentionRemovedIsNeitherMissingNorProven(t *testing.T) {
	r := newRig(t)
	expired, stamped := createdAgo(time.Hour, r.good("a")), createdAgo(time.Hour, r.good("b"))
	r.route(expired, stamped)
	ends, err := r.admin.ListEndOffsets(r.Context(), "orders")
	r.must(err)
	_, err = r.admin.DeleteRecords(r.Context(), ends.Offsets())
	r.must(err)
	// The raw topic reaches back to this one, and never had it.
	lost := createdAgo(-time.Second, r.good("c"))
	unrouted := createdAgo(2*time.Hour, r.good("d"))
	rows := tableOf(expired, stamped, lost)
	rows.stamps[stamped.ID] = table.Published
	auditor, _ := r.auditor(rows)
	r.expectVerdicts(auditor, verdicts{audit.TooOld: {expired.ID}, audit.Stamped: {stamped.ID}, audit.Missing: {lost.ID}})

	for _, c := range []struct {
		stamps bool
		gap    *time.Time
		want   audit.Doubt
	}{
		{false, nil, audit.Doubt{}},
		{true, nil, audit.Doubt{Count: 2, Since: unrouted.CreatedAt}},
		{false, &unrouted.CreatedAt, audit.Doubt{Count: 1, Since: unrouted.CreatedAt}},
		{false, &expired.CreatedAt, audit.Doubt{}},
	} {
		pending := tableOf(expired, unrouted)
		pending.stamps[expired.ID], pending.stamps[unrouted.ID] = table.Pending, table.Pending
		doubting := *auditor
		doubting.Table, doubting.Stamps = pending, c.stamps
		doubting.Source = func(context.Context) (audit.Upstream, error) { return audit.Upstream{Xmin: 1}, nil }
		if report, err := doubting.Verify(r.Context(), audit.Scope{Gap: c.gap}, nil, ignoreID); err != nil || report.MayBeLost != c.want {
			r.Errorf("stamps: %t, gap since %v; got %+v, %v", c.stamps, c.gap, report, err)
		}
	}

	for deleted, trust := range []bool{false, true} {
		if cleaned, err := auditor.Clean(r.Context(), audit.Cleanup{Before: time.Now(), TrustStamps: trust}); err != nil || cleaned.Deleted != deleted {
			r.Errorf("trusting stamps: %t; got %+v, %v", trust, cleaned, err)
		}
	}
}

func TestTraceFollowsCausesBothWaysAndFlagsLoops(t *testing.T) {
	r := newRig(t)
	const traceID = "0af7651916cd43dd8448eb211c80319c"
	withHeaders := func(row embedded.Row, headers string) embedded.Row {
		row.Headers = headers
		return row
	}
	r.route(
		withHeaders(r.good("a"), `{"correlation_id": "checkout", "causation_id": "a command"}`),
		withHeaders(r.row("audit", "b", "{}"), `{"causation_id": "1", "traceparent": "00-`+traceID+`-b7ad6b7169203331-01"}`),
		withHeaders(r.bad("c"), `{"causation_id": "2"}`),
		withHeaders(r.good("d"), `{"causation_id": "1"}`),
		r.good("unrelated"),
		withHeaders(r.good("e"), `{"causation_id": "7"}`),
		withHeaders(r.good("f"), `{"causation_id": "8"}`),
		withHeaders(r.good("g"), `{"causation_id": "7"}`),
	)
	auditor, _ := r.auditor(tableOf())
	const tree = "0:1 orders, 1:2 audit, 2:3 invalid_payload, 1:4 orders"
	for id, want := range map[string]string{
		"1": tree, "3": tree, "checkout": tree, traceID: tree, "5": "0:5 orders", "6": "0:7 orders loop, 1:6 orders, 1:8 orders loop", "none": "",
	} {
		trace, err := auditor.Trace(r.Context(), id, time.Time{})
		r.must(err)
		var lines []string
		for _, e := range trace.Events {
			line := fmt.Sprint(e.Depth, ":", e.EventID)
			for _, record := range e.Records {
				line += " " + record.Topic
			}
			if e.Letter != nil {
				line += " " + string(e.Letter.Reason)
			}
			if e.InLoop {
				line += " loop"
			}
			lines = append(lines, line)
		}
		if got := strings.Join(lines, ", "); got != want {
			r.Errorf("trace %s: got %q, want %q", id, got, want)
		}
	}
}

func TestARawRecordInAvroIsOnItsWayToo(t *testing.T) {
	r := newRig(t)
	row := r.good("a")
	id := r.register(rawTopic+"-value", `{"type": "record", "name": "Envelope", "fields": [
		{"name": "after", "type": {"type": "record", "name": "Value", "fields": [{"name": "id", "type": "string"}, {"name": "created_at", "type": "string"}]}},
		{"name": "op", "type": "string"}]}`)
	value := binary.BigEndian.AppendUint32([]byte{0}, uint32(id))
	for _, text := range []string{row.ID, row.CreatedAt.Format(time.RFC3339), "c"} {
		value = append(binary.AppendVarint(value, int64(len(text))), text...)
	}
	r.produce(&kgo.Record{Topic: rawTopic, Value: value})
	auditor, _ := r.auditor(tableOf(row))
	r.expectVerdicts(auditor, verdicts{audit.OnItsWay: {row.ID}})

	r.Registry.Close()
	auditor, _ = r.auditor(tableOf(row))
	if report, err := auditor.Verify(r.Context(), audit.Scope{}, nil, ignoreID); err == nil {
		r.Errorf("with no registry to read the raw record by, it says %v", report.Counts)
	}
}
