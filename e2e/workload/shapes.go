package workload

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

// A Value is a payload, or a part of one, with its Avro schema and its bytes under that schema.
type Value struct {
	Schema, JSON string
	Avro         []byte
}

// A Shape draws values, all of one schema.
type Shape func(*rand.Rand) Value

// Sized is a record of about that many bytes of JSON: two fields, and a list of lines of 100 bytes.
func Sized(bytes int) Shape {
	line := record("Line", long, text(40), long)
	return record("Sized", long, text(60), array(bytes/100-1, line))
}

// Wide is a flat record of 200 fields.
func Wide() Shape {
	var fields []Shape
	for range 100 {
		fields = append(fields, long, text(8))
	}
	return record("Wide", fields...)
}

// Deep is 30 records, each inside the last.
func Deep() Shape {
	shape := long
	for level := range 30 {
		shape = record(fmt.Sprint("Level", level), text(8), shape)
	}
	return shape
}

// Unions is a list of 12 values, each any of a number, a text, and 6 records that differ in their last fields only.
func Unions() Shape {
	branches := []Shape{long, text(8)}
	fields := []Shape{text(8)}
	for i := range 6 {
		fields = append(fields[:len(fields):len(fields)], long)
		branches = append(branches, record(fmt.Sprint("Kind", i), fields...))
	}
	return record("Unions", array(12, union(branches...)))
}

func long(r *rand.Rand) Value {
	n := r.Int64N(1e9)
	return Value{`"long"`, strconv.FormatInt(n, 10), binary.AppendVarint(nil, n)}
}

func text(length int) Shape {
	return func(r *rand.Rand) Value {
		letters := make([]byte, length)
		for i := range letters {
			letters[i] = byte('a' + r.IntN(26))
		}
		return Value{`"string"`, `"` + string(letters) + `"`, AppendAvroString(nil, string(letters))}
	}
}

func record(name string, fields ...Shape) Shape {
	return func(r *rand.Rand) Value {
		var declared, members []string
		var avro []byte
		for i, field := range fields {
			v := field(r)
			declared = append(declared, fmt.Sprintf(`{"name": "field%d", "type": %s}`, i, v.Schema))
			members = append(members, fmt.Sprintf(`"field%d": %s`, i, v.JSON))
			avro = append(avro, v.Avro...)
		}
		schema := fmt.Sprintf(`{"type": "record", "name": %q, "fields": [%s]}`, name, strings.Join(declared, ", "))
		return Value{schema, "{" + strings.Join(members, ", ") + "}", avro}
	}
}

func array(count int, item Shape) Shape {
	return func(r *rand.Rand) Value {
		var items []string
		var avro []byte
		if count > 0 {
			avro = binary.AppendVarint(nil, int64(count))
		}
		for range count {
			v := item(r)
			items, avro = append(items, v.JSON), append(avro, v.Avro...)
		}
		return Value{`{"type": "array", "items": ` + item(r).Schema + "}", "[" + strings.Join(items, ", ") + "]", append(avro, 0)}
	}
}

func union(branches ...Shape) Shape {
	return func(r *rand.Rand) Value {
		var schemas []string
		for _, branch := range branches {
			schemas = append(schemas, branch(r).Schema)
		}
		index := r.IntN(len(branches))
		v := branches[index](r)
		return Value{"[" + strings.Join(schemas, ", ") + "]", v.JSON, append(binary.AppendVarint(nil, int64(index)), v.Avro...)}
	}
}
