package app_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/outboxrouter/outbox-router/internal/config"
	"github.com/outboxrouter/outbox-router/internal/dlq"
	"github.com/outboxrouter/outbox-router/internal/embedded"
)

// These tests are about one trouble not spreading to events that have no part in it.

// Before transaction.version 2, the client hands AddPartitionsToTxn's error to every buffered record.
func TestForbiddenTopicTakesNoOtherWithIt(t *testing.T) {
	r := bareRig(t, kfake.MaxVersions(kversion.V3_7_0()))
	r.delivery = config.ExactlyOnce
	r.createTopic(rawTopic, 1)
	r.createTopic(letterTopic, 1, "cleanup.policy=compact")
	r.createTopic("ev.open", 1)
	r.createTopic("ev.locked", 1)
	r.Kafka.ControlKey(int16(kmsg.AddPartitionsToTxn), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.Kafka.KeepControl()
		add, refuse := request.(*kmsg.AddPartitionsToTxnRequest), false
		response := add.ResponseKind().(*kmsg.AddPartitionsToTxnResponse)
		for _, topic := range add.Topics {
			code := kerr.OperationNotAttempted.Code // as KafkaApis answers
			if topic.Topic == "ev.locked" {
				code, refuse = kerr.TopicAuthorizationFailed.Code, true
			}
			answer := kmsg.AddPartitionsToTxnResponseTopic{Topic: topic.Topic}
			for _, p := range topic.Partitions {
				answer.Partitions = append(answer.Partitions, kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: p, ErrorCode: code})
			}
			response.Topics = append(response.Topics, answer)
		}
		if !refuse {
			return nil, nil, false
		}
		return response, nil, true
	})
	r.insert(r.row("ev.open", "a", "{}"), r.row("ev.locked", "b", "{}"), r.row("ev.open", "c", "{}"))
	r.start("routes: [{topic: 'ev.*', subject: none}]")
	r.settle()
	r.expect("ev.open", idsByKey{"a": {"1"}, "c": {"3"}}, reasonsByID{"2": "rejected"})
}

func (r *rig) discard(ids ...string) {
	r.Helper()
	_, err := r.office(false).Discard(r.Context(), byID(ids...), func([]*dlq.Group) error { return nil })
	r.must(err)
}

func TestHeldLettersGoBesideASlowRegistry(t *testing.T) {
	r := newRig(t)
	r.route(r.bad("a"), r.bad("a"), r.bad("b"), r.good("b"))
	r.discard("1", "3")
	const latency = 300 * time.Millisecond // two requests take longer than a round lingers
	r.Registry.Intercept(func(http.ResponseWriter, *http.Request) bool { time.Sleep(latency); return false })
	r.start(usualRoutes)
	r.eventually("both keys have moved on", func() bool { return len(r.delivered("orders")["b"]) == 1 && r.reasons()["2"] == "invalid_payload" })
}

func TestHeldLetterThatWaitsHoldsNoOtherKey(t *testing.T) {
	r := newRig(t)
	broken := r.breakRegistry()
	r.insert(r.bad("a"), r.bad("a"))
	in := r.start(usualRoutes)
	r.settle()
	r.insert(r.bad("b"), r.good("b"))
	r.settle()
	broken.Store(http.StatusServiceUnavailable)
	r.discard("1", "3")
	in.awaitUnready("HTTP 503")
	r.eventually("the other key is released", func() bool { return len(r.letters()) == 1 })
	r.expect("orders", idsByKey{"b": {"4"}}, reasonsByID{"2": "held"})
}

func TestEmptyRegistryIsNoAnswerAboutANewSubject(t *testing.T) {
	r := newRig(t)
	r.register("OrderPlaced", orderSchema)
	r.insert(r.good("a"))
	in := r.start("routes: [{topic: orders, subject: '{event_type}'}]")
	r.settle()
	r.Registry.Reset()
	paid := r.good("a")
	paid.EventType = "OrderPaid"
	r.insert(paid)
	in.awaitUnready("come back empty")
	r.register("OrderPaid", orderSchema)
	r.settle()
	r.expect("orders", idsByKey{"a": {"1", "2"}}, reasonsByID{})
}

