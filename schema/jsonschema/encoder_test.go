package jsonschema_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/jsonschema"
)

const (
	draft4    = `"$schema":"http://json-schema.org/draft-04/schema#"`
	draft6    = `"$schema":"http://json-schema.org/draft-06/schema#"`
	draft2019 = `"$schema":"https://json-schema.org/draft/2019-09/schema"`
	draft2020 = `"$schema":"https://json-schema.org/draft/2020-12/schema"`

	pets = `{"oneOf":[
		{"properties":{"kind":{"const":"cat"},"lives":{"type":"integer"}},"required":["kind","lives"]},
		{"properties":{"kind":{"const":"dog"},"age":{"type":"integer"},"name":{"type":"string"}},"required":["kind","name"]}]}`
)

func compile(t testing.TB, text string, references ...schema.Reference) *jsonschema.Encoder {
	t.Helper()
	encoder, err := jsonschema.Compile(text, references)
	if err != nil {
		t.Fatalf("compile %s: %v", text, err)
	}
	return encoder
}

// check holds Append to its contract, and returns the masked error, or "" if the payload passes.
func check(t testing.TB, encoder *jsonschema.Encoder, payload string) string {
	t.Helper()
	out, err := encoder.Append([]byte("wire:"), []byte(payload))
	if err == nil && string(out) == "wire:"+payload {
		return ""
	}
	refusal, ok := errors.AsType[*schema.PayloadError](err)
	if !ok || string(out) != "wire:" || refusal.Rule == "" {
		t.Errorf("Append(%q) = %q, %#v", payload, out, err)
		return "broken contract"
	}
	return refusal.Masked()
}

type example struct{ schema, payload, want string }

