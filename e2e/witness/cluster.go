package witness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/segmentio/kafka-go"

	"github.com/outboxrouter/outbox-router/e2e/await"
)

// Cluster is a connection to Kafka. Client serves for whatever the methods do not cover.
type Cluster struct {
	Client    *kafka.Client
	transport *kafka.Transport
}

// Connect returns a Cluster. It dials on first use.
func Connect(brokers []string) *Cluster {
	// kafka-go answers from its metadata cache, so a new topic is unknown until that expires.
	transport := &kafka.Transport{MetadataTTL: 500 * time.Millisecond}
	return &Cluster{Client: &kafka.Client{Addr: kafka.TCP(brokers...), Timeout: time.Minute, Transport: transport}, transport: transport}
}

// Close closes the connections.
func (c *Cluster) Close() { c.transport.CloseIdleConnections() }

// Spans returns the first offset and the end offset of each of a topic's partitions, in their order.
func (c *Cluster) Spans(ctx context.Context, topic string) ([]kafka.PartitionOffsets, error) {
	partitions, err := c.partitions(ctx, topic)
	if err != nil {
		return nil, err
	}
	var wanted []kafka.OffsetRequest
	for _, partition := range partitions {
		wanted = append(wanted, kafka.FirstOffsetOf(partition), kafka.LastOffsetOf(partition))
	}
	response, err := c.Client.ListOffsets(ctx, &kafka.ListOffsetsRequest{Topics: map[string][]kafka.OffsetRequest{topic: wanted}})
	if err != nil {
		return nil, err
	}
	spans := response.Topics[topic]
	for _, span := range spans {
		err = errors.Join(err, span.Error)
	}
	slices.SortFunc(spans, func(a, b kafka.PartitionOffsets) int { return a.Partition - b.Partition })
	return spans, err
}

// End returns the sum of a topic's end offsets: the number of records ever written, markers included.
func (c *Cluster) End(ctx context.Context, topic string) (int64, error) {
	spans, err := c.Spans(ctx, topic)
	var sum int64
	for _, span := range spans {
		sum += span.LastOffset
	}
	return sum, err
}

// Committed returns the sum of a group's committed offsets on a topic.
func (c *Cluster) Committed(ctx context.Context, group, topic string) (int64, error) {
	offsets, err := c.Offsets(ctx, group, topic)
	var sum int64
	for _, offset := range offsets {
		sum += offset
	}
	return sum, err
}

// Offsets returns a group's committed offsets on a topic by partition, with 0 for none.
func (c *Cluster) Offsets(ctx context.Context, group, topic string) (map[int]int64, error) {
	partitions, err := c.partitions(ctx, topic)
	if err != nil {
		return nil, err
	}
	response, err := c.Client.OffsetFetch(ctx, &kafka.OffsetFetchRequest{GroupID: group, Topics: map[string][]int{topic: partitions}})
	if err != nil {
		return nil, err
	}
	offsets := map[int]int64{}
	err = response.Error
	for _, partition := range response.Topics[topic] {
		offsets[partition.Partition] = max(partition.CommittedOffset, 0)
		err = errors.Join(err, partition.Error)
	}
	return offsets, err
}

// Setting returns one of a topic's settings, such as cleanup.policy.
func (c *Cluster) Setting(ctx context.Context, topic, name string) (string, error) {
	response, err := c.Client.DescribeConfigs(ctx, &kafka.DescribeConfigsRequest{Resources: []kafka.DescribeConfigRequestResource{
		{ResourceType: kafka.ResourceTypeTopic, ResourceName: topic, ConfigNames: []string{name}},
	}})
	if err != nil {
		return "", err
	}
	resource := response.Resources[0]
	if len(resource.ConfigEntries) == 0 {
		return "", errors.Join(fmt.Errorf("topic %s has no setting %s", topic, name), resource.Error)
	}
	return resource.ConfigEntries[0].ConfigValue, nil
}

// Topics returns the names of all topics.
func (c *Cluster) Topics(ctx context.Context) ([]string, error) {
	response, err := c.Client.Metadata(ctx, &kafka.MetadataRequest{})
	if err != nil {
		return nil, err
	}
	var names []string
	for _, topic := range response.Topics {
		names = append(names, topic.Name)
	}
	return names, nil
}

// DeleteTopics deletes topics.
func (c *Cluster) DeleteTopics(ctx context.Context, topics ...string) error {
	if len(topics) == 0 {
		return nil
	}
	response, err := c.Client.DeleteTopics(ctx, &kafka.DeleteTopicsRequest{Topics: topics})
	if err != nil {
		return err
	}
	for _, failure := range response.Errors {
		err = errors.Join(err, failure)
	}
	return err
}

// partitions waits for a topic that was created a moment ago.
func (c *Cluster) partitions(ctx context.Context, topic string) ([]int, error) {
	var ids []int
	err := await.Until(ctx, "topic "+topic, func() error {
		response, err := c.Client.Metadata(ctx, &kafka.MetadataRequest{Topics: []string{topic}})
		if err != nil {
			return err
		}
		ids = nil
		for _, partition := range response.Topics[0].Partitions {
			ids = append(ids, partition.ID)
		}
		return response.Topics[0].Error
	})
	return ids, err
}
