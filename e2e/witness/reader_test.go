package witness_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/outboxrouter/outbox-router/e2e/witness"
)

const topic = "t"

// A broker holds, in this order: a plain record, an aborted one, a committed one, one of a transaction that is open, and a plain one.
type broker struct {
	*kfake.Cluster

	witness *witness.Cluster
	open    *kgo.Client
}

func startBroker(t *testing.T) broker {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, topic))
	must(err)
	t.Cleanup(cluster.Close)
	connect := func(options ...kgo.Opt) *kgo.Client {
		client, err := kgo.NewClient(append(options, kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic(topic))...)
		must(err)
		t.Cleanup(client.Close)
		return client
	}
	write := func(client *kgo.Client, value string) {
		must(client.ProduceSync(t.Context(), kgo.StringRecord(value)).FirstErr())
	}
	plain, transactional := connect(), connect(kgo.TransactionalID("id"))
	write(plain, "first")
	must(transactional.BeginTransaction())
	write(transactional, "aborted")
	must(errors.Join(transactional.EndTransaction(t.Context(), kgo.TryAbort), transactional.BeginTransaction()))
	write(transactional, "committed")
	must(errors.Join(transactional.EndTransaction(t.Context(), kgo.TryCommit), transactional.BeginTransaction()))
	write(transactional, "open")
	write(plain, "last")
	b := broker{cluster, witness.Connect(cluster.ListenAddrs()), transactional}
	t.Cleanup(b.witness.Close)
	return b
}

// whenWaiting calls do once a reader asks for more than the broker holds.
func (b broker) whenWaiting(do func()) {
	b.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if request.(*kmsg.FetchRequest).Topics[0].Partitions[0].FetchOffset > 0 {
			b.DropControl()
			go do()
		}
		return nil, nil, false
	})
}

func TestReaderOutwaitsAnOpenTransactionAndLeavesOutAbortedRecords(t *testing.T) {
	for end, want := range map[kgo.TransactionEndTry][]string{
		kgo.TryCommit: {"first", "committed", "open", "last"},
		kgo.TryAbort:  {"first", "committed", "last"},
	} {
		t.Run(fmt.Sprint("commit=", end), func(t *testing.T) {
			b := startBroker(t)
			ended := make(chan error, 1)
			b.whenWaiting(func() { ended <- b.open.EndTransaction(t.Context(), end) })
			records, err := b.witness.Read(t.Context(), topic)
			var got []string
			for _, record := range records {
				got = append(got, string(record.Value))
			}
			if err != nil || !slices.Equal(got, want) {
				t.Fatalf("read %q, want %q: %v", got, want, err)
			}
			if err := <-ended; err != nil {
				t.Error(err)
			}
		})
	}
}

func TestReaderFailsOnATransactionThatStaysOpen(t *testing.T) {
	b := startBroker(t)
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	b.whenWaiting(giveUp)
	if _, err := b.witness.Read(ctx, topic); !errors.Is(err, witness.ErrOpenTransaction) {
		t.Errorf("got %v", err)
	}
}
