package scan_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/outboxrouter/outbox-router/internal/scan"
)

func TestARefusalIsNotCalledSilence(t *testing.T) {
	for want, cause := range map[string]error{
		"topics apply":     kerr.UnknownTopicOrPartition,
		"lacks the right":  &kadm.AuthError{Err: kerr.TopicAuthorizationFailed},
		"kafka.sasl":       kerr.SaslAuthenticationFailed,
		"replicas in sync": kerr.LeaderNotAvailable,
		"their log":        kerr.PolicyViolation,
		"do not answer":    context.DeadlineExceeded,
	} {
		if got := scan.Explain(cause); !strings.Contains(got.Error(), want) || !errors.Is(got, cause) {
			t.Errorf("%v gives %v", cause, got)
		}
	}
}
