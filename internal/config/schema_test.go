package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"log/slog"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"
)

var update = flag.Bool("update", false, "write "+SchemaFile+" anew") //nolint:gochecknoglobals // flags are parsed before any test runs

// A shape is a JSON Schema. The libraries that derive one from a type know nothing of what our decoder
// allows everywhere: a variable for any value, null for a default, and one name for a list.
type shape struct {
	Dialect     string           `json:"$schema,omitempty"`
	Description string           `json:"description,omitempty"`
	Type        []string         `json:"type,omitempty"`
	Enum        []string         `json:"enum,omitempty"`
	Pattern     string           `json:"pattern,omitempty"`
	Minimum     int              `json:"minimum,omitempty"`
	Required    []string         `json:"required,omitempty"`
	Properties  map[string]shape `json:"properties,omitempty"`
	Others      any              `json:"additionalProperties,omitempty"` // false or a shape
	Items       *shape           `json:"items,omitempty"`
	AnyOf       []shape          `json:"anyOf,omitempty"`
}

// descriptions are the manual's words for each key that has a row in its tables.
type descriptions map[string]string

func readDescriptions(t *testing.T) descriptions {
	t.Helper()
	link, keys := regexp.MustCompile(`\[([^]]*)\]\([^)]*\)`), regexp.MustCompile("`([a-z_.]+)`")
	all := descriptions{}
	var titles []string
	for line := range strings.Lines(link.ReplaceAllString(readManual(t), "$1")) {
		cells := strings.Split(strings.Trim(line, "|\n"), "|")
		if strings.HasPrefix(line, "| Key |") {
			titles = cells
		}
		if !strings.HasPrefix(line, "| `") || len(cells) != len(titles) {
			continue
		}
		var parts []string
		for i, cell := range cells {
			switch title, text := strings.TrimSpace(titles[i]), strings.TrimSpace(cell); {
			case i == 0 || text == "":
			case title == "Meaning" || title == "Holds":
				parts = append([]string{text}, parts...)
			default:
				parts = append(parts, title+": "+text+".")
			}
		}
		for _, key := range keys.FindAllStringSubmatch(cells[0], -1) {
			all[key[1]] = cmp.Or(all[key[1]], strings.Join(parts, " "))
		}
	}
	return all
}

func (d descriptions) shapeOf(key string, setting reflect.Type) shape {
	const hasVariable, duration = `\$\{\w+\}`, `^(0|\d+d|([\d.]+(ns|us|µs|ms|s|m|h))+)$`
	text := []string{"string", "number", "boolean", "null"}
	oneOf := func(words ...string) shape {
		return shape{AnyOf: []shape{{Enum: words}, {Type: []string{"string", "null"}, Pattern: hasVariable}}}
	}
	switch kind := setting.Kind(); {
	case setting == reflect.TypeFor[time.Duration]():
		return shape{Type: []string{"string", "null"}, Pattern: duration + "|" + hasVariable}
	case setting == reflect.TypeFor[Retention]():
		return shape{Type: []string{"string", "null"}, Pattern: "^forever$|" + duration + "|" + hasVariable}
	case setting == reflect.TypeFor[slog.Level]():
		return oneOf("debug", "info", "warn", "error")
	case key == "kafka.sasl.mechanism":
		return oneOf(saslPlain, saslScram256, saslScram512, saslOAuth)
	case choices(key) != nil:
		return oneOf(choices(key)...)
	case kind == reflect.Bool:
		return shape{Type: []string{"boolean", "string", "null"}, Pattern: "^(true|false)$|" + hasVariable}
	case reflect.Zero(setting).CanInt():
		return shape{Type: []string{"integer", "string", "null"}, Minimum: 1, Pattern: `^\d+$|` + hasVariable}
	case kind == reflect.Slice && setting.Elem().Kind() == reflect.String:
		return shape{Type: append([]string{"array"}, text...), Items: &shape{Type: text}}
	case kind == reflect.Slice:
		return shape{Type: []string{"array", "null"}, Items: new(d.shapeOf(key, setting.Elem()))}
	case kind == reflect.Map:
		return shape{Type: []string{"object", "null"}, Others: d.shapeOf(key+".*", setting.Elem())}
	case !isSection(reflect.Zero(setting)):
		return shape{Type: text}
	}
	section := shape{
		Type: []string{"object", "null"}, Properties: map[string]shape{}, Others: false,
		Required: map[string][]string{"": {"kafka", "routes"}, "kafka": {"brokers"}, "routes": {"topic"}}[key],
	}
	for i, name := range keysOf(setting) {
		member := d.shapeOf(child(key, name), setting.Field(i).Type)
		if member.Description = d[child(key, name)]; describedOnce(setting) {
			member.Description = d[name]
		}
		section.Properties[name] = member
	}
	return section
}

