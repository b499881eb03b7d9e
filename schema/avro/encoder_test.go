package avro_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/avro"
)

func TestReferences(t *testing.T) {
	references := []schema.Reference{
		{Name: "shop.Money", Text: record("shop.Money", "amount "+decimal(9, 2), `currency "string","default":"EUR"`)},
		{Name: "shop.Line", Text: record("shop.Line", `price "Money"`)},
		{Name: "tax.Tax", Text: record("tax.Tax", `due "shop.Money"`)},
	}
	money := sized("\x64") + sized("EUR")
	for _, e := range []struct{ schema, payload, want string }{
		{record("Order", `line "shop.Line"`, `tax "tax.Tax"`), `{"line":{"price":{"amount":1}},"tax":{"due":{"amount":1}}}`, money + money},
		{`["shop.Line","tax.Tax"]`, `{"due":{"amount":1}}`, long(1) + money},
		{`"shop.Money"`, `{"amount":1}`, money},
	} {
		if got, refusal := encode(t, compile(t, e.schema, references...), e.payload); got != e.want {
			t.Errorf("%s: got %q, %v; want %q", e.schema, got, refusal, e.want)
		}
	}
}

func TestTypesNamedLikeKeywords(t *testing.T) {
	for _, name := range []string{"map", "array", "union", "record", "error", "enum", "fixed"} {
		encoder := compile(t, record("shop.R", "a "+record(name, `v "int"`), fmt.Sprintf("b %q", name)))
		if got, refusal := encode(t, encoder, `{"a":{"v":1},"b":{"v":2}}`); got != long(1, 2) {
			t.Errorf("%s: got %q, %v", name, got, refusal)
		}
	}
}

func TestCompileRefuses(t *testing.T) {
	for text, want := range map[string]string{
		`{`:                                      "invalid Avro schema",
		record("R", `f "shop.Money"`):            "shop.Money",
		record("R", `total "int","default":"x"`): "total",
		record("R", `f "R","default":{}`):        "default",
		decimal(1<<30, 1<<29):                    "invalid Avro schema",
		`{"type":"fixed","name":"F","size":1,"logicalType":"decimal","precision":3}`: "precision",
	} {
		if _, err := avro.Compile(text, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", text, err, want)
		}
	}
	_, err := avro.Compile(`"int"`, []schema.Reference{{Name: "shop.Money", Text: "{"}})
	if err == nil || !strings.Contains(err.Error(), `reference "shop.Money"`) {
		t.Errorf("got %v, want the broken reference named", err)
	}
}

func TestMaskedErrorsHoldNothingOfThePayload(t *testing.T) {
	encoder := compile(t, record("R", "m "+mapOf(nullable(record("In", `n "int"`)))))
	for payload, want := range map[string]string{
		`{"m":{"secret":{"n":"secret"}}}`:     "$.m.*.n: expected a whole number, found a string",
		`{"m":{"secret":{"secret":1}}}`:       "$.m.*.*: not a field of In",
		`{"m":{"secret":null,"secret":null}}`: "$.m.*: member appears more than once",
		`{"m":{"secret":secret}}`:             "$.m.*: not valid JSON: a syntax error at byte 15",
	} {
		if _, refusal := encode(t, encoder, payload); refusal == nil || refusal.Masked() != want {
			t.Errorf("%s: got %v, want %s", payload, refusal, want)
		}
	}
}

// In each case a branch is found to be wrong only after all the levels below it. Trying them
// afresh at each level would never finish.
func TestNestedUnionsFinish(t *testing.T) {
	const depth = 490
	tree := record("A", "c "+unionOf(`"float"`, `"double"`, `"A"`, record("B", `c ["float","double","A","B"]`, `b "int"`)), `a "int"`)
	chain := func(leaf string) string {
		return strings.Repeat(`{"c":`, depth) + leaf + strings.Repeat(`,"b":2}`, depth-1) + `,"a":1}`
	}
	encoder := compile(t, tree)
	for leaf, encoded := range map[string]string{"0.5": long(0) + littleEndian(float32(0.5)), "0.33333333333333333333": long(1) + littleEndian(1.0/3)} {
		want := strings.Repeat(long(3), depth-1) + encoded + strings.Repeat(long(2), depth-1) + long(1)
		if got, refusal := encode(t, encoder, chain(leaf)); got != want {
			t.Errorf("leaf %s: got %q, %v", leaf, got, refusal)
		}
	}
	if _, refusal := encode(t, encoder, chain("true")); refusal == nil || len(refusal.Path) != depth {
		t.Errorf("got %v, want the whole path to the leaf", refusal)
	}

	maps := `"int"`
	for range 60 {
		maps = nullable(mapOf(maps))
	}
	if _, refusal := encode(t, compile(t, maps), strings.Repeat(`{"map":`, 100)+"true"+strings.Repeat("}", 100)); refusal == nil {
		t.Error("a boolean was taken for an int")
	}
}

func TestConcurrentUse(t *testing.T) {
	encoder := compile(t, unionOf(record("A", `a "int"`), record("B", `a "string"`, `b "long"`)))
	var workers sync.WaitGroup
	for worker := range int64(8) {
		workers.Go(func() {
			for i := range int64(500) {
				got, err := encoder.Append(nil, fmt.Appendf(nil, `{"b":%d,"a":"%d"}`, i, worker))
				if want := long(1) + sized(fmt.Sprint(worker)) + long(i); string(got) != want {
					t.Errorf("got %q, %v; want %q", got, err, want)
				}
			}
		})
	}
	workers.Wait()
}

func TestSuccessAllocatesNothing(t *testing.T) {
	order := group{"order", readFile(t, "order.avsc"), []example{{readFile(t, "order.json"), ""}}}
	for _, g := range append(allGroups(), order) {
		encoder, dst := compile(t, g.schema), make([]byte, 0, 1<<16)
		for _, e := range g.examples {
			// Between payloads, jsontext gives up the stack that more than 64 levels need.
			if strings.HasPrefix(e.want, "$") || strings.Count(e.payload, "{") > 64 {
				continue
			}
			// The least of several runs, because a pool may drop its contents at any time.
			payload, least := []byte(e.payload), 1.0
			for run := 0; run < 50 && least > 0; run++ {
				least = testing.AllocsPerRun(1, func() { _, _ = encoder.Append(dst, payload) })
			}
			if least > 0 {
				t.Errorf("%s: %.60s allocates %v times", g.name, e.payload, least)
			}
		}
	}
}

func BenchmarkOrder(b *testing.B) {
	encoder, order := compile(b, readFile(b, "order.avsc")), readFile(b, "order.json")
	for name, text := range map[string]string{"valid": order, "invalid": strings.Replace(order, "512.40", "512.401", 1)} {
		b.Run(name, func(b *testing.B) {
			payload, dst := []byte(text), make([]byte, 0, 1024)
			b.SetBytes(int64(len(payload)))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := encoder.Append(dst, payload); (err == nil) != (name == "valid") {
					b.Fatal(err)
				}
			}
		})
	}
}
