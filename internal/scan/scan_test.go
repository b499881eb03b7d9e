package scan_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/outboxrouter/outbox-router/internal/embedded"
	"github.com/outboxrouter/outbox-router/internal/scan"
)

func TestOneEmptyAnswerSkipsNothingAndAnEmptiedEndIsReached(t *testing.T) {
	for emptyAnswers, want := range map[int]int{1: 2, 1000: 0} {
		stack, err := embedded.Start(kfake.SeedTopics(1, "t"))
		if err != nil {
			t.Fatal(err)
		}
		defer stack.Close()
		if err := stack.Client.ProduceSync(t.Context(), &kgo.Record{Topic: "t"}, &kgo.Record{Topic: "t"}).FirstErr(); err != nil {
			t.Fatal(err)
		}
		stack.Kafka.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
			if emptyAnswers--; emptyAnswers > 0 {
				stack.Kafka.KeepControl()
			}
			response := request.ResponseKind().(*kmsg.FetchResponse)
			response.Topics = []kmsg.FetchResponseTopic{{Partitions: []kmsg.FetchResponseTopicPartition{{HighWatermark: 2, LastStableOffset: 2, PreferredReadReplica: -1}}}}
			return response, nil, true
		})
		if got := countRecords(t, stack.Client); got != want {
			t.Errorf("read %d records, want %d", got, want)
		}
	}
}

func TestALeaderThatNamesAnotherReplicaSkipsNothing(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(2), kfake.SeedTopics(1, "t"))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if err := client.ProduceSync(t.Context(), &kgo.Record{Topic: "t"}, &kgo.Record{Topic: "t"}).FirstErr(); err != nil {
		t.Fatal(err)
	}
	leader := cluster.LeaderFor("t", 0)
	cluster.SetFollowers("t", 0, []int32{1 - leader})
	cluster.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{Partitions: []kmsg.FetchResponseTopicPartition{{HighWatermark: 2, LastStableOffset: 2, PreferredReadReplica: 1 - leader}}}}
		return response, nil, cluster.CurrentNode() == leader
	})
	if got := countRecords(t, client); got != 2 {
		t.Errorf("read %d records of 2", got)
	}
}

func countRecords(t *testing.T, client *kgo.Client) (count int) {
	t.Helper()
	ranges, err := scan.Ranges(t.Context(), client, "t")
	for err == nil && !ranges[0].Done() {
		var records []*kgo.Record
		records, err = ranges[0].Next(t.Context(), client)
		count += len(records)
	}
	if err != nil {
		t.Fatal(err)
	}
	return count
}
