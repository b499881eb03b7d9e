package avro_test

import (
	"encoding/json"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/linkedin/goavro/v2"
	twmb "github.com/twmb/avro"

	"github.com/outboxrouter/outbox-router/schema/avro"
)

func TestAgreesWithGoavro(t *testing.T) {
	for seed := range uint64(400) {
		checkAgainstGoavro(t, seed)
	}
}

func FuzzAgreesWithGoavro(f *testing.F) {
	f.Add(uint64(math.MaxUint64))
	f.Fuzz(checkAgainstGoavro)
}

func checkAgainstGoavro(t *testing.T, seed uint64) {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	root := g.record(g.IntN(4))
	encoder := compile(t, root.schema)
	codec, err := goavro.NewCodec(root.schema)
	if err != nil {
		t.Fatalf("seed %d: %v", seed, err)
	}
	// Values are compared after decoding, because goavro writes a map's keys in any order.
	decode := func(encoded []byte) any {
		value, rest, err := codec.NativeFromBinary(encoded)
		if err != nil || len(rest) > 0 {
			t.Fatalf("seed %d: %d bytes left, %v", seed, len(rest), err)
		}
		return value
	}
	for range 10 {
		payload, value := root.valid()
		want, err := codec.BinaryFromNative(nil, value)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		got, refusal := encode(t, encoder, payload)
		if refusal != nil {
			t.Fatalf("seed %d: %v\n%s\n%s", seed, refusal, root.schema, payload)
		}
		if got != string(want) {
			sameNumber := cmp.Comparer(func(a, b *big.Rat) bool { return a.Cmp(b) == 0 })
			if diff := cmp.Diff(decode(want), decode([]byte(got)), sameNumber); diff != "" {
				t.Fatalf("seed %d: %s\n%s\n%s", seed, diff, root.schema, payload)
			}
		}
		// What goavro wrote must come back as JSON that means the same.
		plain, err := encoder.AppendJSON(nil, want)
		again, refusal := encode(t, encoder, string(plain))
		if err != nil || refusal != nil {
			t.Fatalf("seed %d: %v, %v\n%s\n%s", seed, err, refusal, root.schema, plain)
		}
		if back, err := encoder.AppendJSON(nil, []byte(again)); string(back) != string(plain) {
			t.Fatalf("seed %d: %v\n%s\n%s\n%s", seed, err, root.schema, plain, back)
		}
		for _, bad := range [][]byte{append(slices.Clip(want), 0), want[:max(0, len(want)-1)]} {
			if _, err := encoder.AppendJSON(nil, bad); err == nil && len(bad) != len(want) {
				t.Fatalf("seed %d: decoded %x\n%s", seed, bad, root.schema)
			}
		}
		for _, bad := range []string{root.invalid(), root.invalid(), payload[:g.IntN(len(payload))], payload + "0"} {
			if _, refusal := encode(t, encoder, bad); refusal == nil {
				t.Fatalf("seed %d: accepted\n%s\n%s", seed, root.schema, bad)
			}
		}
	}
}

// FuzzAppend checks that whatever is accepted is JSON, and comes out as Avro that a library reads.
func FuzzAppend(f *testing.F) {
	type target struct {
		encoder *avro.Encoder
		reader  *twmb.Schema
	}
	var targets []target
	for _, g := range allGroups() {
		if g.schema == `"bytes"` { // written without a length
			continue
		}
		for _, e := range g.examples {
			f.Add(uint8(len(targets)), e.payload)
		}
		targets = append(targets, target{compile(f, g.schema), twmb.MustParse(g.schema)})
	}
	f.Fuzz(func(t *testing.T, index uint8, payload string) {
		chosen := targets[int(index)%len(targets)]
		encoded, refusal := encode(t, chosen.encoder, payload)
		if refusal != nil {
			return
		}
		var value any
		rest, err := chosen.reader.Decode([]byte(encoded), &value)
		if err != nil || len(rest) > 0 || !json.Valid([]byte(payload)) {
			t.Fatalf("%s: %q became %q: %v", chosen.reader, payload, encoded, err)
		}
	})
}

// FuzzCompile checks that no schema text makes the compiler or its encoder panic or break its contract.
func FuzzCompile(f *testing.F) {
	for _, g := range allGroups() {
		f.Add(g.schema, g.examples[0].payload)
	}
	f.Fuzz(func(t *testing.T, text, payload string) {
		if encoder, err := avro.Compile(text, nil); err == nil {
			_, _ = encode(t, encoder, payload)
		}
	})
}
