package workload

import (
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/linkedin/goavro/v2"

	"github.com/outboxrouter/outbox-router/e2e/witness"
)

// Ticks are the smallest events that still have a schema, for runs that need millions.
const (
	TicksTopic = "ticks"
	TickSchema = `{"type":"record","name":"Tick","fields":[{"name":"n","type":"long"}]}`
)

// Tick returns the nth tick for a key. Its Payload is what TickDecoder gives for it.
func Tick(key string, n int) Row {
	return Row{
		ID: uuid.Must(uuid.NewV7()).String(), AggregateType: "clock", AggregateID: key, EventType: "Tick", EventVersion: 1,
		Topic: TicksTopic, Key: key, Payload: fmt.Sprintf(`{"n":%d}`, n), Status: "PENDING",
		CreatedAt: time.Now().UTC().Truncate(time.Microsecond), Headers: Headers{"tenant_id": "t"},
	}
}

// TickDecoder returns a Decoder that reads registry-framed ticks with goavro.
func TickDecoder(schemaID int) (witness.Decoder, error) {
	codec, err := goavro.NewCodec(TickSchema)
	return witness.Framed(schemaID, func(body []byte) (string, error) {
		native, rest, err := codec.NativeFromBinary(body)
		if err != nil {
			return "", err
		}
		text, err := codec.TextualFromNative(nil, native)
		return string(text) + string(rest), err
	}), err
}
