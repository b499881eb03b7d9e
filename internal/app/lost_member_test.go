package app_test

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// An instance that has been replaced unawares takes back its refused letter, and with it the same
// letter that its replacement has written meanwhile. Only reading the topic again brings that hold back.
func TestLettersAreReadAgainAfterALostMembership(t *testing.T) {
	inBothModes(t, func(r *rig) {
		r.insert(r.bad("a"))
		in := r.start(usualRoutes)
		r.settle()
		topics, err := r.admin.ListTopics(r.Context(), letterTopic)
		r.must(err)
		in.stop()
		in = r.start(usualRoutes)
		r.insert(r.good("b"))
		r.settle() // so this instance has read the letter

		var readAgain atomic.Bool
		r.Kafka.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
			for _, topic := range request.(*kmsg.FetchRequest).Topics {
				if topic.TopicID == topics[letterTopic].ID && topic.Partitions[0].FetchOffset == 0 {
					readAgain.Store(true)
				}
			}
			return nil, nil, false
		})
		r.Kafka.ControlKey(int16(kmsg.Heartbeat), func(request kmsg.Request) (kmsg.Response, error, bool) {
			response := request.ResponseKind().(*kmsg.HeartbeatResponse)
			response.ErrorCode = kerr.UnknownMemberID.Code
			return response, nil, true
		})
		r.eventually("it has joined again", func() bool { return strings.Count(in.logged(), "partitions assigned") > 1 })
		r.insert(r.good("a"))
		r.settle()
		if !readAgain.Load() {
			r.Error("the letters were not read from their start")
		}
		r.expect("orders", idsByKey{"b": {"2"}}, reasonsByID{"1": "invalid_payload", "3": "held"})
	})
}
