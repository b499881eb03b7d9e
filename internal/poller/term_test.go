package poller

import (
	"context"
	"errors"
	"log/slog"
	"testing"

	"github.com/outboxrouter/outbox-router/internal/dlq"
	"github.com/outboxrouter/outbox-router/internal/embedded"
	"github.com/outboxrouter/outbox-router/internal/letters"
	"github.com/outboxrouter/outbox-router/internal/waits"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

func TestAnInstanceThatStepsDownInAnOutageWaitsForNothing(t *testing.T) {
	stack, err := embedded.Start()
	if err != nil {
		t.Fatal(err)
	}
	defer stack.Close()
	board, ledger := waits.NewBoard(slog.New(slog.DiscardHandler)), deadletter.NewLedger()
	for _, waiter := range []string{"table", "marks", "rows", "dead letters", "closed letters", "held letters"} {
		board.Report(waiter, errors.New("down"))
	}
	p := New(Options{Waits: board, Letters: letters.NewFollower(stack.Client, "outbox.dlq", "outbox", ledger), Held: &dlq.Releaser{Ledger: ledger, Waits: board}})
	deposed, depose := context.WithCancel(t.Context())
	depose()
	if err := newTerm(p, nil).run(deposed, deposed, ""); !errors.Is(err, context.Canceled) || len(board.All()) > 0 {
		t.Errorf("the term ended with %v, and left %v", err, board.All())
	}
}
