// Billing is a consumer that invoices each order once, and tells of that in an event of its own.
package main

import (
	"cmp"
	"context"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/outboxrouter/outbox-router/inbox"
	"github.com/outboxrouter/outbox-router/inbox/consumer"
	"github.com/outboxrouter/outbox-router/outbox"
)

type orderPlaced struct {
	OrderID  string `json:"order_id"`
	Cents    int64  `json:"cents"`
	Currency string `json:"currency"`
}

type invoiceIssued struct {
	Number  int64  `json:"number"`
	OrderID string `json:"order_id"`
}

type billing struct{ events *outbox.Writer[pgx.Tx] }

func (b billing) invoice(ctx context.Context, tx pgx.Tx, m consumer.Message[orderPlaced]) error {
	order := m.Payload
	issued := invoiceIssued{OrderID: order.OrderID}
	err := tx.QueryRow(ctx, "INSERT INTO invoices (order_id, cents, currency) VALUES ($1, $2, $3) RETURNING number",
		order.OrderID, order.Cents, order.Currency).Scan(&issued.Number)
	if err != nil {
		return err
	}
	_, err = b.events.WriteTx(ctx, tx, outbox.Event{Type: "InvoiceIssued", AggregateType: "Order", Key: order.OrderID, Payload: issued})
	return err
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	db, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	defer db.Close()
	in, err := inbox.New(db, inbox.Config{Consumer: "billing"})
	if err != nil {
		return err
	}
	c, err := consumer.New(in, consumer.Config{
		Brokers:     strings.Split(os.Getenv("KAFKA_BROKERS"), ","),
		RegistryURL: os.Getenv("REGISTRY_URL"),
		Topic:       cmp.Or(os.Getenv("ORDERS_TOPIC"), "orders"),
		Types:       []string{"OrderPlaced"},
	}, billing{outbox.New(outbox.Config{Service: "billing"})}.invoice)
	if err != nil {
		return err
	}
	return c.Run(ctx)
}
