package app_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/embedded"
)

// at gives the row's record as Debezium sends it from that LSN.
func (r *rig) at(lsn int64, row embedded.Row) *kgo.Record {
	r.Helper()
	record, err := embedded.Insert(rawTopic, row, lsn)
	r.must(err)
	return record
}

func (r *rig) snapshot(lsn int64, rows ...embedded.Row) {
	r.Helper()
	for _, row := range rows {
		record := r.at(lsn, row)
		record.Value = bytes.Replace(record.Value, []byte(`"op":"c"`), []byte(`"op":"r"`), 1)
		r.produce(record)
	}
}

func TestRepeatsAreDroppedAcrossRestarts(t *testing.T) {
	inBothModes(t, func(r *rig) {
		var rows []embedded.Row
		want := idsByKey{}
		for n := range 5000 {
			row := r.good(fmt.Sprint("key-", n%7))
			rows, want[row.PartitionKey] = append(rows, row), append(want[row.PartitionKey], row.ID)
		}
		bad := r.bad("bad")
		r.route(append(rows[:4000:4000], rows[3990:3995]...)...)
		r.route(rows[10:20]...)
		r.insert(append(rows[10:], bad)...)
		r.insert(bad)
		in := r.start(usualRoutes)
		r.settle()
		r.snapshot(9000, rows[0], rows[4999], bad)
		r.settle()
		r.expect("orders", want, reasonsByID{bad.ID: "invalid_payload"})
		in.awaitMetric(`events_total{outcome="duplicate",pipeline="outbox"} 3994`)
		in.awaitMetric(`dead_letters_open{pipeline="outbox"} 1`)
	})
}

func TestStreamThatRepeatsASnapshotIsDropped(t *testing.T) {
	r := newRig(t)
	row := r.good("a")
	r.snapshot(100, row)
	r.route()
	r.produce(r.at(90, row))
	r.route()
	r.expect("orders", idsByKey{"a": {"1"}}, reasonsByID{})
}

func TestFreshEventsAtOrBelowTheMarkAreDelivered(t *testing.T) {
	r := newRig(t)
	first := r.good("a")
	r.produce(r.at(500, first), r.at(500, r.good("a")), r.at(500, r.good("a"))) // one COPY
	r.route()
	otherPayload, otherTime := first, first // a restored database issues the id again
	otherPayload.Payload, otherTime.CreatedAt = `{"n":99}`, first.CreatedAt.Add(1000)
	r.produce(r.at(500, r.good("a")), r.at(7, otherPayload), r.at(8, otherTime), r.at(8, otherTime))
	r.route()
	r.expect("orders", idsByKey{"a": {"1", "2", "3", "4", "1", "1"}}, reasonsByID{})
}

func TestRepeatOfAnEventThatAnOperatorSkippedIsDelivered(t *testing.T) {
	r := newRig(t)
	key := r.keyOn(0)
	r.route(r.good(key))
	skipped := r.good(key)
	r.insert(skipped)
	committed, err := r.admin.FetchOffsets(t.Context(), group)
	r.must(err)
	moved, _ := committed.Lookup(rawTopic, 0)
	moved.At++ // some tools keep the metadata
	var offsets kadm.Offsets
	offsets.Add(moved.Offset)
	r.must(r.admin.CommitAllOffsets(t.Context(), group, offsets))
	r.route(r.good(key), skipped)
	r.expect("orders", idsByKey{key: {"1", "3", "2"}}, reasonsByID{})
}

func TestRecordsThatExpiredUnreadAreReported(t *testing.T) {
	for name, survivors := range map[string]int{"some": 1, "all": 0} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			key := r.keyOn(0)
			r.route(r.good(key))
			r.insert(r.good(key), r.good(key))
			var upTo kadm.Offsets
			upTo.AddOffset(rawTopic, 0, int64(3-survivors), -1)
			_, err := r.admin.DeleteRecords(t.Context(), upTo)
			r.must(err)
			in := r.start(usualRoutes)
			in.awaitLog(fmt.Sprintf("offsets 1 to %d of %s partition 0 were deleted", 2-survivors, rawTopic))
			r.insert(r.good(key))
			r.settle()
			in.awaitMetric(`source_gaps_total{cause="retention",pipeline="outbox"} 1`)
		})
	}
}

