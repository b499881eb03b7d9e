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
	if err != nil || len(resources) == 0 {
		return nil, err
	}
	return settingsOf(resources[0]), nil
}

func settingsOf(resource kadm.ResourceConfig) map[string]string {
	settings := make(map[string]string, len(resource.Configs))
	for _, setting := range resource.Configs {
		settings[setting.Key] = setting.MaybeValue()
	}
	return settings
}

// Expires reports whether a topic with these settings deletes records for their age or its size.
func Expires(config map[string]string) bool {
	return strings.Contains(config[CleanupPolicy], "delete") && (config[RetentionMillis] != "-1" || config["retention.bytes"] != "-1")
}
