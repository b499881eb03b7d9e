package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/segmentio/kafka-go"

	"github.com/outboxrouter/outbox-router/e2e/await"
	"github.com/outboxrouter/outbox-router/e2e/pipeline"
	"github.com/outboxrouter/outbox-router/e2e/proc"
	"github.com/outboxrouter/outbox-router/e2e/stack"
	"github.com/outboxrouter/outbox-router/e2e/witness"
	"github.com/outboxrouter/outbox-router/e2e/workload"
)

// fixture is a test's own pipeline on the shared stack. Its methods fail the test on any error.
type fixture struct {
	*pipeline.Pipeline

	t      *testing.T
	stack  *stack.Stack
	orders *witness.Ledger // what the orders topic should hold
	rows   int             // committed to the table
}

// startPipeline returns a pipeline that is set up and streams, without a router.
// overlay is YAML to lay over its configuration, and may be empty.
func startPipeline(t *testing.T, overlay string) *fixture {
	t.Helper()
	f := newPipeline(t, overlay)
	f.setUp()
	return f
}

// newPipeline returns a pipeline that has only its database, for tests that act before setUp.
func newPipeline(t *testing.T, overlay string) *fixture {
	t.Helper()
	s := realStack(t)
	f := namePipeline(t, s, s.Endpoints, freshName())
	check(t, f.Configure(overlay))
	check(t, f.CreateDatabase(t.Context()))
	return f
}

func freshName() string { return fmt.Sprint("test", shared.pipelines.Add(1)) }

// namePipeline creates nothing, and removes whatever the test makes under the name.
func namePipeline(t *testing.T, s *stack.Stack, endpoints stack.Endpoints, name string) *fixture {
	t.Helper()
	site, err := shared.site()
	check(t, err)
	site.Endpoints = endpoints
	p, err := pipeline.New(site, name)
	check(t, err)
	cleanUp(t, p.RemoveSource, p.RemoveTopics, func(context.Context) error { return p.Close() })
	return &fixture{Pipeline: p, t: t, stack: s, orders: witness.NewLedger()}
}

// loopbackStack is realStack for a test that needs Connect to reach databases by the test's own addresses.
func loopbackStack(t *testing.T) *stack.Stack {
	t.Helper()
	s := realStack(t)
	if s.PostgresFromConnect != s.Postgres {
		needs(t, "a Kafka Connect that reaches this machine's loopback (STACK=processes)")
	}
	return s
}

// setUp creates the topics, schemas and connector.
func (f *fixture) setUp() {
	f.t.Helper()
	check(f.t, f.Apply(f.t.Context()))
	check(f.t, f.StartConnector(f.t.Context()))
}

// startRouter starts a router and waits until it is ready.
func (f *fixture) startRouter() *pipeline.Router {
	f.t.Helper()
	router := f.launchRouter()
	check(f.t, router.AwaitReady(f.t.Context()))
	return router
}

// launchRouter starts a router and does not wait. If the test fails, it shows the router's log.
func (f *fixture) launchRouter() *pipeline.Router {
	f.t.Helper()
	router, err := f.StartRouter(f.t.Context())
	check(f.t, err)
	f.t.Cleanup(func() {
		router.Kill()
		if _, race, found := strings.Cut(router.Log(), "WARNING: DATA RACE"); found {
			f.t.Error("the router has a data race:", race)
		} else if f.t.Failed() {
			f.t.Logf("end of the log of router %d:\n%s", router.PID(), proc.Tail(router.Log()))
		}
	})
	return router
}

// stopRouter sends SIGTERM and demands exit status 0.
func (f *fixture) stopRouter(router *pipeline.Router) {
	f.t.Helper()
	check(f.t, router.Stop(f.t.Context(), syscall.SIGTERM))
}

// commit writes rows in one transaction, and expects nothing of them.
func (f *fixture) commit(rows ...workload.Row) {
	f.t.Helper()
	check(f.t, workload.Insert(f.t.Context(), f.DB, rows...))
	f.rows += len(rows)
}

// commitOrders writes rows in one transaction, and expects them on the orders topic.
func (f *fixture) commitOrders(rows ...workload.Row) {
	f.t.Helper()
	f.commit(rows...)
	for _, row := range rows {
		f.orders.Add(row.Event(row.Payload))
	}
}

// orders returns n good events over a hundred keys.
func orders(n int) []workload.Row {
	rows := make([]workload.Row, n)
	for i := range rows {
		rows[i] = workload.Order(fmt.Sprint("key-", i%100), i)
	}
	return rows
}