func TestReferenceThatComesBackIsUsed(t *testing.T) {
	r := newRig(t)
	r.createTopic("lines", 1)
	r.register("money", `{"type":"record","name":"Money","fields":[{"name":"n","type":"long"}]}`)
	_, _, err := r.Registry.RegisterSchema("lines-value", sr.Schema{
		Schema:     `{"type":"record","name":"Line","fields":[{"name":"price","type":"Money"}]}`,
		References: []sr.SchemaReference{{Name: "Money", Subject: "money", Version: 1}},
	})
	r.must(err)
	var gone atomic.Bool
	gone.Store(true)
	r.Registry.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
		if !gone.Load() || !strings.HasPrefix(request.URL.Path, "/subjects/money/") {
			return false
		}
		http.Error(w, `{"error_code":40401,"message":"Subject not found."}`, http.StatusNotFound)
		return true
	})
	in := r.start("routes: [{topic: lines}]")
	in.awaitReady()
	gone.Store(false)
	r.insert(r.row("lines", "a", `{"price":{"n":1}}`))
	r.settle()
	r.expect("lines", idsByKey{"a": {"1"}}, reasonsByID{})
}

func TestOneSickTopicLeavesOtherPartitionsFlowing(t *testing.T) {
	inBothModes(t, func(r *rig) {
		sick := r.refuseWhile("audit", kerr.NotEnoughReplicas)
		a, b := r.keyOn(0), r.keyOn(1)
		r.insert(r.row("audit", a, "{}"), r.row("audit", a, "{}"))
		r.start(usualRoutes).awaitUnready("audit")
		r.insert(r.good(b))
		r.eventually("the other partition's event is delivered", func() bool { return len(r.delivered("orders")) == 1 })
		sick.Store(false)
		r.settle()
		r.expect("audit", idsByKey{a: {"1", "2"}}, reasonsByID{})
	})
}

func TestRefusalDoesNotRereadThePartition(t *testing.T) {
	r := newRig(t)
	key := r.keyOn(0)
	for range 4 {
		var rows []embedded.Row
		for range 500 {
			rows = append(rows, r.good(key))
		}
		r.insert(rows...)
	}
	in := r.start("dead_letter: {patience: 1h}\n" + usualRoutes)
	r.settle()
	var lowest atomic.Int64
	lowest.Store(1 << 40)
	raw, _ := r.admin.ListTopics(t.Context(), rawTopic)
	r.Kafka.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		for _, topic := range request.(*kmsg.FetchRequest).Topics {
			for _, p := range topic.Partitions {
				if topic.TopicID == raw[rawTopic].ID && p.Partition == 0 {
					lowest.Store(min(lowest.Load(), p.FetchOffset))
				}
			}
		}
		return nil, nil, false
	})
	refusing := r.refuseWhile("audit", kerr.TopicAuthorizationFailed)
	r.insert(r.row("audit", key, "{}"), r.row("audit", key, "{}"))
	in.awaitLog("grant it access")
	refusing.Store(false)
	r.settle()
	if lowest.Load() < 2000 {
		t.Errorf("two fresh events at offset 2000 had the partition read again from offset %d", lowest.Load())
	}
}

func TestOpenTransactionOnTheLettersIsReported(t *testing.T) {
	r := newRig(t)
	other, err := kgo.NewClient(kgo.SeedBrokers(r.Broker()), kgo.TransactionalID("other"), kgo.TransactionTimeout(5*time.Minute))
	r.must(err)
	defer other.Close()
	r.must(other.BeginTransaction())
	r.must(other.ProduceSync(t.Context(), &kgo.Record{Topic: letterTopic, Key: []byte("x"), Value: []byte("x")}).FirstErr())
	in := r.start(usualRoutes)
	in.awaitUnready("transaction still open")
	r.must(other.EndTransaction(t.Context(), kgo.TryAbort))
	in.awaitReady()
}