func TestRecreatedRawTopicIsReportedAndReadFromItsStart(t *testing.T) {
	for _, running := range []bool{true, false} {
		t.Run(fmt.Sprint("running ", running), func(t *testing.T) {
			r := newRig(t)
			r.insert(r.bad("held"), r.good("a"))
			in := r.start(usualRoutes)
			if r.settle(); !running {
				in.stop()
			}
			_, err := r.admin.DeleteTopic(t.Context(), rawTopic)
			r.must(err)
			r.createTopic(rawTopic, 3)
			r.Client.PurgeTopicsFromClient(rawTopic)
			r.insert(r.good("held"), r.good("a"), r.good("a"))
			if !running {
				in = r.start(usualRoutes)
			}
			in.awaitMetric(`source_gaps_total{cause="recreation",pipeline="outbox"} 1`)
			r.eventually("the new topic's events are settled", func() bool { return len(r.delivered("orders")["a"]) >= 3 && len(r.letters()) == 2 })
			r.expect("orders", idsByKey{"a": {"2", "4", "5"}}, reasonsByID{"1": "invalid_payload", "3": "held"})
		})
	}
}

func TestReloadChangesRoutesAndABadFileChangesNothing(t *testing.T) {
	r := newRig(t)
	in := r.start("routes: [{topic: orders}]")
	in.service.Reload(t.Context(), r.config(usualRoutes), nil)
	in.service.Reload(t.Context(), nil, errors.New("line 3 is wrong"))
	in.awaitLog("line 3 is wrong")
	in.awaitMetric(`reload_failed{pipeline="outbox"} 1`)
	r.insert(r.row("audit", "a", "{}"))
	r.settle()
	r.expect("audit", idsByKey{"a": {"1"}}, reasonsByID{})
}

func TestSearchWaitsForTheSchemaOfAnOriginal(t *testing.T) {
	r := newRig(t)
	const routes = "routes: [{topic: orders}]\n"
	oldID := r.register(rawTopic+"-value", changeSchema)
	newID := r.register("other-value", strings.Replace(changeSchema, `"Envelope"`, `"Envelope2"`, 1))
	r.produce(r.avroChange(oldID, 1, []byte(`{"n":1}`)), r.avroChange(newID, 2, []byte(`{"n":2}`)))
	in := r.start(routes)
	r.settle()
	in.stop()
	var asked atomic.Int32
	r.Registry.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
		refuse := request.URL.Path == fmt.Sprint("/schemas/ids/", oldID) && asked.Add(1) <= 2
		if refuse {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return refuse
	})
	r.produce(r.avroChange(newID, 1, []byte(`{"n":1}`)))
	r.start(routes)
	r.settle()
	r.expect("orders", idsByKey{"k": {"1", "2"}}, reasonsByID{})
}

func TestFirstTransactionAfterASnapshotIsNotRepeated(t *testing.T) {
	r := newRig(t)
	r.snapshot(100, r.good("a"))
	row := r.good("a")
	with := func(previous string) {
		record := r.at(300, row)
		record.Value = bytes.Replace(record.Value, []byte(`[\"300\",`), []byte("["+previous+","), 1)
		r.produce(record)
	}
	with("null")
	r.route()
	with(`\"200\"`)
	r.route()
	r.expect("orders", idsByKey{"a": {"1", "2"}}, reasonsByID{})
}

// Kafka drops an empty group's offsets after 7 days, which is also its default retention.
func TestRecordsThatExpiredWithTheGroupsOffsetsAreReported(t *testing.T) {
	r := newRig(t)
	key := r.keyOn(0)
	r.route(r.good(key))
	r.insert(r.good(key), r.good(key))
	var upTo kadm.Offsets
	upTo.AddOffset(rawTopic, 0, 2, -1)
	_, err := r.admin.DeleteRecords(t.Context(), upTo)
	r.must(err)
	_, err = r.admin.DeleteGroups(t.Context(), group, group+"-sources")
	r.must(err)
	in := r.start(usualRoutes)
	r.settle()
	in.awaitLog("events may be missing")
}
