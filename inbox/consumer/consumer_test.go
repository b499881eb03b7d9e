package consumer_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/inbox/consumer"
	"github.com/outboxrouter/outbox-router/internal/dlq"
)

var errBusy = errors.New("busy")

func TestATransientErrorIsRetriedInPlaceAndNothingIsCommittedPastIt(t *testing.T) {
	r, in := newRig(t), &memoryInbox{name: "billing"}
	r.produceOrders("a", "b", "c", "a")
	var tries atomic.Int64
	stop := r.start(in, consumer.Config{}, func(_ context.Context, _ memoryTx, m consumer.Message[order]) error {
		if m.ID == "b" {
			tries.Store(int64(m.Attempt))
			return errBusy
		}
		return nil
	})
	await(t, "five tries", "true", func() bool { return tries.Load() >= 5 })
	stop()
	if got := fmt.Sprint(in.ids(), r.committed("billing", "orders")(), in.prunes); got != "[a] 1 1" {
		t.Fatalf("handled, committed and prunes are %s", got)
	}

	r.start(in, consumer.Config{}, accept)
	await(t, "the offset", "4", r.committed("billing", "orders"))
	await(t, "handled", "[a b c]", in.ids)
	r.awaitLetters()
}

func TestWhatCannotSucceedBecomesALetter(t *testing.T) {
	r, in := newRig(t), &memoryInbox{name: "billing", outages: 4} // more than Attempts, and they must not count
	r.Registry.SeedSchema("other", 1, 1, sr.Schema{Schema: `"string"`})
	ofOtherType := record("other", "[]")
	ofOtherType.Headers[1].Value = []byte("OrderShipped")
	r.produceOrders("first", "permanent", "panic", "invalid", "transient", "", "nul\x00")
	r.produce(record("text", "{} x"), record("mistyped", `{"total": "1"}`), record("unknown", "\x00\x00\x00\x00\x09"), record("empty", ""), ofOtherType)
	r.produceOrders("last")
	r.start(in, consumer.Config{Attempts: 3, Types: []string{"OrderPlaced"}}, func(_ context.Context, _ memoryTx, m consumer.Message[order]) error {
		if m.ID == "panic" {
			panic("oh no")
		}
		return map[string]error{
			"permanent": fmt.Errorf("charging: %w", consumer.Permanent(errBusy)), "transient": errBusy,
			"invalid": fmt.Errorf("outbox: %w", event.ErrInvalid), "last": consumer.Permanent(nil),
		}[m.ID]
	})
	await(t, "handled", "[first last]", in.ids)
	r.awaitLetters("billing  invalid_event 0", "billing empty undecodable 1", "billing invalid handler_failed 1", "billing mistyped undecodable 1", "billing nul\x00 invalid_event 0",
		"billing panic handler_panicked 1", "billing permanent handler_failed 1", "billing text undecodable 1",
		"billing transient retries_exhausted 3", "billing unknown undecodable 1")
}

func TestATombstoneReachesTheHandlerAndStaysOneThroughATierAndAReplay(t *testing.T) {
	r, in := newRig(t, time.Millisecond), &memoryInbox{name: "billing"}
	tombstone := record("gone", "")
	tombstone.Value = nil
	r.produce(tombstone, record("null", "null"))
	r.start(&memoryInbox{name: "unaware"}, consumer.Config{}, accept)
	r.start(in, consumer.Config{Tombstones: true, RetryTiers: []time.Duration{time.Millisecond}, Attempts: 1}, func(_ context.Context, _ memoryTx, m consumer.Message[order]) error {
		if delete(m.Headers, event.HeaderReplayCount); m.Tombstone != (m.ID == "gone") || len(m.Headers) != 2 {
			t.Errorf("got %+v", m)
		}
		if m.Tombstone && m.Attempt < 3 {
			return errBusy
		}
		return nil
	})
	r.awaitLetters("billing gone retries_exhausted 2", "unaware gone undecodable 1")
	r.replay(dlq.Filter{Consumers: []string{"billing"}}, nil, 1)
	await(t, "handled", "[null gone]", in.ids)
}

