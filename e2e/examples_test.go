package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"github.com/outboxrouter/outbox-router/e2e/await"
	"github.com/outboxrouter/outbox-router/e2e/proc"
	"github.com/outboxrouter/outbox-router/e2e/stack"
	"github.com/outboxrouter/outbox-router/inbox"
)

// shop is the two services of examples/, on a polling pipeline.
type shop struct {
	*fixture

	url     string
	billing *proc.Process
	placed  []placedOrder
}

type placedOrder struct {
	OrderID string `json:"order_id"`
	EventID string `json:"event_id"`
}

func TestTheExamplesInvoiceEachOrderOnceThroughFourFailures(t *testing.T) {
	s := startShop(t)
	ctx := t.Context()
	router := s.startRouter()

	t.Log("the client retries a request, even while the first is under way")
	var answers [6]placedOrder
	var clients errgroup.Group
	for i := range answers {
		clients.Go(func() (err error) {
			answers[i], err = s.post("retried", "EUR", http.StatusAccepted)
			return err
		})
	}
	check(t, clients.Wait())
	for _, answer := range answers {
		if answer != answers[0] {
			t.Fatalf("one request got several answers: %v", answers)
		}
	}
	s.placed = append(s.placed, answers[0])
	_, err := s.post("retried", "USD", http.StatusUnprocessableEntity)
	check(t, err)
	s.awaitInvoices()

	t.Log("the relay dies between sending and marking")
	s.runSQL(`CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''no marks''; END';
		CREATE TRIGGER no_marks BEFORE UPDATE ON event_outbox FOR EACH ROW WHEN (NEW.status = 'PUBLISHED') EXECUTE FUNCTION refuse()`)
	unmarked := s.place("EUR")
	s.awaitSQL("1", "SELECT count(*) FROM invoices WHERE order_id = '"+unmarked.OrderID+"'")
	router.Kill()
	s.runSQL("DROP TRIGGER no_marks ON event_outbox")
	s.startRouter()
	s.awaitInvoices()
	if copies := s.eventIDs("orders")[unmarked.EventID]; copies < 2 {
		t.Fatalf("the event is in the topic %d times, so the inbox was not put to the test", copies)
	}

	t.Log("a payload fails its schema after commit")
	refused := s.place("GBP")
	s.eventually("the letter", func() error {
		return s.commandPrints(`"reason":"invalid_payload"`, "dlq", "list", "--json", "--id", refused.EventID)
	})
	s.awaitSQL("0", "SELECT count(*) FROM invoices WHERE currency = 'GBP'")
	check(t, s.WriteFile("order-placed.avsc", strings.Replace(exampleFile(t, "order-placed.avsc"), `"USD"`, `"USD", "GBP"`, 1)))
	check(t, s.Apply(ctx))
	check(t, s.commandPrints(`"delivered": 1`, "dlq", "replay", "--all", "--json"))
	s.awaitInvoices()

	t.Log("Kafka is down while orders are taken")
	disrupt(t, stack.Kafka, s.stack.Kill)
	for range 20 {
		s.place("USD")
	}
	check(t, s.stack.Start(ctx, stack.Kafka))
	s.awaitInvoices()

	check(t, s.billing.Stop(ctx, syscall.SIGTERM))
	s.expectChains()
}

func exampleFile(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile("../examples/" + name)
	check(t, err)
	return string(content)
}

func startShop(t *testing.T) *shop {
	s := &shop{fixture: newPipeline(t, "")}
	ctx := t.Context()
	// The examples' own configuration, without its addresses, and with this pipeline's prefix.
	_, settings, _ := strings.Cut(exampleFile(t, "outbox-router.yaml"), "${DATABASE_URL}\n")
	check(t, s.Configure(strings.Replace(settings, "    orders:\n", "    "+s.Topic("orders")+": {}\n", 1)+"connect: null"))
	for _, name := range []string{"order-placed.avsc", "invoice-issued.avsc"} {
		check(t, s.WriteFile(name, exampleFile(t, name)))
	}
	check(t, s.Apply(ctx))
	writer := s.Name + "_writer"
	s.runSQL(inbox.SQL + exampleFile(t, "schema.sql") + "GRANT SELECT, INSERT, DELETE ON event_inbox, orders, invoices TO " + writer)

	bin := t.TempDir()
	_, err := proc.Output(exec.CommandContext(ctx, "go", append(goCommand("build"), "-o", bin, "./examples/...")...))
	check(t, err)
	addrs, err := proc.FreeAddrs(ctx, 1)
	check(t, err)
	start := func(name string) *proc.Process {
		cmd := exec.CommandContext(context.WithoutCancel(ctx), bin+"/"+name)
		cmd.Env = append(os.Environ(), "DATABASE_URL="+s.DatabaseURL(s.Name)+"&role="+writer, "LISTEN="+addrs[0], "GORACE=halt_on_error=1",
			"KAFKA_BROKERS="+strings.Join(s.Brokers, ","), "REGISTRY_URL="+s.RegistryURL, "ORDERS_TOPIC="+s.Topic("orders"))
		process, err := proc.Start(cmd, s.Path(name+".log"), syscall.SIGKILL)
		check(t, err)
		t.Cleanup(func() {
			if process.Kill(); t.Failed() {
				t.Logf("end of the log of %s:\n%s", name, proc.Tail(process.Log()))
			}
		})
		return process
	}
	s.url, s.billing = "http://"+addrs[0]+"/orders", start("billing")
	check(t, start("orders").Await(ctx, "the order service", func() error { return await.Answers(ctx, s.url, http.StatusMethodNotAllowed) }))
	return s
}

