package jsonschema_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	santhosh "github.com/santhosh-tekuri/jsonschema/v6"
)

// A generator draws from so few names and values that schemas and payloads often meet.
type generator struct {
	*rand.Rand
	draft int
}

func (g generator) of(choices ...any) any { return choices[g.IntN(len(choices))] }
func (g generator) name() string          { return g.of("a", "b", "ab", "é\n").(string) }

func (g generator) number() any {
	return json.Number(g.of("0", "-0", "1", "1.0", "-1", "2", "0.5", "1.5", "15e-1", "30", "9007199254740993").(string))
}

func (g generator) list(least int, item func() any) []any {
	items := make([]any, least+g.IntN(4-least))
	for i := range items {
		items[i] = item()
	}
	return items
}

func (g generator) object(member func() any) map[string]any {
	members := map[string]any{}
	for range g.IntN(4) {
		members[g.name()] = member()
	}
	return members
}

func (g generator) value(depth int) any {
	inner := func() any { return g.value(depth - 1) }
	switch kind := g.IntN(4); {
	case kind == 0 && depth > 0:
		return g.list(0, inner)
	case kind <= 2 && depth > 0:
		return g.object(inner)
	}
	return g.of(nil, true, false, g.number(), g.number(), g.name(), "", "2026-01-02")
}

// keywords take the same sort of value.
type keywords struct {
	names string
	draw  func() any
}

// schema refers back to the root only from below a member or an element, so it makes no cycle.
func (g generator) schema(depth int, below bool) map[string]any {
	if below && g.IntN(8) == 0 {
		return map[int]map[string]any{7: {"$ref": "#"}, 2019: {"$recursiveRef": "#"}, 2020: {"$dynamicRef": "#root"}}[g.draft]
	}
	same := func() any { return g.of(g.schema(depth-1, below), g.schema(0, below), g.IntN(3) > 0) }
	child := func() any { return g.of(g.schema(depth-1, true), g.IntN(3) > 0) }
	count := func() any { return g.IntN(3) }
	names := func() any { return g.of([]string{}, []string{g.name()}, []string{"b", "a"}) }
	plain := []keywords{
		{"type", func() any {
			return g.of("object", "array", "integer", "number", "string", []string{"null", "boolean", "integer"})
		}},
		{"const", func() any { return g.value(1) }},
		{"enum", func() any { return []any{g.number(), g.name(), g.object(g.number)} }},
		{"minimum maximum exclusiveMinimum exclusiveMaximum", g.number},
		{"multipleOf", func() any { return g.of(0.5, 0.1, 3, 10, 0.75) }},
		{"minLength maxLength minItems maxItems minProperties maxProperties minContains maxContains", count},
		{"pattern", func() any { return g.of("^a", "b$") }},
		{"format", func() any { return "date" }},
		{"uniqueItems", func() any { return true }},
		{"required", names},
		{"dependentRequired", func() any { return g.object(names) }},
	}
	nested := []keywords{
		{"allOf anyOf oneOf", func() any { return g.list(1, same) }},
		{"not if if then else", same},
		{"properties properties patternProperties", func() any { return g.object(child) }},
		{"additionalProperties additionalItems contains", child},
		{"propertyNames", func() any { return g.schema(0, false) }}, // here the library resolves dynamic references wrongly
		{"unevaluatedProperties unevaluatedItems", child},
		{"dependencies dependentSchemas", func() any { return g.object(same) }},
		{"prefixItems", func() any { return g.list(1, child) }},
		{"items", func() any {
			if g.draft < 2020 && g.IntN(2) == 0 {
				return g.list(1, child)
			}
			return child()
		}},
	}
	s := map[string]any{}
	for range 1 + g.IntN(2+depth) {
		from := plain
		if depth > 0 && g.IntN(4) > 0 {
			from = nested
		}
		drawn := from[g.IntN(len(from))]
		alike := strings.Fields(drawn.names)
		s[alike[g.IntN(len(alike))]] = drawn.draw()
	}
	return s
}

func TestVerdictsAgreeWithTheLibrary(t *testing.T) {
	text := func(value any) string {
		encoded, err := json.Marshal(value)
		if err != nil {
			t.Fatal(err)
		}
		return string(encoded)
	}
	verdicts := map[bool]int{}
	for seed := range uint64(300) {
		g := generator{rand.New(rand.NewPCG(seed, 0)), []int{7, 2019, 2020}[seed%3]}
		head := map[int]string{7: `"title":""`, 2019: draft2019 + `,"$recursiveAnchor":true`, 2020: draft2020 + `,"$dynamicAnchor":"root"`}[g.draft]
		source := fmt.Sprintf("{%s,%s", head, text(g.schema(2, false))[1:])
		parsed, _ := santhosh.UnmarshalJSON(strings.NewReader(source))
		compiler := santhosh.NewCompiler()
		compiler.DefaultDraft(santhosh.Draft7)
		compiler.AssertFormat()
		if err := compiler.AddResource("schema.json", parsed); err != nil {
			t.Fatal(err)
		}
		encoder, oracle := compile(t, source), compiler.MustCompile("schema.json")
		for range 60 {
			payload := g.value(g.IntN(4))
			got, want := check(t, encoder, text(payload)), oracle.Validate(payload)
			if verdicts[want == nil]++; (got == "") != (want == nil) {
				t.Fatalf("%s on %s: got %q, and the library says %v", source, text(payload), got, want)
			}
		}
	}
	if min(verdicts[true], verdicts[false]) < 3000 {
		t.Errorf("the verdicts are too one-sided to prove much: %v", verdicts)
	}
}
