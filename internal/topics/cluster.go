package topics

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/outboxrouter/outbox-router/internal/scan"
)

// A Cluster is what Plan needs to know of Kafka.
type Cluster struct {
	Brokers int              // those that are down but hold replicas count too
	Topics  map[string]State // the specs' topics that exist
}

// State is how one topic is now.
type State struct {
	Partitions      int32
	Replication     int16 // the least of any partition
	UnderReplicated int   // partitions with a replica out of sync
	Config          map[string]string
	Used            bool // it has been written to; known only for a letters topic that is not compacted
}

// Inspect reads the state of the specs' topics.
func Inspect(ctx context.Context, admin *kadm.Client, specs []Spec) (Cluster, error) {
	metadata, err := admin.Metadata(ctx)
	if err != nil {
		return Cluster{}, fmt.Errorf("cannot list Kafka's topics: %w", scan.Explain(err))
	}
	cluster := Cluster{Brokers: countBrokers(metadata), Topics: map[string]State{}}
	var existing []string
	for _, spec := range specs {
		if metadata.Topics.Has(spec.Name) {
			existing = append(existing, spec.Name)
		}
	}
	if len(existing) == 0 {
		return cluster, nil
	}
	configs, err := admin.DescribeTopicConfigs(ctx, existing...)
	if err != nil {
		return Cluster{}, fmt.Errorf("cannot read the topics' settings: %w", err)
	}
	for _, config := range configs {
		detail := metadata.Topics[config.Name]
		if err := cmp.Or(detail.Err, config.Err); err != nil {
			return Cluster{}, fmt.Errorf("cannot read topic %s; check that this login may Describe and DescribeConfigs it: %w", config.Name, err)
		}
		cluster.Topics[config.Name] = stateOf(detail, config)
	}
	for _, spec := range specs {
		if state, exists := cluster.Topics[spec.Name]; exists && spec.Role.keepsLetters() && !compacts(state.Config) {
			ends, err := admin.ListEndOffsets(ctx, spec.Name)
			if err != nil {
				return Cluster{}, fmt.Errorf("cannot read topic %s: %w", spec.Name, err)
			}
			ends.Each(func(end kadm.ListedOffset) { state.Used = state.Used || end.Offset != 0 })
			cluster.Topics[spec.Name] = state
		}
	}
	return cluster, nil
}

func compacts(config map[string]string) bool {
	return strings.Contains(config[CleanupPolicy], "compact")
}

// countBrokers keeps a broker's restart from giving new topics too few replicas for good.
func countBrokers(metadata kadm.Metadata) int {
	known := map[int32]bool{}
	for _, broker := range metadata.Brokers {
		known[broker.NodeID] = true
	}
	metadata.Topics.EachPartition(func(partition kadm.PartitionDetail) {
		for _, replica := range partition.Replicas {
			known[replica] = true
		}
	})
	return len(known)
}

func stateOf(detail kadm.TopicDetail, config kadm.ResourceConfig) State {
	state := State{Config: SettingsOf(config)}
	for _, partition := range detail.Partitions {
		replicas := int16(len(partition.Replicas))
		state.Partitions++
		state.Replication = min(cmp.Or(state.Replication, replicas), replicas)
		if len(partition.ISR) < len(partition.Replicas) {
			state.UnderReplicated++
		}
	}
	return state
}
