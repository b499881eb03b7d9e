package config

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/outboxrouter/outbox-router/internal/topics"
)

// TopicSpecs lists the pipeline's topics in the order that events pass them.
func (c *Config) TopicSpecs() []topics.Spec {
	var specs []topics.Spec
	add := func(role topics.Role, names ...string) {
		for _, name := range names {
			specs = append(specs, c.topicSpec(name, role))
		}
	}
	named := slices.Concat(c.ReservedTopics(), c.literalTopics(), c.consumerTopics())
	listed := slices.DeleteFunc(slices.Sorted(maps.Keys(c.Topics.Overrides)), func(name string) bool { return slices.Contains(named, name) })

	if !c.Polls() {
		add(topics.Raw, c.Source.Topics...)
		add(topics.Heartbeat, c.HeartbeatTopic())
	}
	add(topics.Business, append(c.literalTopics(), listed...)...)
	add(topics.DeadLetter, c.DeadLetter.Topic)
	return append(specs, c.consumerSpecs()...)
}

func (c *Config) topicSpec(name string, role topics.Role) topics.Spec {
	defaults, own := c.Topics.Defaults, c.Topics.Overrides[name]
	// A retention or compaction that is meant for business topics would lose events elsewhere.
	if role != topics.Business {
		defaults.Retention, defaults.Config = 0, nil
	}
	if role.Single() {
		defaults.Partitions = 0
	}
	settings := map[string]string{}
	maps.Copy(settings, defaults.Config)
	maps.Copy(settings, own.Config)
	if minInsync := cmp.Or(own.MinInsyncReplicas, defaults.MinInsyncReplicas); minInsync != 0 {
		settings[topics.MinInsyncReplicas] = strconv.Itoa(int(minInsync))
	}
	if retention := cmp.Or(own.Retention, defaults.Retention); retention != 0 {
		settings[topics.RetentionMillis] = strconv.FormatInt(time.Duration(retention).Milliseconds(), 10)
	}
	return topics.Spec{
		Name:        name,
		Role:        role,
		Partitions:  cmp.Or(own.Partitions, defaults.Partitions),
		Replication: cmp.Or(own.Replication, defaults.Replication),
		Config:      settings,
	}
}
