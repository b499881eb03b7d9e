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
			response.Topics = []kmsg.FetchResponseTopic{{Partitions: []kmsg.FetchResponseTopicPartition{{HighWatermark: 2, LastStableOffset: 2}}}}
			return response, nil, true
		})
		ranges, err := scan.Ranges(t.Context(), stack.Client, "t")
		got := 0
		for err == nil && !ranges[0].Done() {
			var records []*kgo.Record
			records, err = ranges[0].Next(t.Context(), stack.Client)
			got += len(records)
		}
		if err != nil || got != want {
			t.Errorf("read %d records, want %d: %v", got, want, err)
		}
	}
}
