package consumer_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/inbox/consumer"
	"github.com/outboxrouter/outbox-router/internal/app"
	"github.com/outboxrouter/outbox-router/internal/config"
	"github.com/outboxrouter/outbox-router/internal/dlq"
	"github.com/outboxrouter/outbox-router/internal/embedded"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

// memoryInbox stands in for PostgreSQL, which the tests in e2e/ use.
type memoryInbox struct {
	name string

	mu      sync.Mutex
	handled []string
	outages int // so many calls fail before the handler
	prunes  int
}

type memoryTx struct{}

func (in *memoryInbox) Consumer() string { return in.name }

func (in *memoryInbox) Once(ctx context.Context, e event.Event, handle func(context.Context, memoryTx) error) (bool, error) {
	in.mu.Lock()
	in.outages--
	down, repeated := in.outages >= 0, slices.Contains(in.handled, e.ID)
	in.mu.Unlock()
	if down {
		return false, errors.New("the database is down")
	} else if repeated {
		return false, nil
	}
	if err := handle(event.CausedBy(ctx, e), memoryTx{}); err != nil {
		return false, err
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.handled = append(in.handled, e.ID)
	return true, nil
}

func (in *memoryInbox) Prune(context.Context) (int64, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.prunes++
	return 0, nil
}

func (in *memoryInbox) ids() []string {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.handled)
}

type order struct {
	Total int64 `json:"total"`
}

type handler = consumer.Handler[memoryTx, order]

func accept(context.Context, memoryTx, consumer.Message[order]) error { return nil }

type rig struct {
	*embedded.Stack
	t     *testing.T
	admin *kadm.Client
}

// newRig has the topic orders, with one partition, and those for its consumers' failures.
func newRig(t *testing.T, tiers ...time.Duration) *rig {
	t.Parallel()
	stack, err := embedded.Start()
	check(t, err)
	t.Cleanup(stack.Close)
	r := &rig{stack, t, kadm.NewClient(stack.Client)}
	topics := []string{"orders", "orders.retry.now"}
	for _, tier := range tiers {
		topics = append(topics, deadletter.TierTopic("orders", tier))
	}
	_, err = r.admin.CreateTopics(t.Context(), 1, 1, nil, topics...)
	check(t, err)
	_, err = r.admin.CreateTopic(t.Context(), 3, 1, map[string]*string{"cleanup.policy": new("compact")}, "orders.dlq")
	check(t, err)
	return r
}

func record(id, value string) *kgo.Record {
	return &kgo.Record{Topic: "orders", Key: []byte("key-" + id), Value: []byte(value), Headers: []kgo.RecordHeader{
		{Key: event.HeaderID, Value: []byte(id)}, {Key: event.HeaderType, Value: []byte("OrderPlaced")},
	}}
}

func (r *rig) produce(records ...*kgo.Record) {
	r.t.Helper()
	check(r.t, r.Client.ProduceSync(r.t.Context(), records...).FirstErr())
}

func (r *rig) produceOrders(ids ...string) {
	r.t.Helper()
	var records []*kgo.Record
	for _, id := range ids {
		records = append(records, record(id, `{"total": 1}`))
	}
	r.produce(records...)
}

func (r *rig) complete(settings consumer.Config) consumer.Config {
	settings.Brokers, settings.Topic, settings.RegistryURL = []string{r.Broker()}, "orders", r.Registry.URL()
	settings.Backoff, settings.Logger = time.Millisecond, slog.New(slog.DiscardHandler)
	settings.Kafka = append(settings.Kafka, kgo.HeartbeatInterval(100*time.Millisecond), kgo.AutoCommitInterval(100*time.Millisecond))
	return settings
}

func (r *rig) start(in *memoryInbox, settings consumer.Config, handle handler) (stop func()) {
	r.t.Helper()
	return r.run(in, r.complete(settings), handle)
}

func (r *rig) run(in *memoryInbox, settings consumer.Config, handle handler) (stop func()) {
	r.t.Helper()
	c, err := consumer.New(in, settings, handle)
	check(r.t, err)
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := c.Run(ctx); err != nil {
			r.t.Error(err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	r.t.Cleanup(stop)
	return stop
}

// await waits until get prints as want.
func await[T any](t *testing.T, what, want string, get func() T) {
	t.Helper()
	_, err := backoff.Retry(t.Context(), func() (struct{}, error) {
		if got := fmt.Sprint(get()); got != want {
			return struct{}{}, fmt.Errorf("%s: got %.300s, want %.300s", what, got, want)
		}
		return struct{}{}, nil
	}, backoff.WithBackOff(backoff.NewConstantBackOff(10*time.Millisecond)), backoff.WithMaxElapsedTime(time.Minute))
	check(t, err)
}

// committed gives the group's offset in a topic's first partition, or 0.
func (r *rig) committed(group, topic string) func() int64 {
	return func() int64 {
		offsets, _ := r.admin.FetchOffsets(r.t.Context(), group) // the group may not exist yet
		offset, _ := offsets.Lookup(topic, 0)
		return max(offset.At, 0)
	}
}

func (r *rig) office(dryRun bool) *dlq.ConsumerOffice {
	r.t.Helper()
	cfg, err := config.Parse(fmt.Appendf(nil, "kafka: {brokers: [%q]}\nregistry: {url: %q}\nroutes: [{topic: orders}]", r.Broker(), r.Registry.URL()), os.LookupEnv)
	check(r.t, err)
	office, done, err := app.OpenConsumerOffice(cfg, "orders.dlq", dryRun)
	check(r.t, err)
	r.t.Cleanup(done)
	return office
}

// awaitLetters waits for just these open letters, each as "consumer id reason attempts".
func (r *rig) awaitLetters(want ...string) {
	r.t.Helper()
	office := r.office(true)
	await(r.t, "the open letters", fmt.Sprintf("%q", want), func() string {
		var got []string
		check(r.t, office.Each(r.t.Context(), dlq.Filter{}, func(l dlq.Item) error {
			got = append(got, fmt.Sprintf("%s %s %s %d", l.Consumer(), event.HeaderValue(l.EventHeaders, event.HeaderID), l.Reason, l.Attempts))
			return nil
		}))
		slices.Sort(got)
		return fmt.Sprintf("%q", got)
	})
}

func (r *rig) replay(filter dlq.Filter, payload []byte, want int) {
	r.t.Helper()
	result, err := r.office(false).Replay(r.t.Context(), filter, payload)
	if err != nil || result.Delivered != want {
		r.t.Fatalf("replayed %d letters, want %d: %v", result.Delivered, want, err)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
