package topics_test

import (
	"testing"

	"github.com/outboxrouter/outbox-router/internal/topics"
)

func TestExpires(t *testing.T) {
	for _, c := range []struct {
		policy, millis, bytes string
		want                  bool
	}{
		{"compact", "604800000", "-1", false},
		{"delete", "604800000", "-1", true},
		{"compact,delete", "-1", "1000000", true},
		{"delete", "-1", "-1", false},
		{"", "", "", false},
	} {
		if got := topics.Expires(map[string]string{"cleanup.policy": c.policy, "retention.ms": c.millis, "retention.bytes": c.bytes}); got != c.want {
			t.Errorf("%+v: %v", c, got)
		}
	}
}
