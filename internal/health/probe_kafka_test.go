package health

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestProbeTopicsCountsWhatIsWrong(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	cluster.ControlKey(kmsg.Metadata.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		response := request.ResponseKind().(*kmsg.MetadataResponse)
		response.Topics = []kmsg.MetadataResponseTopic{
			{Topic: new("absent"), ErrorCode: kerr.UnknownTopicOrPartition.Code},
			{Topic: new("secret"), ErrorCode: kerr.TopicAuthorizationFailed.Code},
			{Topic: new("orders"), Partitions: []kmsg.MetadataResponseTopicPartition{
				{Partition: 0, Replicas: []int32{0, 1}, ISR: []int32{0, 1}},
				{Partition: 1, Replicas: []int32{0, 1}, ISR: []int32{0}},
				{Partition: 2, Replicas: []int32{1}, Leader: -1, ErrorCode: kerr.LeaderNotAvailable.Code},
			}},
		}
		return response, nil, true
	})
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()

	names := []string{"absent", "orders", "secret"}
	want := Topics{Names: names, Missing: []string{"absent"}, Forbidden: []string{"secret"}, Partitions: 3, UnderReplicated: 1, Offline: 1}
	if diff := cmp.Diff(want, probeTopics(t.Context(), client, names)); diff != "" {
		t.Error(diff)
	}
}
