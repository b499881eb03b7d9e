package letters_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/internal/embedded"
	"github.com/outboxrouter/outbox-router/internal/letters"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

// A neighbour's open transaction keeps the last stable offset below letters that are committed.
func TestCatchUpOutwaitsAnOpenTransactionAndTakesOnlyWhatCommits(t *testing.T) {
	const topic, pipeline = "dlq", "outbox"
	for name, end := range map[string]kgo.TransactionEndTry{"commit": kgo.TryCommit, "abort": kgo.TryAbort} {
		t.Run(name, func(t *testing.T) {
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			origin := func(offset int64) deadletter.Origin {
				return deadletter.Origin{Source: deadletter.Source{Topic: "raw"}, Offset: offset}
			}
			write := func(client *kgo.Client, offset int64) {
				must(client.ProduceSync(t.Context(), letters.Record(topic, &deadletter.Letter{
					Pipeline: pipeline, Origin: origin(offset), Format: deadletter.RawRecord, Value: []byte("{}"), Reason: event.InvalidPayload,
				})).FirstErr())
			}
			stack, err := embedded.Start(kfake.SeedTopics(1, topic))
			must(err)
			defer stack.Close()
			neighbour, err := kgo.NewClient(kgo.SeedBrokers(stack.Broker()), kgo.TransactionalID("neighbour"))
			must(err)
			defer neighbour.Close()
			must(neighbour.BeginTransaction())
			write(neighbour, 1)
			write(stack.Client, 2)

			// It is cut short once it has had enough empty answers to be misled by them.
			waiting, giveUp := context.WithCancel(t.Context())
			defer giveUp()
			var fetches atomic.Int64
			stack.Kafka.ControlKey(int16(kmsg.Fetch), func(kmsg.Request) (kmsg.Response, error, bool) {
				if fetches.Add(1) > 2 {
					giveUp()
				}
				return nil, nil, false
			})
			ledger := deadletter.NewLedger()
			follower := letters.NewFollower(stack.Client, topic, pipeline, ledger)
			if follower.CatchUp(waiting) == nil {
				t.Fatal("caught up past an open transaction")
			}

			must(neighbour.EndTransaction(t.Context(), end))
			must(follower.CatchUp(t.Context()))
			_, inside := ledger.Find(origin(1))
			if _, behind := ledger.Find(origin(2)); !behind || inside != (end == kgo.TryCommit) {
				t.Errorf("the transaction's letter is open: %v; the one behind it: %v", inside, behind)
			}
		})
	}
}
