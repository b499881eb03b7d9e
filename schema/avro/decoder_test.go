package avro_test

import (
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/outboxrouter/outbox-router/schema/avro"
)

func TestPlainJSONComesBackUnchanged(t *testing.T) {
	for text, payloads := range map[string][]string{
		`"long"`:                      {`-9223372036854775808`, `9007199254740993`},
		`"float"`:                     {`0.1`, `-0`, `3.4028235e+38`},
		`"bytes"`:                     {`""`, `"AP8="`},
		nullable(`"string"`):          {`null`, `"a\"\n😀"`},
		mapOf(arrayOf(`"boolean"`)):   {`{}`, `{"b":[true,false],"a":[]}`},
		decimal(40, 3):                {`0.000`, `-0.005`, `12.340`, `-1234567890123456789012345678901234567.890`},
		logical("int", "date"):        {`"1969-12-31"`, `2147483647`},
		logical("int", "time-millis"): {`"23:59:59.999"`, `"00:00:00"`},

		logical("bytes", "big-decimal"):                                               {`1.50`, `-12e3`},
		logical("long", "timestamp-micros"):                                           {`"1969-12-31T23:59:59.999999Z"`},
		logical("long", "timestamp-millis"):                                           {`"0000-01-01T00:00:00Z"`, `9223372036854775807`, `-9223372036854775808`},
		logical("long", "local-timestamp-nanos"):                                      {`"2026-01-02T03:04:05.000000006"`},
		`{"type":"fixed","name":"F","size":16,"logicalType":"uuid"}`:                  {`"00112233-4455-6677-8899-aabbccddeeff"`},
		`{"type":"fixed","name":"F","size":12,"logicalType":"duration"}`:              {`"P14M3DT4.005S"`},
		`{"type":"fixed","name":"F","size":12,"logicalType":"decimal","precision":5}`: {`-1`, `99999`},
	} {
		encoder := compile(t, text)
		for _, payload := range payloads {
			encoded, refusal := encode(t, encoder, payload)
			if got, err := encoder.AppendJSON([]byte("kept:"), []byte(encoded)); string(got) != "kept:"+payload {
				t.Errorf("%s: %s came back as %s: %v, %v", text, payload, got, refusal, err)
			}
		}
	}
}

func TestDecodingOfBytesThatWeWouldNotWrite(t *testing.T) {
	for _, test := range []struct{ schema, body, want string }{
		{arrayOf(`"int"`), long(-2, 2, 7, 8, 1, 9, 0), `[7,8,9]`},
		{`"double"`, littleEndian(math.Inf(-1)), `"-Infinity"`},
		{arrayOf(`"int"`), long(-2, 3, 7, 8, 0), "$: a block is not of its stated size"},
		{arrayOf(`"int"`), long(math.MaxInt64, 1), "$[1]: the value ends too early"},
		{arrayOf(`"null"`), long(math.MaxInt64), "more than 128 times its size"},
		{arrayOf(record("Empty")), long(math.MinInt64, 0), "more than 128 times its size"},
		{record("R", `s "string"`), long(math.MaxInt64), "$.s: the value ends too early"},
		{`"string"`, long(-1), "$: a length is negative"},
		{`"string"`, sized("\xff"), "$: a string is not valid UTF-8"},
		{`"int"`, long(1 << 31), "$: out of range for a 32-bit int"},
		{`"long"`, strings.Repeat("\xff", 11), "$: a number is longer than 64 bits"},
		{`"long"`, long(1, 1), "$: more bytes follow the value"},
		{`"boolean"`, "\x02", "$: a boolean is neither 0 nor 1"},
		{nullable(`"int"`), long(2), "$: the union has no such branch"},
		{`{"type":"enum","name":"E","symbols":["A"]}`, long(-1), "$: the enum has no such symbol"},
		{mapOf(`"null"`), long(2) + sized("a") + sized("a") + long(0), "$.a: member appears more than once"},
		{record("R", "d "+decimal(4, 2)), sized(strings.Repeat("x", 3000)), "$.d: a decimal must have 1 to 2048 bytes"},
		{logical("int", "time-millis"), long(-1), "$: out of range for a time of day"},
		{record("L", "next "+nullable(`"L"`)), strings.Repeat(long(1), 600), "nested more than 500 levels deep"},
	} {
		got, err := compile(t, test.schema).AppendJSON(nil, []byte(test.body))
		if err != nil {
			got = append(got, err.Error()...)
		}
		if !strings.Contains(string(got), test.want) {
			t.Errorf("%s: %.100s, want %s", test.schema, got, test.want)
		}
	}
}

// FuzzAppendJSON checks that whatever is decoded comes out as JSON.
func FuzzAppendJSON(f *testing.F) {
	var encoders []*avro.Encoder
	for _, g := range allGroups() {
		encoder := compile(f, g.schema)
		encoded, _ := encode(f, encoder, g.examples[0].payload)
		f.Add(uint8(len(encoders)), []byte(encoded))
		encoders = append(encoders, encoder)
	}
	f.Fuzz(func(t *testing.T, index uint8, body []byte) {
		if plain, err := encoders[int(index)%len(encoders)].AppendJSON(nil, body); json.Valid(plain) != (err == nil) {
			t.Fatalf("%x became %s, %v", body, plain, err)
		}
	})
}

func BenchmarkDecodeOrder(b *testing.B) {
	encoder := compile(b, readFile(b, "order.avsc"))
	encoded, _ := encode(b, encoder, readFile(b, "order.json"))
	body, out := []byte(encoded), []byte(nil)
	for b.Loop() {
		var err error
		if out, err = encoder.AppendJSON(out[:0], body); err != nil {
			b.Fatal(err)
		}
	}
}
