package consumer_test

import (
	"context"
	_ "embed"
	"testing"

	"github.com/outboxrouter/outbox-router/inbox/consumer"
	"github.com/outboxrouter/outbox-router/internal/dlq"
)

// An earlier release wrote this letter. Every later one must read it.
//
//go:embed testdata/stored/letters.jsonl
var storedLetter string

func TestAStoredLetterIsHandedBackWhole(t *testing.T) {
	r, billing := newRig(t), &memoryInbox{name: "billing"}
	check(t, r.Load(t.Context(), "orders.dlq", storedLetter))
	r.awaitLetters("billing e1 handler_failed 1")
	r.replay(dlq.Filter{}, nil, 1)
	r.start(billing, consumer.Config{}, func(_ context.Context, _ memoryTx, m consumer.Message[order]) error {
		if m.Key != "key-e1" || m.Type != "OrderPlaced" || m.Payload.Total != 5 || m.Attempt != 2 || m.Headers["dlq_key"] != "its own" {
			t.Errorf("the handler got %+v", m)
		}
		return nil
	})
	await(t, "handled", "[e1]", billing.ids)
	r.awaitLetters()
}
