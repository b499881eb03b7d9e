package avro

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	twmb "github.com/twmb/avro"

	"github.com/outboxrouter/outbox-router/schema/strictjson"
)

// A compiler builds the nodes of one parsed schema.
type compiler struct {
	named   map[string]*node
	records []*node
}

func compile(root *twmb.SchemaNode) (*node, error) {
	c := compiler{named: map[string]*node{}}
	compiled, err := c.node(root, "")
	if err != nil {
		return nil, err
	}
	// A default can hold a record that encloses it, so defaults wait until every type is whole.
	for _, record := range c.records {
		for i := range record.fields {
			if field := &record.fields[i]; !field.resolveFallback() && field.hasDefault {
				return nil, fmt.Errorf("the default of %s.%s does not fit its type", record.name, field.name)
			}
		}
	}
	return compiled, nil
}

func (c *compiler) node(parsed *twmb.SchemaNode, namespace string) (*node, error) {
	// A type may be named "map" or "error", so a use of a name is known by its lack of a body.
	if parsed.Name == "" && parsed.Items == nil && parsed.Values == nil && parsed.Branches == nil && !isPrimitive(parsed.Type) {
		return c.lookUp(parsed.Type, namespace)
	}
	n := &node{base: parsed.Type, name: parsed.Type, size: parsed.Size}
	switch parsed.Type {
	case "record", "error":
		return n, c.record(n, parsed)
	case "union":
		return n, c.union(n, parsed, namespace)
	case "array", "map":
		return n, c.collection(n, parsed, namespace)
	case "enum":
		c.define(n, parsed)
		n.symbols = make(map[string]int, len(parsed.Symbols))
		for index, symbol := range parsed.Symbols {
			n.symbols[symbol] = index
		}
		n.setForm(enumForm(n, parsed.Symbols))
		n.read = enumReader(parsed.Symbols)
		return n, nil
	case "fixed":
		c.define(n, parsed)
	}
	plain, ok := plainForm(parsed)
	if !ok {
		return c.lookUp(parsed.Type, namespace)
	}
	if parsed.Scale > strictjson.MaxNumberLength {
		return nil, fmt.Errorf("a decimal has a scale above %d", strictjson.MaxNumberLength)
	}
	if logical, ok := logicalForm(parsed); ok {
		n.setForm(logical)
		n.read = logicalReader(parsed)
	} else {
		n.setForm(plain)
		n.read = plainReader(parsed)
	}
	return n, nil
}

// define names a node, and returns the namespace of the types inside it.
func (c *compiler) define(n *node, parsed *twmb.SchemaNode) string {
	n.name = fullName(parsed.Name, parsed.Namespace)
	c.named[n.name] = n
	return namespaceOf(n.name)
}

func (c *compiler) lookUp(name, namespace string) (*node, error) {
	if n := cmp.Or(c.named[fullName(name, namespace)], c.named[name]); n != nil {
		return n, nil
	}
	return nil, fmt.Errorf("type %q is not defined", name)
}

func isPrimitive(name string) bool {
	return slices.Contains([]string{"null", "boolean", "int", "long", "float", "double", "bytes", "string"}, name)
}

func fullName(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

func (c *compiler) record(n *node, parsed *twmb.SchemaNode) error {
	namespace := c.define(n, parsed)
	c.records = append(c.records, n)
	n.base, n.fields = "record", make([]field, len(parsed.Fields))
	for i, declared := range parsed.Fields {
		n.fields[i] = field{name: declared.Name, hasDefault: declared.HasDefault, declaredDefault: declared.Default}
	}
	n.setForm(recordForm(n)) // before the fields' types, which may refer back to n
	n.read = recordReader(n.fields)
	for i := range parsed.Fields {
		var err error
		if n.fields[i].node, err = c.node(&parsed.Fields[i].Type, namespace); err != nil {
			return err
		}
	}
	return nil
}

func (c *compiler) union(n *node, parsed *twmb.SchemaNode, namespace string) error {
	for i := range parsed.Branches {
		branch, err := c.node(&parsed.Branches[i], namespace)
		if err != nil {
			return err
		}
		n.branches = append(n.branches, branch)
	}
	n.setForm(unionForm(n.branches, 0))
	n.read = n.readUnion
	return nil
}

func (c *compiler) collection(n *node, parsed *twmb.SchemaNode, namespace string) (err error) {
	items := parsed.Items
	if parsed.Type == "map" {
		items = parsed.Values
		n.setForm(form{"an object", objects, triedOnce(n, n.writeMap)})
		n.read = n.readMap
	} else {
		n.setForm(form{"an array", arrays, n.writeArray})
		n.read = n.readArray
	}
	n.items, err = c.node(items, namespace)
	return err
}

func plainForm(parsed *twmb.SchemaNode) (form, bool) {
	switch parsed.Type {
	case "null":
		return form{"null", nulls, writeNull}, true
	case "boolean":
		return form{"a boolean", booleans, writeBoolean}, true
	case "int":
		return integerForm(math.MinInt32, math.MaxInt32, "out of range for a 32-bit int"), true
	case "long":
		return integerForm(math.MinInt64, math.MaxInt64, "out of range for a 64-bit long"), true
	case "float":
		return floatForm(32), true
	case "double":
		return floatForm(64), true
	case "string":
		return form{"a string", texts, writeString}, true
	case "bytes", "fixed":
		return base64Form(parsed.Type == "fixed", parsed.Size), true
	}
	return form{}, false
}

// logicalForm knows no form for a logical type that is unknown or on the wrong base, which the
// specification says to ignore.
func logicalForm(parsed *twmb.SchemaNode) (form, bool) {
	switch parsed.Type + " " + parsed.LogicalType {
	case "bytes decimal", "fixed decimal":
		return decimalForm(parsed.Precision, parsed.Scale, parsed.Size), parsed.Precision > 0
	case "bytes big-decimal":
		return form{expectedDecimal, numbers | texts, writeBigDecimal}, true
	case "string uuid":
		return form{"a UUID", texts, writeUUIDText}, true
	case "fixed uuid":
		return form{"a UUID", texts, writeUUIDBytes}, parsed.Size == uuidSize
	case "fixed duration":
		return form{"an ISO 8601 duration", texts, writeDuration}, parsed.Size == durationSize
	case "int date":
		return dateForm(), true
	case "int time-millis":
		return timeForm(millis), true
	case "long time-micros":
		return timeForm(micros), true
	case "long timestamp-millis":
		return timestampForm(millis, withOffset), true
	case "long timestamp-micros":
		return timestampForm(micros, withOffset), true
	case "long timestamp-nanos":
		return timestampForm(nanos, withOffset), true
	case "long local-timestamp-millis":
		return timestampForm(millis, withoutOffset), true
	case "long local-timestamp-micros":
		return timestampForm(micros, withoutOffset), true
	case "long local-timestamp-nanos":
		return timestampForm(nanos, withoutOffset), true
	}
	return form{}, false
}