func (s *shop) post(key, currency string, wantStatus int) (placed placedOrder, err error) {
	body := fmt.Sprintf(`{"customer": "c-1", "cents": 1250, "currency": %q}`, currency)
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.url, strings.NewReader(body))
	if err != nil {
		return placed, err
	}
	request.Header.Set("Idempotency-Key", key)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return placed, err
	}
	defer response.Body.Close()
	if response.StatusCode != wantStatus {
		return placed, fmt.Errorf("the order got %s, want %d", response.Status, wantStatus)
	}
	if wantStatus == http.StatusAccepted {
		err = json.NewDecoder(response.Body).Decode(&placed)
	}
	return placed, err
}

func (s *shop) place(currency string) placedOrder {
	s.t.Helper()
	placed, err := s.post(fmt.Sprint("order-", len(s.placed)), currency, http.StatusAccepted)
	check(s.t, err)
	s.placed = append(s.placed, placed)
	return placed
}

func (s *shop) awaitSQL(want, query string) {
	s.t.Helper()
	check(s.t, s.billing.Await(s.t.Context(), "the database", func() error { return queryGives(s.t.Context(), s.DB, want, query) }))
}

// awaitInvoices waits until all is sent and consumed, and each order has one invoice.
func (s *shop) awaitInvoices() {
	s.t.Helper()
	ctx, count := s.t.Context(), len(s.placed)
	s.awaitSQL(fmt.Sprintf("(%d,0)", 2*count), "SELECT (count(*), count(*) FILTER (WHERE status = 'PENDING')) FROM event_outbox")
	s.eventually("billing to catch up", func() error {
		end, endErr := s.Kafka.End(ctx, s.Topic("orders"))
		committed, err := s.Kafka.Committed(ctx, "billing", s.Topic("orders"))
		if err = errors.Join(endErr, err); err == nil && committed < end {
			return fmt.Errorf("it is at %d of %d", committed, end)
		}
		return err
	})
	check(s.t, queryGives(ctx, s.DB, fmt.Sprintf("(%d,%[1]d,%[1]d)", count),
		"SELECT (count(*), count(number), count(DISTINCT order_id)) FROM orders FULL JOIN invoices ON order_id = id"))
}

// eventIDs counts the copies of each event in a route's topic.
func (s *shop) eventIDs(route string) map[string]int {
	copies := map[string]int{}
	for _, record := range s.read(s.Topic(route)) {
		copies[record.Header("event_id")]++
	}
	return copies
}

// expectChains demands one follow-up for each order, with its correlation id, and that trace shows them.
func (s *shop) expectChains() {
	correlations, followUps := map[string]string{}, map[string]string{} // by the order's event id
	for _, order := range s.read(s.Topic("orders")) {
		correlations[order.Header("event_id")] = order.Header("correlation_id")
	}
	inherited := map[string]string{}
	for _, invoice := range s.read(s.Topic("invoices")) {
		cause := invoice.Header("causation_id")
		inherited[cause], followUps[cause] = invoice.Header("correlation_id"), invoice.Header("event_id")
	}
	if diff := cmp.Diff(correlations, inherited); diff != "" || len(inherited) != len(s.placed) || len(s.eventIDs("invoices")) != len(s.placed) {
		s.t.Errorf("%d orders have %d follow-ups; correlation ids by cause (-orders +invoices):\n%s", len(s.placed), len(inherited), diff)
	}
	for _, order := range s.placed[:4] { // one from each failure
		check(s.t, s.commandPrints(followUps[order.EventID], "trace", order.EventID))
	}
}