func examples() []example {
	return []example{
		// Bytes pass unchanged.
		{`{"type":"object"}`, " {\"id\": 1,\r\n\"coupon\":null, \"labels\":[], \"n\":1.50, \"s\":\"\\u00e9\"} ", ""},
		{`{"items":{"type":"number"}}`, `[10,10.5]`, ""},
		{`{"const":"é\n"}`, `"\u00e9\n"`, ""},

		// Parsing is strict, and numbers are exact.
		{`{"properties":{"a":{"type":"integer"}}}`, `{"a":"secret","\u0061":1}`, "$.a: member appears more than once"},
		{`true`, `[{"secret":"a\ud800b"}]`, "$[0].*: not valid JSON: a malformed escape or half a surrogate pair at byte 13"},
		{`true`, "\"a\xffb\"", "$: not valid JSON: invalid UTF-8 at byte 2"},
		{`true`, `{} secret`, "$: not valid JSON: more text follows the value"},
		{`true`, ``, "$: not valid JSON: it is empty"},
		{`{"minimum":0}`, `1e999999999`, "$: number has an exponent beyond ±1024"},
		{`true`, strings.Repeat("9", 1025), "$: number is longer than 1024 characters"},
		{`true`, strings.Repeat("[", 500) + strings.Repeat("]", 500), ""},
		{`true`, strings.Repeat("[", 501), "$" + strings.Repeat("[0]", 500) + ": nested more than 500 levels deep"},
		{`{"maximum":9007199254740992}`, `9007199254740993`, "$: must be at most 9007199254740992"},
		{`{"multipleOf":0.01}`, `19.99`, ""},
		{`{"multipleOf":0.01}`, `19.999`, "$: must be a multiple of 0.01"},

		// Drafts. Only up to 7 may items be a list, and only from 7 does if count.
		{`{"items":[{"type":"string"}],"if":true,"then":{"minItems":2}}`, `["a"]`, "$: must have at least 2 items"},
		{`{"$schema":"https://example.com/mine","items":[true],"if":true,"then":{"minItems":2}}`, `[1]`, "$: must have at least 2 items"},
		{`{"$schema":"http://json-schema.org/schema#","items":[true],"additionalItems":false}`, `[1,2]`, "$: has more items than the schema lists"},
		{`{` + draft4 + `,"minimum":1,"exclusiveMinimum":true}`, `1`, "$: must be more than 1"},
		{`{"definitions":{"any":true},"items":{"$ref":"#/definitions/any","const":1}}`, `[2]`, ""},
		{`{` + draft6 + `,"if":true,"then":false}`, `1`, ""},
		{`{` + draft2019 + `,"dependentRequired":{"a":["b"]}}`, `{"a":1}`, `$.b: required when "a" is present`},
		{`{` + draft2020 + `,"prefixItems":[{"format":"uuid"}]}`, `["secret"]`, "$[0]: not a valid uuid"},
		{`{` + draft2020 + `,"allOf":[{"properties":{"a":true}}],"unevaluatedProperties":false}`, `{"a":1,"secret":1}`, "$.*: not allowed by the schema"},
		{`{` + draft2020 + `,"contains":{"const":1},"minContains":2}`, `[1,2]`, "$: must have at least 2 items matching contains"},
		{`{` + draft2020 + `,"contains":{"const":1},"maxContains":1}`, `[1,1]`, "$: must have at most 1 item matching contains"},

		// Rules come from the schema alone.
		{`{"format":"date-time"}`, `"secret"`, "$: not a valid date-time"},
		{`{"type":["integer","null"]}`, `"secret"`, "$: expected null or an integer, found a string"},
		{`{"enum":["a",1]}`, `"secret"`, `$: must be one of ["a",1]`},
		{`{"pattern":"^a+$"}`, `"secret"`, "$: does not match the pattern ^a+$"},
		{`{"minLength":7}`, `"secret"`, "$: must have at least 7 characters"},
		{`{"maxLength":1}`, `"secret"`, "$: must have at most 1 character"},
		{`{"minimum":0.5}`, `0`, "$: must be at least 0.5"},
		{`{"exclusiveMaximum":0}`, `0`, "$: must be less than 0"},
		{`{"maxItems":0}`, `[1]`, "$: must have at most 0 items"},
		{`{"uniqueItems":true}`, `[1,2,1.0]`, "$: items 0 and 2 are equal"},
		{`{"contains":{"const":1}}`, `["secret"]`, "$: must have an item that matches contains"},
		{`{"minProperties":1}`, `{}`, "$: must have at least 1 member"},
		{`{"maxProperties":0}`, `{"secret":1}`, "$: must have at most 0 members"},
		{`{"dependencies":{"a":["b"]}}`, `{"a":1}`, `$.b: required when "a" is present`},
		{`{"not":{"type":"string"}}`, `"secret"`, `$: must not match the schema under "not"`},
		{`{"oneOf":[true,true]}`, `1`, "$: matches both schemas 0 and 1 of oneOf"},
		{`{"$ref":"#"}`, `1`, "$: the schema's $ref leads back to itself"},

		// Only names that the schema declares at that place are shown.
		{`{"required":["total"]}`, `{}`, "$.total: required field is missing"},
		{`{"additionalProperties":false}`, `{"secret":1,"other":2}`, "$.*: not allowed by the schema"},
		{`{"properties":{"m":{"additionalProperties":{"properties":{"0":{"items":false}}}}}}`, `{"m":{"m":{"0":[1]}}}`, "$.m.*.0[0]: not allowed by the schema"},
		{`{"properties":{"a":{"items":{"propertyNames":{"maxLength":1}}},"b":true,"c":true}}`, `{"a":[{},{"secret":1},{}],"b":[],"c":1}`, "$.a[1].*: name is not allowed by propertyNames"},

		// The most useful of several causes.
		{`{"items":{"type":"integer"}}`, `[1,1,"a",1,1,1,1,1,1,1,"b"]`, "$[2]: expected an integer, found a string"},
		{`{"properties":{"a":false,"b":false,"c":false}}`, `{"c":1,"b":1,"a":1}`, "$.a: not allowed by the schema"},
		{`{"anyOf":[{"type":"null"},{"properties":{"a":{"minimum":1}},"required":["b"]}]}`, `{"a":0}`, "$.b: required field is missing"},
		{`{"anyOf":[{"type":"null"},{"type":"string"}]}`, `1`, "$: expected null or a string, found a number"},
		{`{"anyOf":[{"const":1},{"const":2}]}`, `3`, "$: matches no schema of anyOf"},
		{pets, `{"kind":"dog"}`, "$.name: required field is missing"},
		{pets, `{"kind":"dog","lives":1,"age":"x","name":1}`, "$.age: expected an integer, found a string"},
		{pets, `{"kind":"cat","name":"x","lives":"x"}`, "$.lives: expected an integer, found a string"},

		// Recursive schemas.
		{`{"properties":{"a":{"$ref":"#"},"n":{"type":"integer"}}}`, `{"a":{"a":{"n":"secret"}}}`, "$.a.a.n: expected an integer, found a string"},
		{`{"definitions":{"n":{"properties":{"a":{"$ref":"#/definitions/n"}},"required":["b"]}},"if":{"$ref":"#/definitions/n"},"else":{"$ref":"#/definitions/n"}}`,
			`{"b":1,"a":{"b":1,"a":{"c":1}}}`, "$.a.a.b: required field is missing"},
		{`{` + draft2020 + `,"$defs":{"n":{"properties":{"a":{"$ref":"#"}}}},"$ref":"#/$defs/n","unevaluatedProperties":false}`, `{"a":{"a":{"secret":1}}}`, "$.a.a.*: not allowed by the schema"},
		{`{` + draft2020 + `,"$dynamicAnchor":"n","type":"array","items":{"$dynamicRef":"#n"}}`, `[[[]],[1]]`, "$[1][0]: expected an array, found a number"},
		{`{` + draft2019 + `,"$recursiveAnchor":true,"type":"array","items":{"$recursiveRef":"#"}}`, `[[[]],[[]]]`, ""},
	}
}

