package faults

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/e2e/proxy"
	"github.com/outboxrouter/outbox-router/e2e/witness"
)

func TestAStoryTellsWhoWroteWhatAboutAKey(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "raw", "dlq", "ticks"))
	must(err)
	defer cluster.Close()
	doors := proxy.New(cluster.ListenAddrs())
	defer doors.Close()
	enter := func(door string, options ...kgo.Opt) *kgo.Client {
		addrs, err := doors.Open(t.Context(), door)
		must(err)
		client, err := kgo.NewClient(append(options, kgo.SeedBrokers(addrs...))...)
		must(err)
		t.Cleanup(client.Close)
		return client
	}
	id, now := strings.Repeat("e", len(rowID{})), time.Now()
	write := func(client *kgo.Client, topic, key string, value []byte, headers ...string) {
		now = now.Add(time.Millisecond)
		record := &kgo.Record{Topic: topic, Key: []byte(key), Value: value, Timestamp: now}
		for pair := range slices.Chunk(headers, 2) {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: pair[0], Value: []byte(pair[1])})
		}
		must(client.ProduceSync(t.Context(), record).FirstErr())
	}
	connect, zombie, owner, replay := enter("connect"), enter("router-1", kgo.TransactionalID("id")), enter("router-2"), enter("replay")
	write(connect, "raw", `{"partition_key":"k"}`, []byte(`{"after":{"id":"`+id+`"}}`))
	must(zombie.BeginTransaction())
	write(zombie, "ticks", "k", []byte("v"), "event_id", id)
	write(owner, "dlq", "letter", []byte("v"), "event_id", id, "dlq_key", "k", "dlq_reason", "held")
	write(owner, "ticks", "another key", []byte("v"))
	write(replay, "ticks", "k", []byte("v"), "event_id", id, "replay_count", "1")
	write(replay, "dlq", "letter", nil)

	reader := witness.Connect(cluster.ListenAddrs())
	defer reader.Close()
	aborted := zombie.EndTransaction(t.Context(), kgo.TryAbort)
	stories, err := readStories(t.Context(), reader, storyTopics{"raw", "dlq", "ticks"}, []string{"k"}, doors.DoorOf)
	must(errors.Join(aborted, err))
	var got []string
	for _, s := range stories["k"] {
		got = append(got, fmt.Sprint(s.id == id, " ", s.what, " ", s.place, " ", strings.Fields(s.writer)[0]))
	}
	want := []string{
		"true captured raw/0@0 connect", "true delivered (aborted) ticks/0@0 router-1", "true letter held dlq/0@0 router-2",
		"true delivered from its letter ticks/0@2 replay", "true letter closed dlq/0@1 replay",
	}
	if len(stories) != 1 || !slices.Equal(got, want) {
		t.Errorf("%d stories; got %q", len(stories), got)
	}
}
