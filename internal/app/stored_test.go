package app_test

import (
	_ "embed"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/outboxrouter/outbox-router/internal/dlq"
	"github.com/outboxrouter/outbox-router/internal/embedded"
)

// An earlier release wrote these, from a real Debezium and a real table. Every later one must read them.
// Event 1 holds back 2, 3 was discarded, 4 was replayed, and 5 comes from polling.
//
//go:embed testdata/stored/letters.jsonl
var storedLetters string

const (
	storedPosition = `{"outbox_router":1,"offset":1,"topic_id":"%x","floor":0,"mark":[1,1],"mark_at":0}`
	storedSources  = `{"outbox_router":1,"topics":{"outbox.public.event_outbox":{"id":"%x","partitions":2}}}`
)

func storedID(n int) string { return fmt.Sprint("00000000-0000-4000-8000-00000000000", n) }

func (r *rig) commitMetadata(group, topic string, at int64, metadata string) {
	r.Helper()
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: topic, At: at, LeaderEpoch: -1, Metadata: metadata})
	r.must(r.admin.CommitAllOffsets(r.Context(), group, offsets))
}

func (r *rig) rawTopicID() []byte {
	r.Helper()
	topics, err := r.admin.ListTopics(r.Context(), rawTopic)
	r.must(err)
	id := topics[rawTopic].ID
	return id[:]
}

// lettersRig has a dead-letter topic of one partition, as the stored letters come from.
func lettersRig(t *testing.T, letters string) *rig {
	t.Helper()
	r := bareRig(t)
	r.createTopic(rawTopic, 3)
	r.createTopic(letterTopic, 1, "cleanup.policy=compact")
	r.createTopic("orders", 1)
	r.createTopic("audit", 1)
	r.register("orders-value", noteSchema)
	r.must(r.Load(r.Context(), letterTopic, letters))
	return r
}

// insertLater dates the rows' records after the stored letters, whatever this machine's clock says.
func (r *rig) insertLater(rows ...embedded.Row) {
	r.Helper()
	for _, row := range rows {
		record := r.record(row)
		record.Timestamp = time.Date(2027, 1, 3, 0, 0, 0, 0, time.UTC)
		r.produce(record)
	}
}

func TestStoredLettersHoldTheirKeysAndAreReplayed(t *testing.T) {
	r := lettersRig(t, storedLetters)
	r.insertLater(r.good("a"), r.good("b"), r.good("c"), r.good("d"))
	r.route()
	r.expect("orders", idsByKey{"b": {"2"}, "c": {"3"}},
		reasonsByID{storedID(1): "invalid_payload", storedID(2): "held", storedID(5): "invalid_payload", "1": "held", "4": "held"})

	r.replay(false, dlq.Filter{}, nil, dlq.Replayed{Delivered: 2, Released: 3})
	r.expect("orders", idsByKey{"a": {storedID(1), storedID(2), "1"}, "b": {"2"}, "c": {"3"}, "d": {storedID(5), "4"}}, reasonsByID{})
	for _, record := range r.read("orders") {
		body, stored := map[string]string{storedID(1): "\x02\x04é", storedID(2): "\x04\x00", storedID(5): "\x0a\x04é"}[header(record, "event_id")]
		if stored && (string(record.Value[5:]) != body || header(record, "tenant_id") != "acme" || header(record, "event_time") != "2027-01-02T10:00:00.123456Z") {
			t.Errorf("a stored letter became %q with the headers %q", record.Value, record.Headers)
		}
	}
}

func TestOffsetMetadataAcrossReleases(t *testing.T) {
	for format, repeatDelivered := range map[string]bool{`"outbox_router":1`: false, `"outbox_router":2`: true} {
		t.Run(format, func(t *testing.T) {
			r := newRig(t)
			key := r.keyOn(0)
			settled := r.good(key)
			r.insert(settled, settled, r.good(key))
			r.commitMetadata(group, rawTopic, 1, strings.Replace(fmt.Sprintf(storedPosition, r.rawTopicID()), `"outbox_router":1`, format, 1))
			in := r.start(usualRoutes)
			r.settle()
			want := []string{"2"}
			if repeatDelivered {
				want = []string{"1", "2"}
				in.awaitLog("a newer release has written this offset's metadata")
			}
			r.expect("orders", idsByKey{key: want}, reasonsByID{})
		})
	}
}

func TestAStoredRecordOfTheRawTopicsIsCompared(t *testing.T) {
	r := newRig(t)
	r.commitMetadata(group+"-sources", letterTopic, -1, fmt.Sprintf(storedSources, r.rawTopicID()))
	r.start(usualRoutes).awaitLog(`"before":2,"now":3`)
}
