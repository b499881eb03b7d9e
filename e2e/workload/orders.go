package workload

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"math/big"
	"strings"
	"time"

	"github.com/linkedin/goavro/v2"

	"github.com/outboxrouter/outbox-router/e2e/witness"
)

// OrdersTopic is the topic that order events name.
const OrdersTopic = "orders"

// OrderSchema is the Avro schema of an order event.
//
//go:embed order.avsc
var OrderSchema string

// LoadSQL defines add_orders(first, last), which writes the benchmark's events inside the database.
//
//go:embed load.sql
var LoadSQL string

// order is the payload that OrderSchema describes. Decimals have two places.
type order struct {
	OrderID  string      `json:"order_id"`
	Sequence int64       `json:"sequence"`
	Status   string      `json:"status"`
	PlacedAt time.Time   `json:"placed_at"`
	Currency string      `json:"currency"`
	Total    json.Number `json:"total"`
	Coupon   *string     `json:"coupon"`
	Customer customer    `json:"customer"`
	Lines    []line      `json:"lines"`
}

type customer struct {
	ID         string `json:"id"`
	Tier       string `json:"tier"`
	City       string `json:"city"`
	Newsletter bool   `json:"newsletter,omitempty"`
}

type line struct {
	SKU       string      `json:"sku"`
	Title     string      `json:"title"`
	Quantity  int32       `json:"quantity"`
	UnitPrice json.Number `json:"unit_price"`
}

func (o order) String() string {
	text, err := json.Marshal(o)
	if err != nil {
		panic(err) // every field is of a type that marshals
	}
	return string(text)
}

// Order returns the nth order event for a key. Its Payload is what OrderDecoder gives for it.
func Order(key string, n int) Row {
	cents := func(amount int) json.Number { return json.Number(big.NewRat(int64(amount), 100).FloatString(2)) }
	o := order{
		OrderID:  key,
		Sequence: 1<<53 + int64(n), // a float64 would lose the odd ones
		Status:   []string{"PLACED", "PAID", "SHIPPED"}[n%3],
		PlacedAt: time.UnixMilli(1767323045678 + int64(n)).UTC(),
		Currency: "EUR",
		Total:    cents(n*37 - 500),
		Customer: customer{ID: fmt.Sprint("c-", n%5003), Tier: "gold", City: []string{"Jakarta", "Zürich", "東京", "Lagos 🌍"}[n%4], Newsletter: n%5 == 0},
		Lines:    []line{},
	}
	if n%4 == 0 {
		o.Coupon = new(fmt.Sprint("WINTER-", n%97))
	}
	for i := range int32(n % 4) {
		o.Lines = append(o.Lines, line{SKU: fmt.Sprint("SKU-", n), Title: "Cable, 2 m,\n\"braided\"", Quantity: i + 1, UnitPrice: cents(n % 9000)})
	}
	return NewRow(OrdersTopic, key, o.String())
}

// BadOrder is Order with a total that the schema cannot hold.
func BadOrder(key string, n int) Row {
	row := Order(key, n)
	row.Payload = strings.Replace(row.Payload, `,"coupon"`, `5,"coupon"`, 1)
	return row
}

// NormalizeOrder rewrites an order payload that PostgreSQL has formatted as OrderDecoder would give it.
func NormalizeOrder(payload string) (string, error) {
	var o order
	if err := json.Unmarshal([]byte(payload), &o); err != nil {
		return "", err
	}
	return o.String(), nil
}

// OrderDecoder returns a Decoder that reads registry-framed orders with goavro.
func OrderDecoder(schemaID int) (witness.Decoder, error) {
	codec, err := goavro.NewCodec(OrderSchema)
	return witness.Framed(schemaID, func(body []byte) (string, error) {
		native, rest, err := codec.NativeFromBinary(body)
		if err != nil {
			return "", err
		}
		if len(rest) > 0 {
			return "", fmt.Errorf("%d bytes follow the order", len(rest))
		}
		return orderFromNative(native.(map[string]any)).String(), nil
	}), err
}

// orderFromNative relies on the types that goavro gives for OrderSchema.
func orderFromNative(fields map[string]any) order {
	decimal := func(value any) json.Number { return json.Number(value.(*big.Rat).FloatString(2)) }
	c := fields["customer"].(map[string]any)
	o := order{
		OrderID: fields["order_id"].(string), Sequence: fields["sequence"].(int64), Status: fields["status"].(string),
		PlacedAt: fields["placed_at"].(time.Time), Currency: fields["currency"].(string), Total: decimal(fields["total"]),
		Customer: customer{ID: c["id"].(string), Tier: c["tier"].(string), City: c["city"].(string), Newsletter: c["newsletter"].(bool)},
		Lines:    []line{},
	}
	if coupon, ok := fields["coupon"].(map[string]any); ok {
		o.Coupon = new(coupon["string"].(string))
	}
	for _, item := range fields["lines"].([]any) {
		l := item.(map[string]any)
		o.Lines = append(o.Lines, line{SKU: l["sku"].(string), Title: l["title"].(string), Quantity: l["quantity"].(int32), UnitPrice: decimal(l["unit_price"])})
	}
	return o
}
