package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/outboxrouter/outbox-router/internal/topics"
)

func (c *Config) checkTopics(r *report) {
	c.checkConsumed(r)
	r.topicSettings("topics.defaults", c.Topics.Defaults)
	for _, name := range slices.Sorted(maps.Keys(c.Topics.Overrides)) {
		key, settings := child("topics.overrides", name), c.Topics.Overrides[name]
		r.topicName(key, name)
		if !slices.Contains(append(c.ReservedTopics(), c.consumerTopics()...), name) && !c.Router().Reaches(name) {
			r.addf(key, "no route reaches this topic; %s", suggest(name, append(c.literalTopics(), c.ReservedTopics()...)))
		}
		r.topicSettings(key, settings)
		if (name == c.DeadLetter.Topic || c.HoldsConsumerLetters(name)) && (settings.Retention > 0 || settings.Config[topics.CleanupPolicy] != "") {
			r.addf(key, "open dead letters must never expire; remove retention and cleanup.policy")
		}
		if slices.Contains(c.Source.Topics, name) && strings.Contains(settings.Config[topics.CleanupPolicy], "compact") {
			r.addf(key, "compaction would keep only each key's last event; remove cleanup.policy")
		}
	}
}

func (r *report) topicSettings(key string, settings TopicSettings) {
	if settings.Replication > 0 && settings.MinInsyncReplicas > settings.Replication {
		r.addf(key+".min_insync_replicas", "%d is more than the replication of %d, so every write would fail",
			settings.MinInsyncReplicas, settings.Replication)
	}
	for _, own := range [][2]string{{topics.RetentionMillis, "retention"}, {topics.MinInsyncReplicas, "min_insync_replicas"}} {
		if _, set := settings.Config[own[0]]; set {
			r.addf(key+".config."+own[0], "set this as %s.%s", key, own[1])
		}
	}
}

// literalTopics are the business topics that routes name outright, prefix included.
func (c *Config) literalTopics() []string {
	var names []string
	for _, route := range c.Routes {
		if name := c.TopicPrefix + route.Topic; !route.IsGlob() && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
