package config

import (
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// decoder fills a Config from YAML nodes. The library's own decoder stops short of what a user
// needs: it expands no variables, forgets lines, and quotes bad values, which may be secret.
type decoder struct {
	*report
	lookupEnv func(string) (string, bool)
}

// maxValues bounds what aliases can multiply a file into.
const maxValues = 500_000

func (d decoder) decode(key string, node *yaml.Node, into reflect.Value) {
	line := node.Line
	node = resolve(node)
	if isNull(node) {
		return
	}
	if len(d.lines) >= maxValues {
		d.addf("routes", "the file's aliases expand to more than %d values", maxValues)
		return
	}
	if !d.has(key) {
		d.lines[key] = line
	}
	switch {
	case !strings.HasPrefix(node.ShortTag(), "!!"):
		d.addf(key, "the value starts with !, which YAML reads as a tag; put it in quotes")
	case into.Kind() == reflect.Slice:
		d.list(key, node, into)
	case isSection(into) && node.Kind != yaml.MappingNode:
		d.addf(key, "expected settings in the form `key: value`")
	case isSection(into):
		d.section(key, node, into)
	case node.Kind != yaml.ScalarNode:
		d.addf(key, "expected a single value; put it in quotes if it starts with { or [")
	default:
		d.scalar(key, node.Value, into)
	}
}

func (d decoder) list(key string, node *yaml.Node, into reflect.Value) {
	items := node.Content
	switch {
	case node.Kind == yaml.ScalarNode && into.Type().Elem().Kind() == reflect.String:
		items = []*yaml.Node{node}
	case node.Kind != yaml.SequenceNode:
		d.addf(key, "expected a list; start each entry with `- `")
		return
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		d.decode(element(key, i), item, into.Index(i))
	}
}

func (d decoder) section(key string, node *yaml.Node, into reflect.Value) {
	if into.Kind() == reflect.Map {
		into.Set(reflect.MakeMap(into.Type()))
	}
	for _, entry := range d.entries(key, node, map[*yaml.Node]bool{}) {
		name, entryKey := entry.name.Value, child(key, entry.name.Value)
		if !isNull(resolve(entry.value)) {
			d.lines[entryKey] = entry.name.Line
		}
		if into.Kind() == reflect.Map {
			value := reflect.New(into.Type().Elem()).Elem()
			d.decode(entryKey, entry.value, value)
			into.SetMapIndex(reflect.ValueOf(d.expand(entryKey, name)), value)
			continue
		}
		known := keysOf(into.Type())
		if field := slices.Index(known, name); field >= 0 {
			d.decode(entryKey, entry.value, into.Field(field))
			continue
		}
		d.unknown(key, entry.name, known)
	}
}

func (d decoder) unknown(section string, name *yaml.Node, known []string) {
	// In `{password:hunter2}` the whole text is the key.
	shown, _, joined := strings.Cut(name.Value, ":")
	advice := suggest(shown, known)
	if joined {
		advice = "put a space after the colon"
	}
	d.addAtf(name.Line, child(section, shown), "unknown key; %s", advice)
}

type entry struct{ name, value *yaml.Node }

// entries lists a mapping's own entries, then those that `<<` merges in and that it does not override.
func (d decoder) entries(key string, node *yaml.Node, visited map[*yaml.Node]bool) []entry {
	if visited[node] {
		return nil
	}
	visited[node] = true
	var all []entry
	var merged []*yaml.Node
	lineOf := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		name, value := pair[0], pair[1]
		switch first, repeated := lineOf[name.Value]; {
		case name.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case name.ShortTag() == "!!merge":
			merged = append(merged, value)
		case repeated:
			d.addAtf(name.Line, child(key, name.Value), "already set on line %d; keep one", first)
		default:
			lineOf[name.Value] = name.Line
			all = append(all, entry{name, value})
		}
	}
	for _, source := range merged {
		if resolve(source).Kind != yaml.MappingNode {
			d.addAtf(source.Line, child(key, "<<"), "only a group of settings can be merged")
			continue
		}
		for _, inherited := range d.entries(key, resolve(source), visited) {
			if _, overridden := lineOf[inherited.name.Value]; !overridden {
				lineOf[inherited.name.Value] = inherited.name.Line
				all = append(all, inherited)
			}
		}
	}
	return all
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func isSection(value reflect.Value) bool {
	return value.Kind() == reflect.Map || value.Kind() == reflect.Struct && value.Type().Field(0).Tag != ""
}

func keysOf(section reflect.Type) []string {
	keys := make([]string, section.NumField())
	for i := range keys {
		keys[i] = section.Field(i).Tag.Get("yaml")
	}
	return keys
}
