package outbox_test

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/internal/exampledb"
	"github.com/outboxrouter/outbox-router/outbox"
)

func TestMain(m *testing.M) {
	exampledb.Require("^ExampleNew")
	m.Run()
}

// A command that is tried twice gives one event.
func ExampleNew() {
	ctx, pool := context.Background(), exampledb.Pool()
	defer pool.Close()
	events := outbox.New(outbox.Config{Service: "orders"})

	var receipts [2]outbox.Receipt
	for try := range receipts {
		exampledb.Must(pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) (err error) {
			// The order itself is written in the same transaction, unless the receipt says Repeated.
			receipts[try], err = events.WriteTx(ctx, tx, outbox.Event{
				Type: "OrderPlaced", Key: "order-1", Payload: map[string]int{"cents": 1250}, IdempotencyKey: "request-1",
			})
			return err
		}))
	}
	fmt.Println("repeated:", receipts[0].Repeated, receipts[1].Repeated)
	fmt.Println("same id:", receipts[0].ID == receipts[1].ID)
	// Output:
	// repeated: false true
	// same id: true
}

func ExampleNewSQL() {
	ctx := context.Background()
	db, err := sql.Open("pgx", exampledb.URL())
	exampledb.Must(err)
	defer db.Close()

	tx, err := db.BeginTx(ctx, nil)
	exampledb.Must(err)
	receipts, err := outbox.NewSQL(outbox.Config{}).WriteManyTx(ctx, tx, []outbox.Event{
		{Type: "OrderPaid", Key: "order-1"},
		{Type: "OrderShipped", Key: "order-1", Payload: []byte(`{"carrier": "post"}`)},
	})
	exampledb.Must(err)
	exampledb.Must(tx.Commit())
	fmt.Println("ids rise:", receipts[0].ID < receipts[1].ID)
	// Output: ids rise: true
}

func ExampleMiddleware() {
	handler := outbox.Middleware(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		m := event.MetadataFrom(r.Context()) // what WriteTx puts in an event's headers
		fmt.Println(m.CorrelationID, m.TenantID, m.Actor, m.Traceparent)
	}), func(*http.Request) (tenantID, actor string) {
		return "acme", "user-7" // from the request's session or token
	})

	request := httptest.NewRequestWithContext(context.Background(), http.MethodPost, "/orders", nil)
	request.Header.Set("X-Correlation-Id", "checkout-1")
	request.Header.Set("Traceparent", "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01")
	handler.ServeHTTP(httptest.NewRecorder(), request)
	// Output: checkout-1 acme user-7 00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01
}
