//go:build unix

package registry_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/registry"
)

// A shape is one payload, and a schema of each type that takes it.
type shape struct{ name, payload, avro, json, proto string }

// numbered repeats a text, with # for 1, 2 and so on.
func numbered(count int, text, between string) string {
	parts := make([]string, count)
	for i := range parts {
		parts[i] = strings.ReplaceAll(text, "#", fmt.Sprint(i+1))
	}
	return strings.Join(parts, between)
}

func lines(name string, count int) shape {
	return shape{name, `{"id": "ord-4711", "lines": [` + numbered(count, `{"sku": "SKU-#", "price": 12.34, "title": "Cable, 2 m", "quantity": #}`, ", ") + `]}`,
		`{"type":"record","name":"M","fields":[{"name":"id","type":"string"},{"name":"lines","type":{"type":"array","items":{"type":"record","name":"L","fields":[
			{"name":"sku","type":"string"},{"name":"title","type":"string"},{"name":"quantity","type":"int"},{"name":"price","type":"double"}]}}}]}`,
		`{"required":["id","lines"],"properties":{"id":{"type":"string"},"lines":{"items":{"required":["sku","price"],"additionalProperties":false,"properties":{
			"sku":{"type":"string","pattern":"^SKU-[0-9]+$"},"title":{"maxLength":80},"quantity":{"type":"integer"},"price":{"minimum":0,"multipleOf":0.01}}}}}}`,
		`message M { string id = 1; repeated L lines = 2; } message L { string sku = 1; string title = 2; int32 quantity = 3; double price = 4; }`}
}

func wide(fields int) shape {
	return shape{fmt.Sprint("wide-", fields), `{` + numbered(fields, `"f#": #`, ", ") + `}`,
		`{"type":"record","name":"M","fields":[` + numbered(fields, `{"name":"f#","type":["null","long"]}`, ",") + `]}`,
		`{"required":[` + numbered(fields, `"f#"`, ",") + `],"properties":{` + numbered(fields, `"f#":{"type":["null","integer"]}`, ",") + `}}`,
		`message M {` + numbered(fields, `optional int64 f# = #;`, "") + `}`}
}

func deep(levels int) shape {
	return shape{fmt.Sprint("deep-", levels), strings.Repeat(`{"next": `, levels) + `null` + strings.Repeat(`, "label": "level"}`, levels),
		`{"type":"record","name":"M","fields":[{"name":"label","type":"string"},{"name":"next","type":["null","M"]}]}`,
		`{"required":["label"],"properties":{"label":{"type":"string"},"next":{"anyOf":[{"type":"null"},{"$ref":"#"}]}}}`,
		`message M { string label = 1; M next = 2; }`}
}

func choices(kinds int) shape {
	return shape{fmt.Sprint("choices-", kinds), `{"items": [` + numbered(kinds, `{"id": "item", "k#": #}`, ", ") + `]}`,
		`{"type":"record","name":"M","fields":[{"name":"items","type":{"type":"array","items":[` +
			numbered(kinds, `{"type":"record","name":"K#","fields":[{"name":"id","type":"string"},{"name":"k#","type":"int"}]}`, ",") + `]}}]}`,
		`{"properties":{"items":{"items":{"oneOf":[` +
			numbered(kinds, `{"type":"object","required":["id","k#"],"properties":{"id":{"type":"string"},"k#":{"type":"integer"}}}`, ",") + `]}}}}`,
		`message M { repeated K items = 1; } message K { string id = 999; oneof kind {` + numbered(kinds, `int32 k# = #;`, "") + `} }`}
}

// onCPU runs a benchmark's loop and reports its CPU time, which holds on a busy machine too.
func onCPU(b *testing.B, size int, step func()) {
	used := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	step()
	before := used()
	for b.Loop() {
		step()
	}
	each := float64(used()-before) / float64(b.N)
	b.ReportMetric(each/1000, "cpu-µs/op")
	b.ReportMetric(each/float64(size), "cpu-ns/B")
}

// BenchmarkShapes writes payloads of many shapes. The subject has 100 versions, and a refused
// payload has a wrong last value.
func BenchmarkShapes(b *testing.B) {
	for _, s := range []shape{lines("100B", 1), lines("10kB", 135), lines("900kB", 11500), wide(100), wide(2000), deep(40), deep(400), choices(5), choices(50)} {
		for _, kind := range []schema.Type{schema.Avro, schema.JSONSchema, schema.Protobuf} {
			text := map[schema.Type]string{schema.Avro: s.avro, schema.JSONSchema: s.json, schema.Protobuf: `syntax = "proto3";` + s.proto}[kind]
			subject := func(b *testing.B, versions int) *schema.Subject {
				subject := new(schema.Subject)
				codec, err := registry.Compile(kind, text, nil)
				if err != nil {
					b.Fatal(err)
				}
				for number := versions; number > 0; number-- {
					subject.Versions = append(subject.Versions, schema.Version{Number: number, Type: kind, Codec: codec})
				}
				return subject
			}
			write := func(versions int, payload string, fits bool) func(*testing.B) {
				return func(b *testing.B) {
					to, in, out := subject(b, versions), []byte(payload), make([]byte, 0, 2*len(payload))
					onCPU(b, len(in), func() {
						if _, err := to.AppendAs(out, in, schema.Choice{EventType: "Unknown"}); (err == nil) != fits {
							b.Fatal(err)
						}
					})
				}
			}
			name, last := s.name+"/"+string(kind), strings.LastIndex(s.payload, ": ")
			b.Run("compile/"+name, func(b *testing.B) { onCPU(b, len(text), func() { subject(b, 1) }) })
			b.Run("write/"+name, write(100, s.payload, true))
			b.Run("refuse/"+name, write(100, s.payload[:last]+": true"+s.payload[last+strings.IndexByte(s.payload[last:], '}'):], false))
		}
	}
}
