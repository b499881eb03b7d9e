package relay

import (
	"context"
	"errors"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/scan"
	"github.com/outboxrouter/outbox-router/internal/topics"
	"github.com/outboxrouter/outbox-router/router"
)

const (
	topicMissing   = "does not exist; create it, for example with `outbox-router topics apply`"
	topicForbidden = "is forbidden to the router's Kafka account; grant it access with an ACL"
)

// readTopic gives the broker's present answer about a topic, which may be that it is absent.
// An error means that there is no answer to trust.
func readTopic(ctx context.Context, client *kgo.Client, name string, forLetters bool) (*router.Topic, error) {
	described, err := scan.Describe(ctx, client, name)
	switch {
	case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.InvalidTopicException):
		return &router.Topic{Absence: topicMissing}, nil
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return &router.Topic{Absence: topicForbidden}, nil
	case err != nil:
		return nil, scan.Explain(err)
	}
	topic := &router.Topic{Partitions: len(described.Partitions)}

	settings, err := topics.Settings(ctx, client, name)
	if err != nil {
		return nil, scan.Explain(err)
	}
	topic.MaxBytes, _ = strconv.Atoi(settings["max.message.bytes"]) // if it is unknown, the broker applies the limit for us
	if forLetters && topics.Expires(settings) {
		topic.Absence = topics.LosesLetters
	}
	return topic, nil
}
