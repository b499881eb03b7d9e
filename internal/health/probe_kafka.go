package health

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/outboxrouter/outbox-router/internal/scan"
	"github.com/outboxrouter/outbox-router/router"
)

const (
	// overdueAfter is how long a raw record may wait for the router.
	overdueAfter = time.Minute
	// Listing all of a large cluster's topics is too dear for every poll.
	listTopicsEvery = time.Minute
)

func probeTopics(ctx context.Context, client *kgo.Client, names []string) Topics {
	topics := Topics{Names: names}
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = make([]kmsg.MetadataRequestTopic, len(names)) // nil would ask for all
	for i := range names {
		request.Topics[i].Topic = &names[i]
	}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		topics.Err = err
		return topics
	}
	for _, topic := range response.Topics {
		switch err := kerr.ErrorForCode(topic.ErrorCode); {
		case errors.Is(err, kerr.TopicAuthorizationFailed):
			topics.Forbidden = append(topics.Forbidden, *topic.Topic)
		case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.InvalidTopicException):
			topics.Missing = append(topics.Missing, *topic.Topic)
		case err != nil:
			topics.Err = err
		}
		for _, partition := range topic.Partitions {
			topics.Partitions++
			if partition.Leader < 0 {
				topics.Offline++
			} else if len(partition.ISR) < len(partition.Replicas) {
				topics.UnderReplicated++
			}
		}
	}
	slices.Sort(topics.Missing)
	slices.Sort(topics.Forbidden)
	present := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.Contains(topics.Missing, name) || slices.Contains(topics.Forbidden, name)
	})
	if topics.Err == nil && topics.Offline == 0 && len(present) > 0 {
		topics.Written = countWritten(ctx, client, present)
	}
	return topics
}

func countWritten(ctx context.Context, client *kgo.Client, topics []string) *float64 {
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topics...)
	var total int64
	ends.Each(func(end kadm.ListedOffset) { total += end.Offset })
	return knownIf(cmp.Or(err, ends.Error()) == nil, total)
}

// A topicList remembers the cluster's topics, to find those that a route's pattern stands for.
type topicList struct {
	names  []string
	readAt time.Time
}

func (l *topicList) expand(ctx context.Context, client *kgo.Client, targets, reserved []string) ([]string, error) {
	var names []string
	for _, target := range targets {
		if !router.IsGlob(target) {
			names = append(names, target)
			continue
		}
		if time.Since(l.readAt) > listTopicsEvery {
			all, err := kadm.NewClient(client).ListTopics(ctx)
			if err != nil {
				return nil, err
			}
			l.names, l.readAt = all.Names(), time.Now()
		}
		for _, name := range l.names {
			if router.Reaches(target, name, reserved) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func probeGroup(ctx context.Context, client *kgo.Client, name string, topics []string) Group {
	admin, group := kadm.NewClient(client), Group{Name: name}
	described, err := admin.DescribeGroups(ctx, name)
	if err = cmp.Or(err, described[name].Err); err == nil || errors.Is(err, kerr.GroupIDNotFound) {
		group.Members = len(described[name].Members)
		group.Positions, err = readPositions(ctx, client, name, topics)
	}
	group.Err = err
	return group
}

func readPositions(ctx context.Context, client *kgo.Client, group string, topics []string) (map[Partition]Position, error) {
	admin := kadm.NewClient(client)
	committed, err := admin.FetchOffsets(ctx, group)
	if err = cmp.Or(err, committed.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, err
	}
	positions := map[Partition]Position{}
	for _, topic := range topics {
		ranges, err := scan.Ranges(ctx, client, topic)
		if err != nil {
			return nil, err
		}
		recent, err := admin.ListOffsetsAfterMilli(ctx, time.Now().Add(-overdueAfter).UnixMilli(), topic)
		if err = cmp.Or(err, recent.Error()); err != nil {
			return nil, err
		}
		for _, held := range ranges {
			commit, _ := committed.Lookup(topic, held.Partition)
			firstRecent, _ := recent.Lookup(topic, held.Partition)
			settled := max(commit.At, held.From)
			positions[Partition{topic, held.Partition}] = Position{
				Settled: settled, Lag: max(held.To-settled, 0), Overdue: max(min(firstRecent.Offset, held.To)-settled, 0),
			}
		}
	}
	return positions, nil
}
