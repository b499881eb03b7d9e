package router

import "testing"

func TestRoutesReachOnlyTheTopicsThatAnEventMayGoTo(t *testing.T) {
	prefixed := Options{TopicPrefix: "outbox.", Routes: []Route{{Topic: "event.*"}, {Topic: "audit-changelog"}}}
	all := Options{Routes: []Route{{Topic: "*"}}, Reserved: []string{"raw"}}
	for _, c := range []struct {
		options            Options
		reached, unreached []string
	}{
		{prefixed, []string{"outbox.event.order", "outbox.audit-changelog"}, []string{"event.order", "outbox.event.order.dlq", "outbox.event.order.retry.1m"}},
		{all, []string{"orders"}, []string{"raw", "_schemas", "__consumer_offsets", "connect-offsets", "audit-changelog"}},
	} {
		for want, topics := range map[bool][]string{true: c.reached, false: c.unreached} {
			for _, topic := range topics {
				if c.options.Reaches(topic) != want {
					t.Errorf("%s: want %t", topic, want)
				}
			}
		}
	}
}
