package app_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/outboxrouter/outbox-router/internal/app"
	"github.com/outboxrouter/outbox-router/internal/config"
	"github.com/outboxrouter/outbox-router/internal/embedded"
	"github.com/outboxrouter/outbox-router/internal/scan"
)

const (
	rawTopic    = "outbox.public.event_outbox"
	letterTopic = "outbox.dlq"
	group       = "outbox-router"

	orderSchema = `{"type":"record","name":"Order","fields":[{"name":"n","type":"long"}]}`
	noteSchema  = `{"type":"record","name":"Order","fields":[{"name":"n","type":"long"},{"name":"note","type":"string","default":""}]}`

	usualRoutes = "routes: [{topic: orders}, {topic: audit, subject: none, on_failure: continue}]\n"
)

// A rig is the real service on an embedded broker and registry.
type rig struct {
	*testing.T
	*embedded.Stack
	admin *kadm.Client
	count int

	delivery string
}

// bareRig has no topics and no subjects.
func bareRig(t *testing.T, options ...kfake.Opt) *rig {
	t.Helper()
	t.Parallel()
	stack, err := embedded.Start(options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stack.Close)
	return &rig{T: t, Stack: stack, admin: kadm.NewClient(stack.Client), delivery: config.AtLeastOnce}
}

func newRig(t *testing.T) *rig {
	t.Helper()
	r := bareRig(t)
	r.createTopic(rawTopic, 3)
	r.createTopic(letterTopic, 2, "cleanup.policy=compact")
	r.createTopic("orders", 4)
	r.createTopic("audit", 1)
	r.register("orders-value", orderSchema)
	return r
}

// inBothModes runs a test once for each delivery mode.
func inBothModes(t *testing.T, test func(r *rig)) {
	t.Parallel()
	for _, delivery := range []string{config.AtLeastOnce, config.ExactlyOnce} {
		t.Run(delivery, func(t *testing.T) {
			r := newRig(t)
			r.delivery = delivery
			test(r)
		})
	}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) createTopic(name string, partitions int32, settings ...string) {
	r.Helper()
	configs := map[string]*string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		configs[key] = &value
	}
	_, err := r.admin.CreateTopic(r.Context(), partitions, 1, configs, name)
	r.must(err)
}

func (r *rig) register(subject, text string) int {
	r.Helper()
	id, _, err := r.Registry.RegisterSchema(subject, sr.Schema{Schema: text})
	r.must(err)
	return id
}

// row makes an event whose id is its number in this test.
func (r *rig) row(topic, key, payload string) embedded.Row {
	r.count++
	return embedded.Row{
		ID: strconv.Itoa(r.count), AggregateType: "order", AggregateID: key, EventType: "OrderPlaced", EventVersion: 1,
		Topic: topic, PartitionKey: key, Payload: payload, Headers: "{}", CreatedAt: time.Date(2027, 1, 2, 10, 0, 0, 0, time.UTC),
	}
}

func (r *rig) good(key string) embedded.Row {
	return r.row("orders", key, fmt.Sprintf(`{"n":%d}`, r.count+1))
}

// bad is refused by orderSchema and taken by noteSchema.
func (r *rig) bad(key string) embedded.Row {
	return r.row("orders", key, fmt.Sprintf(`{"n":%d,"note":"secret-note"}`, r.count+1))
}

func (r *rig) record(row embedded.Row) *kgo.Record {
	r.Helper()
	lsn, _ := strconv.ParseInt(row.ID, 10, 64)
	record, err := embedded.Insert(rawTopic, row, lsn)
	r.must(err)
	return record
}

func (r *rig) insert(rows ...embedded.Row) {
	r.Helper()
	records := make([]*kgo.Record, len(rows))
	for i, row := range rows {
		records[i] = r.record(row)
	}
	r.produce(records...)
}

func (r *rig) produce(records ...*kgo.Record) {
	r.Helper()
	r.must(r.Client.ProduceSync(r.Context(), records...).FirstErr())
}

// keyOn finds a key that goes to the given one of three raw partitions.
func (r *rig) keyOn(partition int) string {
	placer := kgo.StickyKeyPartitioner(nil).ForTopic(rawTopic)
	for n := 0; ; n++ {
		key := fmt.Sprintf("key-%d", n)
		if placer.Partition(r.record(embedded.Row{PartitionKey: key}), 3) == partition {
			return key
		}
	}
}

// read gives all that a topic holds, partition by partition.
func (r *rig) read(topic string) []*kgo.Record {
	r.Helper()
	ranges, err := scan.Ranges(r.Context(), r.Client, topic)
	r.must(err)
	var all []*kgo.Record
	for _, unread := range ranges {
		for !unread.Done() {
			records, err := unread.Next(r.Context(), r.Client)
			r.must(err)
			all = append(all, records...)
		}
	}
	return all
}