func TestTheSchemaIsThatOfTheCode(t *testing.T) {
	root := readDescriptions(t).shapeOf("", reflect.TypeFor[Config]())
	root.Dialect, root.Description = "http://json-schema.org/draft-07/schema#", "One pipeline of outbox-router. See docs/configuration.md."
	text, err := json.MarshalIndent(root, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	// Each list of words goes on one line.
	text = regexp.MustCompile(`\[(\s+"[^"]*",?)+\s+\]`).ReplaceAllFunc(append(text, '\n'), func(list []byte) []byte {
		return bytes.Join(bytes.Fields(list), nil)
	})
	if *update {
		if err := os.WriteFile(SchemaFile, text, 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(text) != Schema {
		t.Error(SchemaFile, "is out of step with Config or docs/configuration.md; run `make generate`")
	}
}

// validate judges a file as an editor does.
func validate(t *testing.T, text string) error {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	schema, err := jsonschema.UnmarshalJSON(strings.NewReader(Schema))
	var file any
	if err = cmp.Or(err, compiler.AddResource(SchemaFile, schema), yaml.Unmarshal([]byte(text), &file)); err != nil {
		t.Fatal(err)
	}
	return compiler.MustCompile(SchemaFile).Validate(file)
}

func TestTheSchemaAgreesWithTheLoader(t *testing.T) {
	const least = "kafka: {brokers: 'a:1'}\nroutes: [{topic: orders, subject: none}]\n"
	variables := map[string]string{"MODE": "exactly_once", "COUNT": "3", "WAIT": "5s", "FLAG": "false"}
	for text, good := range map[string]bool{
		least:                               true,
		least + "source:\nname: 7":          true,
		least + "delivery: ${MODE}":         true,
		least + "shutdown_timeout: ${WAIT}": true,
		least + "shutdown_timeout: 1m30s":   true,

		least + "database: {mark_published: '${FLAG}'}":                             true,
		least + "topics: {defaults: {partitions: '${COUNT}', retention: forever}}":  true,
		least + "topics: {overrides: {orders: }, consumed: {a: {retry_tiers: []}}}": true,
		least + "connect: {config: {poll.interval.ms: 20, slot.failover: false}}":   true,

		"kafka: {brokers: 'a:1'}":                             false,
		"kafka: {brokers: 'a:1'}\nroutes: [{subject: none}]":  false,
		least + "delivry: exactly_once":                       false,
		least + "delivery: once":                              false,
		least + "log: {level: loud}":                          false,
		least + "shutdown_timeout: 25":                        false,
		least + "database: {mark_published: maybe}":           false,
		least + "topics: {defaults: {partitions: 0}}":         false,
		least + "topics: {overrides: {orders: {replica: 1}}}": false,
	} {
		_, loaded := Parse([]byte(text), func(name string) (string, bool) { return variables[name], true })
		if judged := validate(t, text); (judged == nil) != good || (loaded == nil) != good {
			t.Errorf("%s\nthe schema says: %v\nthe loader says: %v", text, judged, loaded)
		}
	}
}
