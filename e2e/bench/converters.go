package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/outboxrouter/outbox-router/e2e/pipeline"
	"github.com/outboxrouter/outbox-router/e2e/workload"
)

// connectSchemas returns the schemas of a raw key and of a raw value, from a record that real Debezium wrote.
func (l *lab) connectSchemas(ctx context.Context) (key, value json.RawMessage, err error) {
	b, err := l.stocked(ctx, "schemas", 1, func(p *pipeline.Pipeline) (expectation, error) {
		if err := p.Configure(`connect: {config: {key.converter.schemas.enable: "true", value.converter.schemas.enable: "true"}}`); err != nil {
			return expectation{}, err
		}
		return expectation{Changes: 1}, loadOrders(ctx, p, 1)
	})
	if err != nil {
		return nil, nil, err
	}
	var inKey, inValue struct{ Schema json.RawMessage }
	err = l.scan(ctx, func(r *kgo.Record) error {
		return errors.Join(json.Unmarshal(r.Key, &inKey), json.Unmarshal(r.Value, &inValue))
	}, b.topic)
	return inKey.Schema, inValue.Schema, err
}

// withSchemas rewrites changes as JsonConverter does by default.
func (l *lab) withSchemas(ctx context.Context) (rewrite, error) {
	key, value, err := l.connectSchemas(ctx)
	wrap := func(schema, payload []byte) []byte {
		return slices.Concat([]byte(`{"schema":`), schema, []byte(`,"payload":`), payload, []byte("}"))
	}
	return func(_ int, c *change) error {
		c.raw.Key, c.raw.Value = wrap(key, c.raw.Key), wrap(value, c.raw.Value)
		return nil
	}, err
}

// asAvro rewrites changes by AvroConverter's rules.
func (l *lab) asAvro(ctx context.Context) (rewrite, error) {
	key, value, err := l.connectSchemas(ctx)
	if err != nil {
		return nil, err
	}
	convertKey, err := l.avroConverter(ctx, "bench-raw-key", key)
	if err != nil {
		return nil, err
	}
	convertValue, err := l.avroConverter(ctx, "bench-raw-value", value)
	return func(_ int, c *change) (err error) {
		if c.raw.Key, err = convertKey(c.raw.Key); err == nil {
			c.raw.Value, err = convertValue(c.raw.Value)
		}
		return err
	}, err
}

func (l *lab) avroConverter(ctx context.Context, subject string, schemaText []byte) (func([]byte) ([]byte, error), error) {
	var schema connectSchema
	if err := json.Unmarshal(schemaText, &schema); err != nil {
		return nil, err
	}
	avroSchema, err := json.Marshal(schema.avroType(map[string]bool{}))
	if err != nil {
		return nil, err
	}
	registry, err := sr.NewClient(sr.URLs(l.site.RegistryURL))
	if err != nil {
		return nil, err
	}
	registered, err := registry.CreateSchema(ctx, subject, sr.Schema{Schema: string(avroSchema)})
	return func(text []byte) ([]byte, error) {
		var value any
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		if err := decoder.Decode(&value); err != nil {
			return nil, err
		}
		return schema.appendAvro(binary.BigEndian.AppendUint32([]byte{0}, uint32(registered.ID)), value)
	}, err
}

// A connectSchema is as much of Kafka Connect's schemas as the shipped table needs.
type connectSchema struct {
	Type, Name, Field string
	Optional          bool
	Fields            []connectSchema
}

func (s connectSchema) avroType(declared map[string]bool) (avro any) {
	plain := map[string]string{"struct": s.Name, "int32": "int", "int64": "long", "string": "string"}[s.Type]
	switch {
	case s.Type == "struct" && !declared[s.Name]:
		declared[s.Name] = true
		var fields []any
		for _, field := range s.Fields {
			fields = append(fields, map[string]any{"name": field.Field, "type": field.avroType(declared)})
		}
		avro = map[string]any{"type": "record", "name": s.Name, "fields": fields, "connect.name": s.Name}
	case s.Type != "struct" && s.Name != "":
		avro = map[string]any{"type": plain, "connect.name": s.Name}
	default:
		avro = plain
	}
	if s.Optional {
		return []any{"null", avro}
	}
	return avro
}

func (s connectSchema) appendAvro(b []byte, value any) (_ []byte, err error) {
	if s.Optional && value == nil {
		return append(b, 0), nil
	} else if s.Optional {
		b = append(b, 2)
	}
	switch value := value.(type) {
	case string:
		return workload.AppendAvroString(b, value), nil
	case json.Number:
		n, err := value.Int64()
		return binary.AppendVarint(b, n), err
	case map[string]any:
		for _, field := range s.Fields {
			if b, err = field.appendAvro(b, value[field.Field]); err != nil {
				break
			}
		}
		return b, err
	}
	return nil, fmt.Errorf("%s is a %T, which is not converted", s.Field, value)
}
