package consumer_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/outboxrouter/outbox-router/inbox/consumer"
	"github.com/outboxrouter/outbox-router/internal/dlq"
)

// stopOn is a log that ends a context at the first line with a text.
type stopOn struct {
	text string
	stop context.CancelFunc
}

func (s stopOn) Write(line []byte) (int, error) {
	if strings.Contains(string(line), s.text) {
		s.stop()
	}
	return len(line), nil
}

func TestALetterOfANewerFormatIsNeverPassedOver(t *testing.T) {
	r, billing := newRig(t), &memoryInbox{name: "billing"}
	newer := strings.ReplaceAll(storedLetter, "consumed/1", "consumed/2")
	check(t, r.Load(t.Context(), "orders.dlq", newer))
	if _, err := r.office(false).Replay(t.Context(), dlq.Filter{}, nil); !strings.Contains(fmt.Sprint(err), "use a newer one") {
		t.Errorf("the replay gave %v", err)
	}
	r.awaitLetters("billing e1 handler_failed 1")

	check(t, r.Load(t.Context(), "orders.retry.now", newer+storedLetter))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	settings := r.complete(consumer.Config{})
	settings.Logger = slog.New(slog.NewTextHandler(stopOn{"use a newer one", stop}, nil))
	c, err := consumer.New(billing, settings, func(context.Context, memoryTx, consumer.Message[order]) error {
		t.Error("the letter behind it was handled")
		stop()
		return nil
	})
	check(t, err)
	check(t, c.Run(ctx))
	if offset := r.committed("billing", "orders.retry.now")(); offset != 0 {
		t.Errorf("offset %d was committed", offset)
	}
}
