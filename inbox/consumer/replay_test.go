package consumer_test

import (
	"context"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/inbox/consumer"
	"github.com/outboxrouter/outbox-router/internal/dlq"
)

func refuse(context.Context, memoryTx, consumer.Message[order]) error {
	return consumer.Permanent(errBusy)
}

func TestAReplayReachesOnlyItsConsumerWithTheWholeRecord(t *testing.T) {
	r, billing := newRig(t), &memoryInbox{name: "billing"}
	sent := record("a", `{"total": 5}`)
	sent.Key = []byte("\xff\x00 binary")
	sent.Headers = append(sent.Headers, kgo.RecordHeader{Key: "long", Value: []byte(strings.Repeat("é", 40<<10))},
		kgo.RecordHeader{Key: "dlq_key", Value: []byte("x")}, kgo.RecordHeader{Key: "dlq_own_format", Value: []byte("y")})
	r.produce(sent)
	seen := make(chan consumer.Message[order], 10)
	r.start(billing, consumer.Config{}, func(ctx context.Context, tx memoryTx, m consumer.Message[order]) error {
		if seen <- m; m.Attempt == 1 {
			return refuse(ctx, tx, m)
		}
		return nil
	})
	r.start(&memoryInbox{name: "mail"}, consumer.Config{}, refuse)
	r.awaitLetters("billing a handler_failed 1", "mail a handler_failed 1")

	r.replay(dlq.Filter{Consumers: []string{"billing"}}, nil, 1)
	await(t, "handled", "[a]", billing.ids)
	await(t, "mail's offset", "1", r.committed("mail", "orders.retry.now"))
	r.awaitLetters("mail a handler_failed 1")
	want := <-seen
	want.Attempt, want.Headers[event.HeaderReplayCount] = 2, "1"
	if diff := cmp.Diff(want, <-seen); diff != "" || len(want.Headers) != len(sent.Headers)+1 {
		t.Error("the replay differs:", diff)
	}
}

func TestALetterThatFailsAgainStaysOpenAndCanBeCorrected(t *testing.T) {
	r, in := newRig(t), &memoryInbox{name: "billing"}
	r.produce(record("a", `{"total": "five"}`))
	r.start(in, consumer.Config{}, func(_ context.Context, _ memoryTx, m consumer.Message[order]) error {
		if m.Payload.Total != 5 || m.Headers[event.HeaderReplayEdited] != "true" {
			t.Errorf("got %+v", m)
		}
		return nil
	})
	r.awaitLetters("billing a undecodable 1")

	// Without a tombstone, both letters show: the new one does not have the key that gets closed.
	r.limit("orders.dlq", "1")
	if _, err := r.office(false).Replay(t.Context(), dlq.Filter{}, nil); err == nil {
		t.Fatal("the tombstone was not refused")
	}
	r.limit("orders.dlq", "1000000")
	r.awaitLetters("billing a undecodable 1", "billing a undecodable 2")

	r.replay(dlq.Filter{IDs: []string{"a"}}, []byte(`{"total": 5}`), 2)
	await(t, "handled", "[a]", in.ids)
	r.awaitLetters()
}

func TestALetterIsClosedOnlyAfterItsReplayIsAcknowledged(t *testing.T) {
	r := newRig(t)
	r.produceOrders("a", "b")
	r.start(&memoryInbox{name: "billing"}, consumer.Config{}, refuse)
	open := []string{"billing a handler_failed 1", "billing b handler_failed 1"}
	r.awaitLetters(open...)

	if result, err := r.office(true).Replay(t.Context(), dlq.Filter{}, nil); err != nil || result.Delivered != 2 {
		t.Fatalf("the dry run gave %+v, %v", result, err)
	}
	r.limit("orders.retry.now", "1")
	if result, err := r.office(false).Replay(t.Context(), dlq.Filter{}, nil); err == nil || result.Delivered != 0 {
		t.Fatalf("a refused replay gave %+v, %v", result, err)
	}
	r.awaitLetters(open...)

	discarded, err := r.office(false).Discard(t.Context(), dlq.Filter{IDs: []string{"a"}}, func([]*dlq.Group) error { return nil })
	if err != nil || discarded != 1 {
		t.Fatalf("discarded %d: %v", discarded, err)
	}
	r.awaitLetters(open[1])
}

func (r *rig) limit(topic, maxBytes string) {
	r.t.Helper()
	_, err := r.admin.AlterTopicConfigs(r.t.Context(), []kadm.AlterConfig{{Name: "max.message.bytes", Value: &maxBytes}}, topic)
	check(r.t, err)
}
