// Package libspeed times the libraries on a real PostgreSQL that does not wait for its disk.
// Each "plain" case is the manual's SQL, and so the least that the job can cost.
package libspeed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	connectconfig "github.com/outboxrouter/outbox-router/connect-config"
	"github.com/outboxrouter/outbox-router/e2e/stack"
	"github.com/outboxrouter/outbox-router/e2e/workload"
	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/inbox"
	"github.com/outboxrouter/outbox-router/inbox/consumer"
	"github.com/outboxrouter/outbox-router/internal/embedded"
	"github.com/outboxrouter/outbox-router/outbox"
)

func BenchmarkOutbox(b *testing.B) {
	db, writer := startDatabase(b), outbox.New(outbox.Config{Service: "shop"})
	for _, c := range []struct{ events, orders int }{{1, 1}, {1000, 1}, {10_000, 1}, {1, 25}, {1, 1500}} {
		payload := orders(c.orders)
		events := slices.Repeat([]outbox.Event{{Type: "OrderPlaced", Key: "k", Payload: payload}}, c.events)
		run := func(name string, write func(context.Context, pgx.Tx) error) {
			b.Run(fmt.Sprintf("%dx%dB/%s", c.events, len(payload), name), func(b *testing.B) {
				exec(b, db, "TRUNCATE event_outbox")
				defer report(b, c.events)()
				for b.Loop() {
					check(b, pgx.BeginFunc(b.Context(), db, func(tx pgx.Tx) error { return write(b.Context(), tx) }))
				}
			})
		}
		run("plain", func(ctx context.Context, tx pgx.Tx) error {
			var batch pgx.Batch
			for range events {
				batch.Queue(`INSERT INTO event_outbox (aggregate_type, aggregate_id, event_type, partition_key, payload, headers)
					VALUES ('', 'k', 'OrderPlaced', 'k', $1::text::jsonb, '{"source_service": "shop"}')`, string(payload))
			}
			return tx.SendBatch(ctx, &batch).Close()
		})
		write := func(ctx context.Context, tx pgx.Tx) error {
			_, err := writer.WriteManyTx(ctx, tx, events)
			return err
		}
		run("library", write)
		for i := range events {
			events[i].IdempotencyKey = fmt.Sprint(i)
		}
		run("repeated", write)
	}
}

func BenchmarkInbox(b *testing.B) {
	db := startDatabase(b)
	in, err := inbox.New(db, inbox.Config{Consumer: "billing"})
	check(b, err)
	id := 0
	b.Run("plain", func(b *testing.B) {
		defer report(b, 1)()
		for ; b.Loop(); id++ {
			check(b, pgx.BeginFunc(b.Context(), db, func(tx pgx.Tx) error {
				_, err := tx.Exec(b.Context(), "INSERT INTO event_inbox (consumer, event_id) VALUES ('billing', $1) ON CONFLICT DO NOTHING", fmt.Sprint(id))
				return err
			}))
		}
	})
	b.Run("library", func(b *testing.B) {
		defer report(b, 1)()
		for ; b.Loop(); id++ {
			_, err := in.Once(b.Context(), event.Event{ID: fmt.Sprint(id)}, func(context.Context, pgx.Tx) error { return nil })
			check(b, err)
		}
	})
	for _, records := range []int{20_000, 200_000} {
		b.Run(fmt.Sprint("prune/", records), func(b *testing.B) {
			defer report(b, records)()
			for b.Loop() {
				b.StopTimer()
				exec(b, db, fmt.Sprintf(`TRUNCATE event_inbox;
					INSERT INTO event_inbox SELECT 'billing', n, now() - interval '1 year' + n * interval '1 s' FROM generate_series(1, %d) n`, records))
				b.StartTimer()
				if pruned, err := in.Prune(b.Context()); err != nil || pruned != int64(records) {
					b.Fatal(pruned, err)
				}
			}
		})
	}
}

