package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/outboxrouter/outbox-router/e2e/workload"
	"github.com/outboxrouter/outbox-router/inbox"
	"github.com/outboxrouter/outbox-router/inbox/consumer"
)

func TestAConsumersFailureGoesThroughATierToALetterAndBack(t *testing.T) {
	t.Parallel()
	f := newPipeline(t, "source: {mode: poll}")
	ctx, topic := t.Context(), f.Topic(workload.OrdersTopic)
	check(t, f.Configure(fmt.Sprintf("topics: {consumed: {%s: {retry_tiers: [500ms]}}}", topic)))
	check(t, f.Apply(ctx))
	f.runSQL(inbox.SQL + "CREATE TABLE effects (key TEXT, attempt INT)")
	f.startRouter()
	f.commit(workload.Order("bad", 0), workload.Order("good", 1))

	in, err := inbox.New(f.DB, inbox.Config{Consumer: f.Name + "-billing"})
	check(t, err)
	c, err := consumer.New(in, consumer.Config{
		Brokers: f.Brokers, RegistryURL: f.RegistryURL, Topic: topic, Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
		RetryTiers: []time.Duration{500 * time.Millisecond}, Attempts: 1,
	}, func(ctx context.Context, tx pgx.Tx, m consumer.Message[json.RawMessage]) error {
		_, err := tx.Exec(ctx, "INSERT INTO effects VALUES ($1, $2)", m.Key, m.Attempt)
		if m.Key == "bad" && m.Attempt <= 2 {
			return errors.New("not yet")
		}
		return err
	})
	check(t, err)
	var running sync.WaitGroup
	running.Go(func() {
		if err := c.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(running.Wait)

	letters := "--dlq=" + topic + ".dlq"
	f.eventually("the letter", func() error { return f.commandPrints(`"reason":"retries_exhausted"`, "dlq", "list", "--json", letters) })
	id := f.read(topic + ".dlq")[0].Header("event_id")
	check(t, f.commandPrints(`"payload": "{`, "dlq", "show", id, "--json", letters))
	check(t, f.commandPrints("1  handed back", "dlq", "replay", "--all", letters))
	f.eventually("the effects", func() error {
		return queryGives(ctx, f.DB, "bad 3, good 1", "SELECT string_agg(key || ' ' || attempt, ', ' ORDER BY key) FROM effects")
	})
	if open, err := f.Run(ctx, "dlq", "list", "--json", letters); open != "" || err != nil {
		t.Errorf("letters stay open: %s %v", open, err)
	}
}

func (f *fixture) runSQL(statements string) {
	f.t.Helper()
	_, err := f.DB.Exec(f.t.Context(), statements)
	check(f.t, err)
}

func (f *fixture) commandPrints(want string, args ...string) error {
	output, err := f.Run(f.t.Context(), args...)
	if err == nil && !strings.Contains(output, want) {
		return fmt.Errorf("%v does not print %s:\n%s", args, want, output)
	}
	return err
}