func TestAValueIsReadOnlyWithItsOwnContextsSchema(t *testing.T) {
	r := newRig(t)
	fields := func(first, second string) sr.Schema {
		return sr.Schema{Schema: fmt.Sprintf(`{"type":"record","name":"O","fields":[{"name":%q,"type":"long"},{"name":%q,"type":"long"}]}`, first, second)}
	}
	r.Registry.SeedSchema("other-value", 1, 1, fields("total", "tax"))
	r.Registry.SeedSchema(":.eu:orders-value", 1, 1, fields("tax", "total"))
	r.Registry.SeedSchema(":.eu:orders-value", 2, 2, fields("vat", "total"))
	r.produce(record("only in eu", "\x00\x00\x00\x00\x02\x02\x04"), record("in both", "\x00\x00\x00\x00\x01\x02\x04"))
	for name, c := range map[string]struct{ context, want string }{
		"eu": {".eu", "only in eu: 2, in both: 2, "}, "default": {".", "in both: 1, "}, "unsaid": {"", "only in eu: 2, waits"},
	} {
		var seen transcript
		settings := r.complete(consumer.Config{RegistryContext: c.context})
		settings.Logger = slog.New(slog.NewTextHandler(&seen, nil))
		r.run(&memoryInbox{name: name}, settings, func(_ context.Context, _ memoryTx, m consumer.Message[order]) error {
			seen.add(fmt.Sprintf("%s: %d, ", m.ID, m.Payload.Total))
			return nil
		})
		await(t, name, c.want, seen.String)
	}
}

// A transcript has what a handler adds, and "waits" once the log asks for a context.
type transcript struct {
	mu   sync.Mutex
	text string
}

func (s *transcript) add(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !strings.HasSuffix(s.text, text) {
		s.text += text
	}
}

func (s *transcript) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "Config.RegistryContext") {
		s.add("waits")
	}
	return len(line), nil
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text
}

type flakyTransport struct{ failures atomic.Int64 }

func (f *flakyTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if f.failures.Add(-1) >= 0 {
		return nil, errBusy
	}
	return http.DefaultTransport.RoundTrip(request)
}

func TestAFramedValueIsDecodedOnceTheRegistryAnswers(t *testing.T) {
	r, in := newRig(t), &memoryInbox{name: "billing"}
	const schema = `{"type": "record", "name": "Order", "fields": [{"name": "total", "type": ["null", "long"]}]}`
	r.Registry.SeedSchema("orders-value", 1, 7, sr.Schema{Schema: schema})
	codec, err := goavro.NewCodec(schema)
	check(t, err)
	value, err := codec.BinaryFromNative([]byte{0, 0, 0, 0, 7}, map[string]any{"total": goavro.Union("long", int64(1<<53+1))})
	check(t, err)
	r.produce(record("a", string(value)))

	transport := &flakyTransport{}
	transport.failures.Store(4)
	settings := consumer.Config{Attempts: 1, Registry: []sr.ClientOpt{sr.HTTPClient(&http.Client{Transport: transport})}}
	r.start(in, settings, func(_ context.Context, _ memoryTx, m consumer.Message[order]) error {
		if m.Payload.Total != 1<<53+1 || m.Attempt != 1 {
			t.Errorf("got %+v", m)
		}
		return nil
	})
	await(t, "handled", "[a]", in.ids)
}

func TestTiersWaitTheirTimeAndServeOnlyTheConsumerThatFailed(t *testing.T) {
	tiers := []time.Duration{200 * time.Millisecond, 400 * time.Millisecond}
	r, billing, mail := newRig(t, tiers...), &memoryInbox{name: "billing"}, &memoryInbox{name: "mail"}
	r.produceOrders("hopeless", "slow", "fine")
	var lastTry atomic.Pointer[time.Time]
	r.start(billing, consumer.Config{RetryTiers: tiers, Attempts: 1}, func(_ context.Context, _ memoryTx, m consumer.Message[order]) error {
		if m.ID == "hopeless" {
			if before := lastTry.Swap(new(time.Now())); before != nil && time.Since(*before) < tiers[m.Attempt-2] {
				t.Errorf("attempt %d came after only %s", m.Attempt, time.Since(*before))
			}
		}
		if m.ID == "hopeless" || m.ID == "slow" && m.Attempt < 3 {
			return errBusy
		}
		return nil
	})
	var mailTries atomic.Int64
	r.start(mail, consumer.Config{RetryTiers: tiers}, func(context.Context, memoryTx, consumer.Message[order]) error {
		mailTries.Add(1)
		return consumer.Permanent(errBusy) // so that its inbox would not hide a second delivery
	})
	await(t, "handled", "[fine slow]", func() []string { return slices.Sorted(slices.Values(billing.ids())) })
	await(t, "mail's offset in the last tier", "2", r.committed("mail", "orders.retry.400ms"))
	r.awaitLetters("billing hopeless retries_exhausted 3", "mail fine handler_failed 1", "mail hopeless handler_failed 1", "mail slow handler_failed 1")
	if mailTries.Load() != 3 {
		t.Errorf("mail had %d tries, want 3", mailTries.Load())
	}
}