// BenchmarkConsumer drains a backlog from a broker in this process, from the first event handled to the last.
func BenchmarkConsumer(b *testing.B) {
	db := startDatabase(b)
	for _, c := range []struct{ events, orders, partitions int }{{1000, 1, 1}, {10_000, 1, 1}, {10_000, 1, 6}, {50, 1500, 1}} {
		payload := orders(c.orders)
		b.Run(fmt.Sprintf("%dx%dB/%dpartitions", c.events, len(payload), c.partitions), func(b *testing.B) {
			defer report(b, c.events-1)()
			for b.Loop() {
				b.StopTimer()
				exec(b, db, "TRUNCATE event_inbox")
				drain(b, db, payload, c.events, c.partitions)
				b.StartTimer()
			}
		})
	}
}

func drain(b *testing.B, db *pgxpool.Pool, payload []byte, events, partitions int) {
	kafka, err := embedded.Start()
	check(b, err)
	defer kafka.Close()
	keepAll := map[string]*string{"retention.ms": new("-1")}
	_, err = kadm.NewClient(kafka.Client).CreateTopics(b.Context(), int32(partitions), 1, keepAll, "orders", "orders.dlq", "orders.retry.now")
	check(b, err)
	records := make([]*kgo.Record, events)
	for i := range records {
		id := fmt.Append(nil, i)
		records[i] = &kgo.Record{Topic: "orders", Key: id, Value: payload, Headers: []kgo.RecordHeader{{Key: event.HeaderID, Value: id}}}
	}
	// Compressed, these alike payloads would all come in one fetch.
	producer, err := kgo.NewClient(kgo.SeedBrokers(kafka.Broker()), kgo.ProducerBatchCompression(kgo.NoCompression()))
	check(b, err)
	defer producer.Close()
	check(b, producer.ProduceSync(b.Context(), records...).FirstErr())

	in, err := inbox.New(db, inbox.Config{Consumer: "billing"})
	check(b, err)
	ctx, stop := context.WithTimeout(b.Context(), 5*time.Minute)
	defer stop()
	type order struct{ Total json.Number }
	var handled atomic.Int64
	c, err := consumer.New(in, consumer.Config{Brokers: []string{kafka.Broker()}, Topic: "orders"}, func(context.Context, pgx.Tx, consumer.Message[[]order]) error {
		switch handled.Add(1) {
		case 1:
			b.StartTimer()
		case int64(events):
			b.StopTimer()
			stop()
		}
		return nil
	})
	check(b, err)
	if err := c.Run(ctx); err != nil || handled.Load() != int64(events) {
		b.Fatal(handled.Load(), err)
	}
}

// orders is a JSON list of so many orders.
func orders(count int) json.RawMessage {
	return json.RawMessage("[" + strings.Join(slices.Repeat([]string{workload.Order("k", 2).Payload}, count), ",") + "]")
}

// report gives a function that adds the time for each event, and this process's CPU time, set-up included.
func report(b *testing.B, events int) func() {
	cpu := func() time.Duration {
		var usage syscall.Rusage
		check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	before := cpu()
	return func() {
		each := 1000 * float64(b.N*events)
		b.ReportMetric(float64(b.Elapsed())/each, "µs/event")
		b.ReportMetric(float64(cpu()-before)/each, "cpu-µs/event")
	}
}

func startDatabase(b *testing.B) *pgxpool.Pool {
	bin, err := stack.PostgresBin(b.Context())
	if err != nil {
		b.Fatal(errors.Join(errors.New("needs "+stack.NeedPostgres), err))
	}
	server, err := stack.StartPostgres(b.Context(), bin, "fsync=off")
	check(b, err)
	b.Cleanup(func() { check(b, server.Down(context.WithoutCancel(b.Context()))) })
	db, err := pgxpool.New(b.Context(), server.URL("postgres")+"&pool_max_conns=8")
	check(b, err)
	b.Cleanup(db.Close)
	exec(b, db, connectconfig.SQL+inbox.SQL)
	return db
}

func exec(b *testing.B, db *pgxpool.Pool, statement string) {
	b.Helper()
	_, err := db.Exec(b.Context(), statement)
	check(b, err)
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