func TestExamples(t *testing.T) {
	for _, e := range examples() {
		encoder := compile(t, e.schema)
		for range 20 { // the validator visits members in a new order each time
			if got := check(t, encoder, e.payload); got != e.want {
				t.Errorf("%s on %.80s\n got %q\nwant %q", e.schema, e.payload, got, e.want)
				break
			}
		}
	}
}

func TestReferences(t *testing.T) {
	references := []schema.Reference{
		{Name: "https://example.com/currency", Text: `{"enum":["EUR"]}`},
		{Name: "amount.json", Text: `{"minimum":0}`},
		{Name: "common/money.json", Text: `{"definitions":{"money":{"properties":{
			"amount":{"$ref":"amount.json"},"currency":{"$ref":"https://example.com/currency"}}}}}`},
		{Name: "money.json", Text: `false`},
	}
	for _, id := range []string{``, `"$id":"https://example.com/shop/order.json",`, `"$id":"order.json",`, `"$id":"urn:shop:order",`} {
		encoder := compile(t, `{`+id+`"properties":{"total":{"$ref":"common/money.json#/definitions/money"}}}`, references...)
		for payload, want := range map[string]string{
			`{"total":{"amount":1,"currency":"EUR"}}`: "",
			`{"total":{"amount":-1}}`:                 "$.total.amount: must be at least 0",
			`{"total":{"currency":"USD"}}`:            `$.total.currency: must be one of ["EUR"]`,
		} {
			if got := check(t, encoder, payload); got != want {
				t.Errorf("%s %s: got %q, want %q", id, payload, got, want)
			}
		}
	}
}

func TestRefNeedsAReferenceOfItsOwnName(t *testing.T) {
	references := []schema.Reference{
		{Name: "money.json", Text: `{"$id":"https://example.com/types/money"}`},
		{Name: "b/other.json", Text: `{}`},
	}
	for _, id := range []string{``, `"$id":"https://example.com/shop/order.json",`, `"$id":"urn:shop:order",`} {
		for target, resolves := range map[string]bool{
			"money.json": true, "./money.json#": true, "https://example.com/types/money": true,
			"b/money.json": false, "other.json": false, "https://elsewhere.example/money.json": false,
		} {
			_, err := jsonschema.Compile(fmt.Sprintf(`{%s"allOf":[{"$ref":"b/other.json"},{"$ref":%q}]}`, id, target), references)
			if (err == nil) != resolves {
				t.Errorf("%s %s: %v", id, target, err)
			}
		}
	}
}

