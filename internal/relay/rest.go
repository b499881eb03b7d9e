package relay

import (
	"fmt"
	"time"

	"github.com/outboxrouter/outbox-router/internal/waits"
)

const firstRest, longestRest = 500 * time.Millisecond, 10 * time.Second

// A rest keeps records from a topic that has let them time out. Each try costs every route
// deliveryTimeout, so the rests between tries grow.
type rest struct {
	until  time.Time
	length time.Duration
}

type rests map[string]rest

// begin starts a topic's next rest, unless one has just begun, and gives its events' wait.
func (r rests) begin(topic string) waits.Wait {
	if last := r[topic]; time.Now().After(last.until) {
		length := min(max(2*last.length, firstRest), longestRest)
		r[topic] = rest{time.Now().Add(length), length}
	}
	return restWait(topic)
}

func (r rests) resting(topic string) bool { return len(r) > 0 && time.Now().Before(r[topic].until) }

func restWait(topic string) waits.Wait {
	return waits.Wait{Unready: true, Why: fmt.Sprintf("the brokers take no records for topic %s; %s", topic, checkBrokers)}
}
