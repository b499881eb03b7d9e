package debezium_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"slices"
	"testing"

	"github.com/linkedin/goavro/v2"

	"github.com/outboxrouter/outbox-router/router"
	"github.com/outboxrouter/outbox-router/router/debezium"
	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/avro"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// registered is the captures whose schemas the tests' registry has, by id.
func registered() []string {
	return []string{"envelope-with-schema", "binary-payload-with-schema", "eventrouter-table-with-schema"}
}

func newDecoder(t testing.TB, layout debezium.Layout) *debezium.Decoder {
	t.Helper()
	decoder := debezium.NewDecoder(layout)
	decoder.Schemas = map[int]*router.RawSchema{}
	for id, name := range registered() {
		text, _ := convert(t, capture(t, name)[0].value)
		codec, err := avro.Compile(text, nil)
		must(t, err)
		decoder.Schemas[id] = &router.RawSchema{Version: &schema.Version{ID: id, Type: schema.Avro, Text: text, Codec: codec}}
	}
	return decoder
}

// inAvro rewrites a record with an embedded schema as AvroConverter would have written it.
func inAvro(t testing.TB, wrapped []byte) []byte {
	t.Helper()
	text, native := convert(t, wrapped)
	id := slices.IndexFunc(registered(), func(name string) bool {
		other, _ := convert(t, capture(t, name)[0].value)
		return other == text
	})
	codec, err := goavro.NewCodec(text)
	must(t, err)
	framed, err := codec.BinaryFromNative([]byte{0, 0, 0, 0, byte(id)}, native)
	must(t, err)
	return framed
}

type connectSchema struct {
	Type, Name, Field string
	Optional          bool
	Fields            []connectSchema
}

func convert(t testing.TB, wrapped []byte) (avroSchema string, native any) {
	t.Helper()
	var record struct {
		Schema  connectSchema
		Payload any
	}
	decoder := json.NewDecoder(bytes.NewReader(wrapped))
	decoder.UseNumber()
	must(t, decoder.Decode(&record))
	text, err := json.Marshal(record.Schema.avro(map[string]bool{}))
	must(t, err)
	return string(text), record.Schema.native(record.Payload)
}

func (s connectSchema) avroName() string {
	return map[string]string{"struct": s.Name, "int32": "int", "int64": "long", "string": "string", "bytes": "bytes"}[s.Type]
}

func (s connectSchema) avro(declared map[string]bool) (avroType any) {
	switch {
	case s.Type == "struct" && !declared[s.Name]:
		declared[s.Name] = true
		var fields []any
		for _, field := range s.Fields {
			fields = append(fields, map[string]any{"name": field.Field, "type": field.avro(declared)})
		}
		avroType = map[string]any{"type": "record", "name": s.Name, "fields": fields, "connect.name": s.Name}
	case s.Type != "struct" && s.Name != "":
		avroType = map[string]any{"type": s.avroName(), "connect.name": s.Name}
	default:
		avroType = s.avroName()
	}
	if s.Optional {
		return []any{"null", avroType}
	}
	return avroType
}

func (s connectSchema) native(value any) any {
	switch typed := value.(type) {
	case nil:
		return nil
	case json.Number:
		value, _ = typed.Int64()
	case map[string]any:
		for _, field := range s.Fields {
			typed[field.Field] = field.native(typed[field.Field])
		}
	case string:
		if s.Type == "bytes" {
			value, _ = base64.StdEncoding.DecodeString(typed)
		}
	}
	if s.Optional {
		return goavro.Union(s.avroName(), value)
	}
	return value
}
