// Orders is an HTTP service that takes orders. It needs only PostgreSQL, so it works while Kafka is down.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/outbox"
)

type order struct {
	ID       string `json:"order_id"`
	Customer string `json:"customer"`
	Cents    int64  `json:"cents"`
	Currency string `json:"currency"`
}

type accepted struct {
	OrderID string `json:"order_id"`
	EventID string `json:"event_id"`
}

var errKeyReused = errors.New("this Idempotency-Key belongs to another order")

type service struct {
	db     *pgxpool.Pool
	events *outbox.Writer[pgx.Tx]
}

func main() {
	db, err := pgxpool.New(context.Background(), os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	s := service{db, outbox.New(outbox.Config{Service: "orders"})}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /orders", s.postOrder)
	server := http.Server{
		Addr: cmp.Or(os.Getenv("LISTEN"), "127.0.0.1:8080"), Handler: outbox.Middleware(mux, nil), ReadTimeout: 10 * time.Second,
	}
	log.Fatal(server.ListenAndServe())
}

func (s service) postOrder(w http.ResponseWriter, r *http.Request) {
	var o order
	key := r.Header.Get("Idempotency-Key")
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 4<<10)).Decode(&o)
	if err != nil || key == "" || o.Customer == "" || o.Cents <= 0 || o.Currency == "" {
		http.Error(w, `send an Idempotency-Key, and a body such as {"customer": "c-1", "cents": 1250, "currency": "EUR"}`, http.StatusBadRequest)
		return
	}
	var answer accepted
	err = pgx.BeginFunc(r.Context(), s.db, func(tx pgx.Tx) (err error) {
		answer, err = s.place(r.Context(), tx, o, key)
		return err
	})
	switch {
	case errors.Is(err, errKeyReused) || errors.Is(err, event.ErrInvalid):
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
	case err != nil:
		log.Print(err)
		http.Error(w, "try again with the same Idempotency-Key", http.StatusServiceUnavailable)
	default:
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusAccepted)
		_ = json.NewEncoder(w).Encode(answer) // a client that has gone will ask again
	}
}

// place writes the event first, because its receipt tells a new command from a repeated one.
func (s service) place(ctx context.Context, tx pgx.Tx, o order, key string) (accepted, error) {
	o.ID = rand.Text()
	receipt, err := s.events.WriteTx(ctx, tx, outbox.Event{Type: "OrderPlaced", AggregateType: "Order", Key: o.ID, Payload: o, IdempotencyKey: key})
	if err != nil {
		return accepted{}, err
	}
	if receipt.Repeated {
		err = tx.QueryRow(ctx, "SELECT id FROM orders WHERE (event_id, customer, cents, currency) = ($1, $2, $3, $4)",
			receipt.ID, o.Customer, o.Cents, o.Currency).Scan(&o.ID)
		if errors.Is(err, pgx.ErrNoRows) {
			err = errKeyReused
		}
	} else {
		_, err = tx.Exec(ctx, "INSERT INTO orders (id, event_id, customer, cents, currency) VALUES ($1, $2, $3, $4, $5)",
			o.ID, receipt.ID, o.Customer, o.Cents, o.Currency)
	}
	return accepted{o.ID, receipt.ID}, err
}