func header(record *kgo.Record, name string) string {
	for _, h := range record.Headers {
		if h.Key == name {
			return string(h.Value)
		}
	}
	return ""
}

// delivered gives each key's event ids on a topic, in order.
func (r *rig) delivered(topic string) map[string][]string {
	r.Helper()
	ids := map[string][]string{}
	for _, record := range r.read(topic) {
		ids[string(record.Key)] = append(ids[string(record.Key)], header(record, "event_id"))
	}
	return ids
}

// letters gives the open letters by event id.
func (r *rig) letters() map[string]*kgo.Record {
	r.Helper()
	latest := map[string]*kgo.Record{}
	for _, record := range r.read(letterTopic) {
		latest[string(record.Key)] = record
	}
	open := map[string]*kgo.Record{}
	for key, record := range latest {
		if record.Value != nil && header(record, "dlq_format") != "discarded/1" {
			open[cmp.Or(header(record, "event_id"), key)] = record
		}
	}
	return open
}

func (r *rig) reasons() map[string]string {
	r.Helper()
	reasons := map[string]string{}
	for id, letter := range r.letters() {
		reasons[id] = header(letter, "dlq_reason")
	}
	return reasons
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	deadline := time.After(90 * time.Second)
	for !holds() {
		select {
		case <-deadline:
			r.Fatalf("never happened: %s", what)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// lag is the number of raw records past the group's commits.
func (r *rig) lag() (records int64) {
	r.Helper()
	ranges, err := scan.Ranges(r.Context(), r.Client, rawTopic)
	r.must(err)
	committed, _ := r.admin.FetchOffsets(r.Context(), group) // the group may not exist yet
	for _, held := range ranges {
		at, _ := committed.Lookup(rawTopic, held.Partition)
		records += held.To - max(at.At, held.From)
	}
	return records
}

func (r *rig) settle() {
	r.Helper()
	r.eventually("the raw topic is committed to its end", func() bool { return r.lag() == 0 })
}

func (r *rig) config(settings string) *config.Config {
	r.Helper()
	return r.parse(fmt.Sprintf("kafka: {brokers: [%q]}\nregistry: {url: %q}\nhttp: {listen: '127.0.0.1:0'}\ndelivery: %s\n%s",
		r.Broker(), r.Registry.URL(), r.delivery, settings))
}

func (r *rig) parse(text string) *config.Config {
	r.Helper()
	cfg, err := config.Parse([]byte(text), func(string) (string, bool) { return "", false })
	r.must(err)
	return cfg
}

// An instance is one running service.
type instance struct {
	*rig
	service *app.Service
	stop    func()

	mu  sync.Mutex
	log bytes.Buffer
}

func (r *rig) start(settings string) *instance {
	r.Helper()
	return r.startWith(r.config(settings))
}

func (r *rig) startWith(cfg *config.Config) *instance {
	r.Helper()
	in := &instance{rig: r}
	var err error
	in.service, err = app.NewService(cfg, app.NewLogger(cfg.Log, in))
	r.must(err)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { in.service.Run(ctx) })
	in.stop = func() {
		cancel()
		running.Wait()
	}
	r.Cleanup(func() {
		in.stop()
		if r.Failed() {
			r.Log(in.logged())
		}
	})
	return in
}

func (in *instance) Write(line []byte) (int, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.log.Write(line)
}

func (in *instance) logged() string {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.log.String()
}

func (in *instance) awaitLog(text string) {
	in.Helper()
	in.eventually("the log says "+text, func() bool { return strings.Contains(in.logged(), text) })
}

func (in *instance) get(path string) (int, string) {
	in.Helper()
	response, err := http.Get("http://" + in.service.Address() + path)
	in.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	in.must(err)
	return response.StatusCode, string(body)
}

func (in *instance) awaitReady() {
	in.Helper()
	in.eventually("ready", func() bool { status, _ := in.get("/readyz"); return status == http.StatusOK })
}

func (in *instance) awaitUnready(cause string) {
	in.Helper()
	in.eventually("unready because of "+cause, func() bool {
		status, body := in.get("/readyz")
		return status == http.StatusServiceUnavailable && strings.Contains(body, cause)
	})
}

func (in *instance) awaitMetric(line string) {
	in.Helper()
	in.eventually("the metrics have "+line, func() bool {
		_, body := in.get("/metrics")
		return strings.Contains(body, "\noutbox_router_"+line+"\n")
	})
}
