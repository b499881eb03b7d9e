package avro

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"
)

// resolveFallback works out what is written when a payload lacks the field: its default, or else
// null where the type allows it. It reports whether there is such a value.
func (f *field) resolveFallback() bool {
	if !f.resolved {
		f.resolved = true // first, so that a default that needs itself fails
		f.fallback, f.optional = f.node.appendDefault(nil, f.declaredDefault)
	}
	return f.optional
}

// appendDefault encodes a default as the parser gives it, and reports whether it fits the type.
// Defaults follow the specification rather than the payload's forms: they are values of the base type.
func (n *node) appendDefault(dst []byte, value any) ([]byte, bool) {
	for index, branch := range n.branches {
		if out, ok := branch.appendDefault(binary.AppendVarint(dst, int64(index)), value); ok {
			return out, true
		}
	}
	switch value := value.(type) {
	case nil:
		return dst, n.base == "null"
	case bool:
		return appendBoolean(dst, value), n.base == "boolean"
	case int32:
		return binary.AppendVarint(dst, int64(value)), n.base == "int"
	case int64:
		return binary.AppendVarint(dst, value), n.base == "long"
	case float32:
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(value)), n.base == "float"
	case float64:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(value)), n.base == "double"
	case string:
		if index, ok := n.symbols[value]; ok {
			return binary.AppendVarint(dst, int64(index)), true
		}
		return appendBytes(dst, []byte(value)), n.base == "string"
	case []byte:
		if n.base == "fixed" {
			return append(dst, value...), len(value) == n.size
		}
		return appendBytes(dst, value), n.base == "bytes"
	case []any:
		if n.base == "array" {
			return n.appendDefaultArray(dst, value)
		}
	case map[string]any:
		switch n.base {
		case "map":
			return n.appendDefaultMap(dst, value)
		case "record":
			return n.appendDefaultRecord(dst, value)
		}
	}
	return dst, false
}

func (n *node) appendDefaultArray(dst []byte, items []any) (_ []byte, ok bool) {
	start := len(dst)
	dst = openBlock(dst)
	for _, item := range items {
		if dst, ok = n.items.appendDefault(dst, item); !ok {
			return dst, false
		}
	}
	return closeBlock(dst, start, len(items)), true
}

func (n *node) appendDefaultMap(dst []byte, members map[string]any) (_ []byte, ok bool) {
	start := len(dst)
	dst = openBlock(dst)
	for _, key := range slices.Sorted(maps.Keys(members)) {
		if dst, ok = n.items.appendDefault(appendBytes(dst, []byte(key)), members[key]); !ok {
			return dst, false
		}
	}
	return closeBlock(dst, start, len(members)), true
}

func (n *node) appendDefaultRecord(dst []byte, members map[string]any) (_ []byte, ok bool) {
	for i := range n.fields {
		field := &n.fields[i]
		if value, given := members[field.name]; given {
			dst, ok = field.node.appendDefault(dst, value)
		} else {
			ok = field.hasDefault && field.resolveFallback()
			dst = append(dst, field.fallback...)
		}
		if !ok {
			return dst, false
		}
	}
	return dst, true
}