// startTraffic writes orders at a few thousand a second until the returned function is called.
// Only after that may the test use the fixture's ledger or commit rows itself.
func (f *fixture) startTraffic() (stop func()) {
	stopped, done := make(chan struct{}), make(chan error, 1)
	traffic := workload.Traffic{
		Events: 1_000_000, Stop: stopped, Pause: 100 * time.Millisecond,
		Row: func(n int) workload.Row { return workload.Order(fmt.Sprint("key-", n%100), n) },
		Committed: func(_ int, row workload.Row) {
			f.rows++
			f.orders.Add(row.Event(row.Payload))
		},
	}
	go func() {
		_, err := traffic.Run(f.t.Context(), f.DB)
		done <- err
	}()
	return func() {
		f.t.Helper()
		close(stopped)
		check(f.t, <-done)
	}
}

// awaitMoreOrders waits until n more records have reached the orders topic.
func (f *fixture) awaitMoreOrders(n int) {
	f.t.Helper()
	topic := f.Topic(workload.OrdersTopic)
	var end int64
	f.eventually("the end of "+topic, func() (err error) {
		end, err = f.Kafka.End(f.t.Context(), topic)
		return err
	})
	check(f.t, f.AwaitRecords(f.t.Context(), topic, int(end)+n))
}

// awaitDrained waits until the router has settled as many raw records as rows were committed, and all that there are.
func (f *fixture) awaitDrained(router *pipeline.Router) {
	f.t.Helper()
	check(f.t, router.Await(f.t.Context(), "the router to drain the raw topic", func() error { return f.Drained(f.t.Context(), f.rows) }))
}

// auditOrders compares the orders topic with the ledger.
func (f *fixture) auditOrders() witness.Findings {
	f.t.Helper()
	decode, err := f.OrderDecoder(f.t.Context())
	check(f.t, err)
	findings, err := f.orders.Check(f.t.Context(), f.Kafka, f.Topic(workload.OrdersTopic), decode)
	check(f.t, err)
	return findings
}

// auditRaw compares the raw topic with the ledger of orders, to tell Debezium's faults from the router's.
// It counts every row that is not in that ledger as invented.
func (f *fixture) auditRaw() witness.Findings {
	f.t.Helper()
	audit := f.orders.Audit(func(value []byte) (string, error) { return workload.NormalizeOrder(string(value)) })
	for _, raw := range f.read(f.RawTopic()) {
		row, err := workload.ParseChange(raw.Value)
		check(f.t, err)
		raw.Key, raw.Value, raw.Headers = []byte(row.Key), []byte(row.Payload), nil
		for name, value := range row.Event("").Headers {
			raw.Headers = append(raw.Headers, kafka.Header{Key: name, Value: []byte(value)})
		}
		audit.See(raw)
	}
	findings := audit.Finish()
	delete(findings, witness.Misplaced) // raw keys are JSON, so they hash differently
	return findings
}

// read returns a topic's committed records.
func (f *fixture) read(topic string) []witness.Record {
	f.t.Helper()
	records, err := f.Kafka.Read(f.t.Context(), topic)
	check(f.t, err)
	return records
}

// expectLetters demands that the dead-letter topic holds one record for each of these event ids, with
// that reason, and nothing else. It returns the records by event id.
func (f *fixture) expectLetters(reasons map[string]string) map[string]witness.Record {
	f.t.Helper()
	letters := map[string]witness.Record{}
	var got, want []string
	for _, letter := range f.read(f.DeadLetterTopic()) {
		id := letter.Header("event_id")
		letters[id] = letter
		got = append(got, id+" "+letter.Header("dlq_reason"))
		if reasons[id] != letter.Header("dlq_reason") {
			f.t.Logf("the letter for %s says: %s", id, letter.Header("dlq_error"))
		}
	}
	for id, reason := range reasons {
		want = append(want, id+" "+reason)
	}
	slices.Sort(got)
	slices.Sort(want)
	if diff := cmp.Diff(want, got); diff != "" {
		f.t.Fatalf("dead letters (-want +got):\n%s", diff)
	}
	return letters
}

func (f *fixture) eventually(what string, try func() error) {
	f.t.Helper()
	check(f.t, await.Until(f.t.Context(), what, try))
}

// awaitLog waits until the router has logged text.
func (f *fixture) awaitLog(router *pipeline.Router, text string) {
	f.t.Helper()
	check(f.t, router.Await(f.t.Context(), "the router's log", func() error {
		if !strings.Contains(router.Log(), text) {
			return fmt.Errorf("it does not mention %q", text)
		}
		return nil
	}))
}

// expectOutcomes waits until the router has counted just so many events of each outcome.
func (f *fixture) expectOutcomes(router *pipeline.Router, counts map[string]int) {
	f.t.Helper()
	for outcome, want := range counts {
		f.eventually("the count of "+outcome+" events", func() error {
			got, err := router.Metric(f.t.Context(), "outbox_router_events_total", fmt.Sprintf("outcome=%q", outcome))
			if err == nil && int(got) != want {
				return fmt.Errorf("it is %v, want %d", got, want)
			}
			return err
		})
	}
}
