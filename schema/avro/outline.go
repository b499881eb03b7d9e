package avro

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// Outline gives the full name of the type that a schema is, if it has one, and those of the types
// that it uses without defining them. Whether the schema is valid is for Compile to say.
func Outline(text string) (name string, imports []string, err error) {
	var document any
	if err := json.Unmarshal([]byte(text), &document); err != nil {
		return "", nil, err
	}
	o := outline{known: map[string]bool{}}
	return o.walk(document, ""), o.imports, nil
}

type outline struct {
	known   map[string]bool
	imports []string
}

// walk returns the name that a type defines.
func (o *outline) walk(declared any, namespace string) (name string) {
	switch declared := declared.(type) {
	case string:
		if full := fullName(declared, namespace); !isPrimitive(declared) && !o.known[full] && !o.known[declared] {
			o.known[full], o.imports = true, append(o.imports, full)
		}
	case []any:
		for _, branch := range declared {
			o.walk(branch, namespace)
		}
	case map[string]any:
		switch kind, _ := declared["type"].(string); {
		case kind == "array":
			o.walk(declared["items"], namespace)
		case kind == "map":
			o.walk(declared["values"], namespace)
		case slices.Contains([]string{"record", "error", "enum", "fixed"}, kind):
			return o.define(declared, namespace)
		default:
			o.walk(declared["type"], namespace)
		}
	}
	return ""
}

func (o *outline) define(declared map[string]any, namespace string) string {
	if own, ok := declared["namespace"].(string); ok {
		namespace = own
	}
	name, _ := declared["name"].(string)
	name = fullName(name, namespace)
	o.known[name] = true
	fields, _ := declared["fields"].([]any)
	for _, field := range fields {
		members, _ := field.(map[string]any)
		o.walk(members["type"], namespaceOf(name))
	}
	return name
}

func namespaceOf(fullName string) string {
	return fullName[:max(0, strings.LastIndexByte(fullName, '.'))]
}
