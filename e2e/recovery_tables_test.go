package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/e2e/stack"
	"github.com/outboxrouter/outbox-router/internal/embedded"
)

// slotlessPipeline has a real PostgreSQL and an embedded broker. Its connector once ran and its slot is gone.
func slotlessPipeline(t *testing.T, server *stack.PostgresServer, overlay string) (*fixture, *kgo.Client) {
	t.Helper()
	broker, err := embedded.Start()
	check(t, err)
	t.Cleanup(broker.Close)
	f := lonePipeline(t, server, broker.Broker())
	check(t, f.Configure(overlay))
	check(t, f.Configure(fmt.Sprintf("{database: {url: %q}, source: {topics: [raw]}}", server.URL("postgres"))))
	f.DB, err = pgxpool.New(t.Context(), server.URL("postgres"))
	check(t, err)
	f.expectPrinted([]string{"topics", "apply"})
	check(t, broker.Client.ProduceSync(t.Context(), &kgo.Record{Topic: "raw"}).FirstErr())
	return f, broker.Client
}

func TestRepairAndCleanupOnOtherTables(t *testing.T) {
	t.Parallel()
	server := lonePostgres(t, "")
	t.Run("unstamped rows that their topic has forgotten", func(t *testing.T) {
		t.Parallel()
		f, _ := slotlessPipeline(t, server, `{database: {table: public.states, mark_published: true}, topic_prefix: null,
			routes: [{topic: states, subject: none}], topics: {overrides: {states: {config: {cleanup.policy: compact}}}}}`)
		_, err := f.DB.Exec(t.Context(), `CREATE TABLE states (id int PRIMARY KEY, event_type text, partition_key text, payload text, status text, created_at timestamptz);
			INSERT INTO states VALUES (1, 'Set', 'a', 'old', 'PENDING', '2026-01-01 10:00:00.1Z'), (2, 'Set', 'a', 'new', 'PUBLISHED', '2026-01-01 10:00:00.2Z'),
				(3, 'Set', 'b', 'lost', 'PENDING', '2026-01-01 10:00:00.300001Z')`)
		check(t, err)
		const resend = "verify --repair --resend-too-old --since 2026-01-01T10:00:00.300001Z"
		f.expectExit(1, resend, "verify", "--repair")
		f.expectPrinted(strings.Fields(resend), "1 repaired")
		f.expectPrinted([]string{"verify"}, "1 delivered", "1 not on their compacted topic")
	})
	for name, c := range map[string]struct {
		overlay, sql, topic string
		values              []string
		cleanup             string // empty if it must be refused
	}{
		"renamed columns, serial ids, no zone, bytea and a baseline": {
			overlay: `{database: {table: Shop.Events, baseline: {seq: 1}},
				source: {columns: {id: "No", seq: "No", payload: body, created_at: at, partition_key: who}}}`,
			sql: `CREATE SCHEMA "Shop"; CREATE TABLE "Shop"."Events" ("No" serial PRIMARY KEY, event_type text, who text, body bytea, at timestamp);
				INSERT INTO "Shop"."Events" (event_type, who, body, at)
				SELECT 'Placed', 'a', convert_to(repeat(n::text, 70), 'UTF8'), '2026-01-01 10:00:00.123456' FROM generate_series(1, 3) AS n`,
			topic: "outbox.orders", values: []string{"2222", "3333"}, cleanup: "2 deleted 1 kept: before the baseline",
		},
		"EventRouter's": {
			overlay: `{database: {table: public.outbox}, source: {layout: eventrouter}, topic_prefix: null, routes: [{topic: outbox.event.order, subject: none}]}`,
			sql: `CREATE TABLE outbox (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), aggregatetype varchar(255), aggregateid varchar(255), type varchar(255), payload jsonb);
				INSERT INTO outbox (aggregatetype, aggregateid, type, payload) VALUES ('order', 'a', 'Placed', '[1111]'), ('order', 'a', 'Paid', '[2222]')`,
			topic: "outbox.event.order", values: []string{"[111", "[222"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, client := slotlessPipeline(t, server, c.overlay)
			_, err := f.DB.Exec(t.Context(), c.sql)
			check(t, err)
			f.expectPrinted([]string{"verify", "--repair"}, "2 missing", "2 repaired")
			f.expectPrinted([]string{"verify"}, "2 delivered", "0 missing")

			var values []string
			for client.AddConsumeTopics(c.topic); len(values) < len(c.values); {
				client.PollFetches(t.Context()).EachRecord(func(record *kgo.Record) { values = append(values, fmt.Sprintf("%.4s", record.Value)) })
			}
			if !slices.Equal(values, c.values) {
				t.Errorf("the values start with %q, want %q", values, c.values)
			}
			if c.cleanup == "" {
				f.expectExit(1, "no time column", "cleanup", "--older-than", "1h")
			} else {
				f.expectPrinted([]string{"cleanup", "--older-than", "1h"}, c.cleanup)
			}
		})
	}
}