func TestRefReadsNoFileOrURL(t *testing.T) {
	file := filepath.Join(t.TempDir(), "other.json")
	if err := os.WriteFile(file, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a URL was fetched") }))
	defer server.Close()
	t.Chdir(filepath.Dir(file))
	for _, target := range []string{"other.json", file, "file://" + file, server.URL + "/other.json"} {
		_, err := jsonschema.Compile(fmt.Sprintf(`{"$ref":%q}`, target), nil)
		if err == nil || !strings.Contains(err.Error(), "no reference has this name") {
			t.Errorf("%s: got %v", target, err)
		}
	}
}

func TestCompileRefuses(t *testing.T) {
	for _, text := range []string{``, `{`, `1`, `{"type":"text"}`, `{"type":"string","type":"number"}`, `{"pattern":"(?=a)"}`, `{"maximum":1e999999999}`} {
		_, err := jsonschema.Compile(text, nil)
		if _, blamesPayload := errors.AsType[*schema.PayloadError](err); err == nil || blamesPayload {
			t.Errorf("%s: got %#v", text, err)
		}
	}
}

// Both choices descend at every level, which doubles the library's work each time.
func TestNestedChoicesFinish(t *testing.T) {
	const depth = 200
	tree := func(head, ref string) string {
		choice := `{"properties":{"op":{"const":%q},"args":{"items":%s}},"type":"object"}`
		return fmt.Sprintf(`{%s"oneOf":[`+choice+`,`+choice+`]}`, head, "and", ref, "or", ref)
	}
	payload := func(leaf string) string {
		return strings.Repeat(`{"op":"or","args":[`, depth) + leaf + strings.Repeat(`]}`, depth)
	}
	encoder := compile(t, tree("", `{"$ref":"#"}`))
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			for leaf, want := range map[string]string{`{"op":"and"}`: "", `1`: "$" + strings.Repeat(".args[0]", depth) + ": expected an object, found a number"} {
				if got := check(t, encoder, payload(leaf)); got != want {
					t.Errorf("leaf %s: got %q", leaf, got)
				}
			}
		})
	}
	workers.Wait()

	dynamic := compile(t, tree(draft2020+`,"$dynamicAnchor":"n",`, `{"$dynamicRef":"#n"}`))
	if got := check(t, dynamic, payload(`{"op":"and"}`)); !strings.Contains(got, "nested too deeply") {
		t.Errorf("got %q, want the limit on dynamic references", got)
	}
}

// FuzzAppend checks that only JSON is accepted, and that the same payload always gets the same answer.
func FuzzAppend(f *testing.F) {
	var encoders []*jsonschema.Encoder
	for i, e := range examples() {
		f.Add(uint8(i), e.payload)
		encoders = append(encoders, compile(f, e.schema))
	}
	f.Fuzz(func(t *testing.T, index uint8, payload string) {
		encoder := encoders[int(index)%len(encoders)]
		first, second := check(t, encoder, payload), check(t, encoder, payload)
		if first != second || first == "" && !json.Valid([]byte(payload)) {
			t.Fatalf("%q: got %q, then %q", payload, first, second)
		}
	})
}

// The library by itself copies the whole path for each failure.
func TestManyDeepFailuresTakeLinearMemory(t *testing.T) {
	encoder := compile(t, `{"type":"array","items":{"$ref":"#"}}`)
	allocated := func(depth int) uint64 {
		payload := strings.Repeat("[", depth) + strings.Repeat("1,", 5000) + "1" + strings.Repeat("]", depth)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		if got, want := check(t, encoder, payload), "$"+strings.Repeat("[0]", depth)+": expected an array, found a number"; got != want {
			t.Errorf("got %q", got)
		}
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	if shallow, deep := allocated(1), allocated(500); deep > 2*shallow {
		t.Errorf("%d bytes at depth 1, %d at depth 500", shallow, deep)
	}
}

func BenchmarkOrder(b *testing.B) {
	text, err := os.ReadFile("testdata/order.schema.json")
	payload, payloadErr := os.ReadFile("../avro/testdata/order.json")
	if err = errors.Join(err, payloadErr); err != nil {
		b.Fatal(err)
	}
	encoder := compile(b, string(text))
	var out []byte
	for b.Loop() {
		if out, err = encoder.Append(out[:0], payload); err != nil {
			b.Fatal(err)
		}
	}
}
