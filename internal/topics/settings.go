package topics

import (
	"context"
	"errors"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Settings reads one topic's configuration. It is empty if this login may not see it.
func Settings(ctx context.Context, client *kgo.Client, topic string) (map[string]string, error) {
	resources, err := kadm.NewClient(client).DescribeTopicConfigs(ctx, topic)
	if _, forbidden := errors.AsType[*kadm.AuthError](err); forbidden {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return SettingsOf(resources...), nil
}

// SettingsOf gives, by name, the settings in the broker's answer about one topic.
func SettingsOf(answer ...kadm.ResourceConfig) map[string]string {
	settings := map[string]string{}
	for _, resource := range answer {
		for _, setting := range resource.Configs {
			settings[setting.Key] = setting.MaybeValue()
		}
	}
	return settings
}

// LosesLetters follows the name of a dead-letter topic that Expires.
const LosesLetters = "deletes old records, so open dead letters would be lost; set its cleanup.policy to compact, for example with `outbox-router topics apply`"

// Expires reports whether a topic with these settings deletes records for their age or its size.
func Expires(config map[string]string) bool {
	return strings.Contains(config[CleanupPolicy], "delete") && (config[RetentionMillis] != "-1" || config["retention.bytes"] != "-1")
}