func TestAWaitingTierHoldsUpNeitherTheTopicNorARebalance(t *testing.T) {
	r, in := newRig(t, time.Hour), &memoryInbox{name: "billing"}
	settings := consumer.Config{RetryTiers: []time.Duration{time.Hour}, Attempts: 1}
	failing := func(_ context.Context, _ memoryTx, m consumer.Message[order]) error {
		if strings.HasPrefix(m.ID, "bad") {
			return errBusy
		}
		return nil
	}
	const bad = 1200 // enough to pause the tier's partition
	var ids []string
	for i := range bad {
		ids = append(ids, "bad"+strconv.Itoa(i))
	}
	r.produceOrders(append(ids, "a")...)
	stopFirst := r.start(in, settings, failing)
	await(t, "handled", "[a]", in.ids)

	r.start(in, settings, failing)
	await(t, "the group", "Stable 2", func() string {
		groups, err := r.admin.DescribeGroups(t.Context(), "billing")
		check(t, err)
		return fmt.Sprint(groups["billing"].State, " ", len(groups["billing"].Members))
	})
	stopFirst()
	r.produceOrders("b")
	await(t, "handled", "[a b]", in.ids)
	if offset := r.committed("billing", "orders.retry.1h")(); offset != 0 {
		t.Errorf("the tier is committed up to %d, before its time", offset)
	}
}

func TestABacklogArrivesWholeAndInOrderThroughPauses(t *testing.T) {
	r, in := newRig(t), &memoryInbox{name: "billing"}
	var ids []string
	for i := range 3000 {
		if ids = append(ids, strconv.Itoa(i)); len(ids)%300 == 0 {
			r.produceOrders(ids[len(ids)-300:]...)
		}
	}
	settings := consumer.Config{Kafka: []kgo.Opt{kgo.FetchMaxPartitionBytes(1024)}}
	r.start(in, settings, func(_ context.Context, _ memoryTx, m consumer.Message[order]) error {
		if strings.HasSuffix(m.ID, "000") && m.Attempt < 8 { // the queue fills meanwhile
			return errBusy
		}
		return nil
	})
	await(t, "handled", fmt.Sprint(ids), in.ids)
}

func TestAbortedRecordsAreNotHandled(t *testing.T) {
	r, in := newRig(t), &memoryInbox{name: "billing"}
	producer, err := kgo.NewClient(kgo.SeedBrokers(r.Broker()), kgo.TransactionalID("router"))
	check(t, err)
	defer producer.Close()
	for _, end := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		check(t, producer.BeginTransaction())
		check(t, producer.ProduceSync(t.Context(), record(fmt.Sprint("committed=", end), "{}")).FirstErr())
		check(t, producer.EndTransaction(t.Context(), end))
	}
	r.start(in, consumer.Config{Kafka: []kgo.Opt{kgo.FetchIsolationLevel(kgo.ReadUncommitted())}}, accept)
	await(t, "the offset, past the last marker", "4", r.committed("billing", "orders"))
	await(t, "handled", "[committed=true]", in.ids)
	r.awaitLetters()
}

func TestAMissingTopicIsReportedAtTheStart(t *testing.T) {
	r := newRig(t)
	c, err := consumer.New(&memoryInbox{name: "billing"}, r.complete(consumer.Config{RetryTiers: []time.Duration{90 * time.Second}}), accept)
	check(t, err)
	if err := c.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "[orders.retry.90s] do not exist") {
		t.Fatal(err)
	}
}

func TestALetterTopicThatExpiresIsReportedAtTheStart(t *testing.T) {
	r := newRig(t)
	_, err := r.admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("delete")}}, "orders.dlq")
	check(t, err)
	c, err := consumer.New(&memoryInbox{name: "billing"}, r.complete(consumer.Config{}), accept)
	check(t, err)
	if err := c.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "orders.dlq deletes old records") {
		t.Fatal(err)
	}
}

func TestNewRefusesABadConfig(t *testing.T) {
	brokers := []string{"127.0.0.1:1"}
	for want, settings := range map[string]consumer.Config{
		"Config.Brokers":  {Topic: "orders"},
		"Config.Topic":    {Brokers: brokers},
		"RegistryContext": {Brokers: brokers, Topic: "orders", RegistryContext: ":.eu:"},
		"Config.Attempts": {Brokers: brokers, Topic: "orders", Attempts: -1},
		"longer than":     {Brokers: brokers, Topic: "orders", RetryTiers: []time.Duration{time.Hour, time.Hour}},
		"not for 5ns":     {Brokers: brokers, Topic: "orders", RetryTiers: []time.Duration{5}},
	} {
		if _, err := consumer.New(&memoryInbox{name: "billing"}, settings, accept); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := consumer.New(&memoryInbox{name: "a/b"}, consumer.Config{Brokers: brokers, Topic: "orders"}, accept); err == nil {
		t.Error("took a name that a letter's key cannot hold")
	}
}
