package app_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/outboxrouter/outbox-router/internal/embedded"
)

// refuse makes the broker answer with the verdict's error, if it gives one, to each request that writes to the topic.
func (r *rig) refuse(topic string, verdict func(records []byte) *kerr.Error) {
	described, err := r.admin.ListTopics(r.Context(), topic)
	r.must(err)
	r.Kafka.ControlKey(int16(kmsg.Produce), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.Kafka.KeepControl()
		produce := request.(*kmsg.ProduceRequest)
		var refusal *kerr.Error
		response := produce.ResponseKind().(*kmsg.ProduceResponse)
		for _, asked := range produce.Topics {
			for _, partition := range asked.Partitions {
				var batch kmsg.RecordBatch
				if refusal == nil && asked.TopicID == described[topic].ID && batch.ReadFrom(partition.Records) == nil {
					plain, _ := kgo.DefaultDecompressor().Decompress(batch.Records, kgo.CompressionCodecType(batch.Attributes&7))
					refusal = verdict(plain)
				}
			}
		}
		if refusal == nil {
			return nil, nil, false
		}
		for _, asked := range produce.Topics {
			answer := kmsg.ProduceResponseTopic{Topic: asked.Topic, TopicID: asked.TopicID}
			code := kerr.NotEnoughReplicas.Code // other topics in the request simply try again
			if asked.TopicID == described[topic].ID {
				code = refusal.Code
			}
			for _, partition := range asked.Partitions {
				answer.Partitions = append(answer.Partitions, kmsg.ProduceResponseTopicPartition{Partition: partition.Partition, ErrorCode: code})
			}
			response.Topics = append(response.Topics, answer)
		}
		return response, nil, true
	})
}

func (r *rig) refuseWhile(topic string, refusal *kerr.Error) *atomic.Bool {
	var refusing atomic.Bool
	refusing.Store(true)
	r.refuse(topic, func([]byte) *kerr.Error {
		if refusing.Load() {
			return refusal
		}
		return nil
	})
	return &refusing
}

func TestRecordThatTheBrokerRefusesIsDeadLetteredAlone(t *testing.T) {
	inBothModes(t, func(r *rig) {
		r.refuse("audit", func(records []byte) *kerr.Error {
			if bytes.Contains(records, []byte("poison")) {
				return kerr.InvalidRecord
			}
			return nil
		})
		var rows []embedded.Row
		ids, reasons := idsByKey{}, reasonsByID{}
		for n := 1; n <= 60; n++ {
			row := r.row("audit", fmt.Sprint("key-", n%5), "{}")
			switch {
			case n == 41:
				row.Payload, reasons[row.ID] = `"poison"`, "rejected"
			case n > 41 && n%5 == 1:
				reasons[row.ID] = "held"
			default:
				ids[row.PartitionKey] = append(ids[row.PartitionKey], row.ID)
			}
			rows = append(rows, row)
		}
		r.insert(rows...)
		r.start("routes: [{topic: audit, subject: none}]")
		r.settle()
		r.expect("audit", ids, reasons)
	})
}

func TestForbiddenTopicIsWaitedForWhileOthersFlow(t *testing.T) {
	inBothModes(t, func(r *rig) {
		refusing := r.refuseWhile("audit", kerr.TopicAuthorizationFailed)
		a, b := r.keyOn(0), r.keyOn(1)
		r.insert(r.row("audit", a, "{}"), r.good(a), r.row("audit", a, "{}"), r.good(b))
		in := r.start("dead_letter: {patience: 1h}\n" + usualRoutes)
		in.awaitLog("grant it access with an ACL")
		r.eventually("the other partition is committed", func() bool { return r.lag() == 3 })
		refusing.Store(false)
		r.settle()
		r.expect("audit", idsByKey{a: {"1", "3"}}, reasonsByID{})
		r.expect("orders", idsByKey{a: {"2"}, b: {"4"}}, reasonsByID{})
	})
}

func TestForbiddenTopicIsRejectedAfterPatience(t *testing.T) {
	inBothModes(t, func(r *rig) {
		r.refuseWhile("orders", kerr.TopicAuthorizationFailed)
		r.insert(r.good("a"), r.good("a"))
		r.start("dead_letter: {patience: 200ms}\n" + usualRoutes)
		r.settle()
		r.expect("orders", idsByKey{}, reasonsByID{"1": "rejected", "2": "held"})
	})
}

func TestBrokerOutageDeadLettersNothing(t *testing.T) {
	for _, refusal := range []*kerr.Error{kerr.NotEnoughReplicas, kerr.UnknownServerError} {
		t.Run(refusal.Message, func(t *testing.T) {
			r := newRig(t)
			refusing := r.refuseWhile("orders", refusal)
			r.insert(r.good("a"), r.good("a"))
			in := r.start("dead_letter: {patience: 1ms}\n" + usualRoutes)
			in.awaitUnready("orders")
			if r.lag() != 2 {
				t.Error("an event that is nowhere was committed")
			}
			refusing.Store(false)
			r.settle()
			r.expect("orders", idsByKey{"a": {"1", "2"}}, reasonsByID{})
			in.awaitReady()
		})
	}
}

func TestLetterThatCannotBeWrittenIsWaitedFor(t *testing.T) {
	inBothModes(t, func(r *rig) {
		refusing := r.refuseWhile(letterTopic, kerr.MessageTooLarge)
		r.insert(r.good("a"), r.bad("a"), r.good("a"))
		in := r.start(usualRoutes)
		in.awaitUnready("raise its max.message.bytes")
		r.eventually("what came before is committed", func() bool { return r.lag() == 2 })
		refusing.Store(false)
		r.settle()
		r.expect("orders", idsByKey{"a": {"1"}}, reasonsByID{"2": "invalid_payload", "3": "held"})
	})
}

func TestLargeEventsGoWhereTheTopicAllows(t *testing.T) {
	inBothModes(t, func(r *rig) {
		r.createTopic("large", 1, "max.message.bytes=4000000")
		payload := `"` + strings.Repeat("x", 3_000_000) + `"`
		r.insert(r.row("large", "a", "{}"), r.row("large", "a", payload), r.row("large", "a", "{}"), r.row("audit", "b", payload))
		r.start("routes: [{topic: large, subject: none}, {topic: audit, subject: none}]")
		r.settle()
		r.expect("large", idsByKey{"a": {"1", "2", "3"}}, reasonsByID{"4": "too_large"})
	})
}

func TestTopicThatIsRecreatedIsWrittenToAgain(t *testing.T) {
	inBothModes(t, func(r *rig) {
		r.insert(r.good("a"))
		r.start(usualRoutes)
		r.settle()
		_, err := r.admin.DeleteTopic(r.Context(), "orders")
		r.must(err)
		r.insert(r.good("a"), r.good("a"))
		r.createTopic("orders", 2)
		r.settle()
		r.Client.PurgeTopicsFromClient("orders")
		if got := r.delivered("orders")["a"]; !slices.Equal(got, []string{"2", "3"}) {
			r.Errorf("delivered %v", got)
		}
	})
}
