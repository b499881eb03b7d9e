package config

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/outboxrouter/outbox-router/internal/topics"
	"github.com/outboxrouter/outbox-router/router"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

// A ConsumedTopic is one that the Go consumer reads, and so needs topics for its failures.
type ConsumedTopic struct {
	RetryTiers []time.Duration `yaml:"retry_tiers"`
}

// HoldsConsumerLetters reports whether the topic is the dead-letter topic of one under topics.consumed.
func (c *Config) HoldsConsumerLetters(topic string) bool {
	name, cut := strings.CutSuffix(topic, deadletter.ConsumerSuffix)
	_, consumed := c.Topics.Consumed[name]
	return cut && consumed
}

func (c *Config) consumerSpecs() []topics.Spec {
	var specs []topics.Spec
	for _, consumed := range slices.Sorted(maps.Keys(c.Topics.Consumed)) {
		add := func(role topics.Role, name string) {
			spec := c.topicSpec(name, role)
			spec.Consumed = consumed
			specs = append(specs, spec)
		}
		for _, wait := range c.Topics.Consumed[consumed].RetryTiers {
			add(topics.Retry, deadletter.TierTopic(consumed, wait))
		}
		add(topics.Replay, deadletter.ReplayTopic(consumed))
		// A pipeline that is named like one of its topics shares its dead-letter topic with the consumers.
		if name := consumed + deadletter.ConsumerSuffix; name != c.DeadLetter.Topic {
			add(topics.ConsumerLetters, name)
		}
	}
	return specs
}

func (c *Config) consumerTopics() []string {
	var names []string
	for _, spec := range c.consumerSpecs() {
		names = append(names, spec.Name)
	}
	return names
}

func (c *Config) checkConsumed(r *report) {
	for _, name := range slices.Sorted(maps.Keys(c.Topics.Consumed)) {
		key := child("topics.consumed", name)
		if err := router.CheckTarget(name, c.ReservedTopics()); err != nil {
			r.addf(key, "this is no topic of events: %v", err)
		}
		if err := deadletter.CheckTiers(c.Topics.Consumed[name].RetryTiers); err != nil {
			r.addf(key+".retry_tiers", "%v", err)
		}
	}
}
