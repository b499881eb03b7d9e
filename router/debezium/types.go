package debezium

import (
	"bytes"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const day = 24 * time.Hour

// A columnType is what a record's schema adds to a column's value. The zero value adds nothing.
type columnType struct {
	encoding Encoding
	unit     time.Duration
	decimal  bool
	scale    int
}

// columnTypes has a type for each cell of a table, or is nil.
type columnTypes []columnType

func (types columnTypes) of(c *cell) columnType {
	if types == nil {
		return columnType{}
	}
	return types[c.index]
}

// A schemaNode is a type or a field, of a Kafka Connect schema or of the Avro that is made from one.
type schemaNode struct {
	Type       jsontext.Value `json:"type"`
	Name       string         `json:"name"`  // Connect: of the logical type. Avro: of the field
	Field      string         `json:"field"` // Connect
	AvroName   string         `json:"connect.name"`
	Fields     []schemaNode   `json:"fields"`
	Parameters struct {
		Scale string `json:"scale"`
	} `json:"parameters"`
}

// resolved gives a field in Connect's form. Avro nests the type, within a union if it may be null.
func (n schemaNode) resolved() schemaNode {
	if n.Field != "" {
		return n
	}
	resolved := schemaNode{Type: n.Type}
	var branches []jsontext.Value
	if json.Unmarshal(n.Type, &branches) == nil {
		for _, branch := range branches {
			if string(branch) != `"null"` {
				resolved.Type = branch
			}
		}
	}
	if resolved.Type.Kind() == '{' {
		_ = json.Unmarshal(bytes.Clone(resolved.Type), &resolved) // what cannot be read adds nothing
	}
	resolved.Field, resolved.Name = n.Name, resolved.AvroName
	return resolved
}

func (n schemaNode) columnType() columnType {
	switch n.Name {
	case "io.debezium.data.Json":
		return columnType{encoding: Text}
	case "org.apache.kafka.connect.data.Decimal":
		scale, _ := strconv.Atoi(n.Parameters.Scale)
		return columnType{decimal: true, scale: scale}
	case "io.debezium.time.Timestamp", "org.apache.kafka.connect.data.Timestamp":
		return columnType{unit: time.Millisecond}
	case "io.debezium.time.MicroTimestamp":
		return columnType{unit: time.Microsecond}
	case "io.debezium.time.NanoTimestamp":
		return columnType{unit: time.Nanosecond}
	case "io.debezium.time.Date", "org.apache.kafka.connect.data.Date":
		return columnType{unit: day}
	}
	if string(n.Type) == `"bytes"` {
		return columnType{encoding: Base64}
	}
	return columnType{}
}

// typesIn reads the schema of a change event or of a flattened row.
func (t *table) typesIn(schema []byte) columnTypes {
	var root schemaNode
	_ = json.Unmarshal(schema, &root) // what cannot be read adds nothing
	columns := root.Fields
	for _, field := range root.Fields {
		// Avro spells the row out under before, and only names it under after.
		if field = field.resolved(); (field.Field == "before" || field.Field == "after") && len(field.Fields) > 0 {
			columns = field.Fields
		}
	}
	types := make(columnTypes, len(t.cells))
	for _, column := range columns {
		column = column.resolved()
		if c := t.find([]byte(column.Field)); c != nil {
			types[c.index] = column.columnType()
		}
	}
	return types
}

// A wrapper is the start of every record that JsonConverter writes under one schema. It is most of
// the record, so it is parsed once and then only compared.
type wrapper struct {
	start []byte
	types columnTypes
}

func (d *Decoder) unwrapKnown(value []byte) (inner []byte, types columnTypes, ok bool) {
	for i := range d.wrappers {
		if inner, ok = bytes.CutPrefix(value, d.wrappers[i].start); ok {
			inner, ok = bytes.CutSuffix(inner, []byte("}"))
			return inner, d.wrappers[i].types, ok
		}
	}
	return nil, nil, false
}

func (d *Decoder) learnWrapper(schema []byte) columnTypes {
	const mostWrappers, longestSchema = 32, 64 << 10
	start := slices.Concat([]byte(`{"schema":`), schema, []byte(`,"payload":`))
	if _, types, known := d.unwrapKnown(append(start, '}')); known {
		return types
	}
	types := d.table.typesIn(schema)
	if len(schema) <= longestSchema {
		d.wrappers = slices.Insert(d.wrappers[:min(len(d.wrappers), mostWrappers-1)], 0, wrapper{start, types})
	}
	return types
}
