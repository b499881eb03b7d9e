package protobuf

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/outboxrouter/outbox-router/schema"
)

func readFile(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func compile(t testing.TB, text string, references ...schema.Reference) *Codec {
	t.Helper()
	codec, err := Compile(text, references)
	if err != nil {
		t.Fatal(err)
	}
	return codec
}

// outcome holds a method to its contract about dst and the type of its error.
func outcome(t testing.TB, method func(dst, in []byte) ([]byte, error), in string) (string, error) {
	t.Helper()
	out, err := method([]byte("kept:"), []byte(in))
	result, kept := strings.CutPrefix(string(out), "kept:")
	if _, ok := errors.AsType[*schema.PayloadError](err); !kept || err != nil && (!ok || result != "") {
		t.Fatalf("%q gave %q, %#v", in, out, err)
	}
	return result, err
}

func accepted() []string {
	long := strings.Repeat("é", 9000)
	return []string{
		`{}`,
		`{"i32":-2147483648,"i64":-9223372036854775808,"u32":4294967295,"u64":18446744073709551615}`,
		`{"s32":-2147483648,"s64":9223372036854775807,"f32":4294967295,"f64":"18446744073709551615","sf32":-1,"sf64":-2}`,
		`{"i32":1e3,"i64":9007199254740993,"u32":"7","u64":1.0}`,
		`{"i32":0,"d":0,"b":false,"long_name":"","raw":"","colour":"NONE","maybe":0,"cash":0,"packed":[],"counts":{}}`,
		`{"f":0.1,"d":-0.0}`, `{"f":"Infinity","d":"-Infinity"}`, `{"f":"NaN","d":"1.5"}`,
		`{"b":true,"longName":"a\u0000\"😀","raw":"+/8=","colour":"ODD"}`, `{"raw":"-_8","colour":-3}`,
		`{"i32":null,"child":null,"names":null,"counts":null,"card":null,"cash":1,"at":null,"wrapped":null}`,
		`{"children":[{"child":{"long_name":"` + long + `"},"i32":1},{}],"packed":[0,-1,300],"loose":[0,-1],"names":["","x"]}`,
		`{"counts":{"b":0,"":1,"a":2},"by_id":{"-5":{"long_name":"` + long + `"},"0":{}},"flags":{"true":"RED","false":0}}`,
		`{"at":"0001-01-01T00:00:00.123456789-00:30"}`, `{"at":"1970-01-01T00:00:00Z"}`,
		`{"at":"2026-01-02T04:04:05.678+01:00","took":"-1.5s","mask":"a.b,longName","wrapped":"0","empty":{}}`,
		`{"extra":{"a":[1,0.1,1e300,null,true,"s",{},[]],"b":{"c":0}},"value":null}`,
		`{"any":{}}`, `{"any":{"i32":1,"child":{"names":["@type"]},"@type":"type.googleapis.com/t.All"},"b":true}`,
		`{"any":{"value":"1s","@type":"type.googleapis.com/google.protobuf.Duration"},"b":true}`,
		`{"money":{"currency_code":"EUR","units":12,"nanos":500000000},"decimal":{"value":"BNI=","scale":2}}`,
	}
}

// agrees checks an accepted payload against protojson, and that it survives the way back.
func agrees(t *testing.T, codec *Codec, payload, encoded string) {
	t.Helper()
	resolver := new(protoregistry.Types)
	for _, m := range codec.message.types {
		if err := resolver.RegisterMessage(dynamicpb.NewMessageType(m.MessageDescriptor)); err != nil {
			t.Fatal(err)
		}
	}
	// Both go through JSON once more, because the bytes inside an Any have no fixed order.
	normal := func(read func(proto.Message) error) string {
		value := dynamicpb.NewMessage(codec.message.MessageDescriptor)
		err := read(value)
		text, printErr := protojson.MarshalOptions{Resolver: resolver}.Marshal(value)
		if err = errors.Join(err, printErr); err != nil || len(value.GetUnknown()) > 0 {
			t.Fatalf("%.200s: %v", payload, err)
		}
		return string(text)
	}
	want := normal(func(m proto.Message) error {
		return protojson.UnmarshalOptions{Resolver: resolver}.Unmarshal([]byte(payload), m)
	})
	if got := normal(func(m proto.Message) error { return proto.Unmarshal([]byte(encoded[1:]), m) }); got != want {
		t.Errorf("got %.300s\nwant %.300s", got, want)
	}
	roundTrip(t, codec, encoded)
}

func roundTrip(t *testing.T, codec *Codec, encoded string) {
	t.Helper()
	plain, err := outcome(t, codec.AppendJSON, encoded)
	again, againErr := outcome(t, codec.Append, plain)
	if again != encoded {
		t.Errorf("%.100x came back as %.300s: %v, %v", encoded, plain, err, againErr)
	}
}

func TestAgreesWithProtojson(t *testing.T) {
	for text, payloads := range map[string][]string{
		readFile(t, "all.proto"):   accepted(),
		readFile(t, "order.proto"): {readFile(t, "order.json")},
		`syntax = "proto2"; message M { required int32 a = 1 [default = 5]; repeated int32 b = 2; optional group G = 3 { optional bool c = 1; } }`: {
			`{"a":0,"b":[1,2],"g":{"c":false}}`,
		},
		`edition = "2023"; message M { int32 a = 1; M m = 2 [features.message_encoding = DELIMITED]; }`: {`{"m":{"a":0},"a":0}`},
	} {
		codec := compile(t, text)
		for _, payload := range payloads {
			encoded, err := outcome(t, codec.Append, payload)
			if err != nil {
				t.Fatalf("%.200s: %v", payload, err)
			}
			agrees(t, codec, payload, encoded)
		}
	}
}

func TestBytesDoNotDependOnTheOrderOfMembers(t *testing.T) {
	codec := compile(t, readFile(t, "all.proto"))
	for _, payload := range []string{`{"i32":1,"b":true,"counts":{"a":1,"b":0}}`, `{"counts":{"b":0,"a":1},"u32":0,"b":true,"i32":1}`} {
		if got, err := outcome(t, codec.Append, payload); fmt.Sprintf("%x", got) != "0008016801ba01050a01611001ba01050a01621000" {
			t.Errorf("%s: %x, %v", payload, got, err)
		}
	}
}

func TestRefusalsNameThePathAndNeverTheValue(t *testing.T) {
	codec := compile(t, readFile(t, "all.proto"))
	const anyOfAll = `{"any":{"@type":"x/t.All",`
	for payload, want := range map[string]string{
		`[]`:                                       "$: expected an object, found an array",
		`null`:                                     "$: expected an object, found null",
		`{"i32":7777.5}`:                           "$.i32: not a whole number",
		`{"i32":2147483648}`:                       "$.i32: out of range for int32",
		`{"u64":18446744073709551616}`:             "$.u64: out of range for uint64",
		`{"u32":-7777}`:                            "$.u32: out of range for uint32",
		`{"i64":""}`:                               "$.i64: expected a whole number, found a string",
		`{"i64":"7777e9999"}`:                      "$.i64: number has an exponent beyond",
		`{"f":7777e40}`:                            "$.f: too large for a float",
		`{"d":7777e-400}`:                          "$.d: too close to zero for a double",
		`{"d":"0x7777"}`:                           "$.d: expected a number",
		`{"b":"true"}`:                             "$.b: expected a boolean",
		`{"long_name":7777}`:                       "$.long_name: expected a string",
		`{"raw":"7777!"}`:                          "$.raw: not base64",
		`{"colour":7777}`:                          "$.colour: not a value of t.Colour: NONE, RED, ODD",
		`{"colour":"X7777"}`:                       "$.colour: not a value of t.Colour",
		`{"child":{"k7777":1}}`:                    "$.child.*: not a field of t.All",
		`{"long_name":"","longName":"a"}`:          "$.long_name: member appears more than once",
		`{"card":"","cash":0}`:                     "$.cash: another field of the oneof payment is set",
		`{"children":[{},null]}`:                   "$.children[1]: expected an object, found null",
		`{"packed":[1,null]}`:                      "$.packed[1]: expected a whole number, found null",
		`{"counts":{"7777":null}}`:                 "$.counts.*: expected a whole number, found null",
		`{"by_id":{"1":{},"01":{}}}`:               "$.by_id.*: member appears more than once",
		`{"flags":{"7777":1}}`:                     "$.flags.*: expected a boolean",
		`{"at":"0000-12-31T23:59:59Z"}`:            "$.at: not a timestamp",
		`{"at":"2026-01-02T03:04:05.1234567891Z"}`: "$.at: not a timestamp",
		`{"at":"2026-01-02T03:04:05,1234567891Z"}`: "$.at: not a timestamp",
		`{"at":"7777-01-02T03:04:05"}`:             "$.at: not a timestamp",
		`{"took":7777}`:                            "$.took: expected a duration",
		`{"value":[9007199254740993]}`:             "$.value[0]: more digits than a google.protobuf.Value holds",
		`{"any":{"@type":"x/t.X7777"}}`:            `$.any["@type"]: names no message`,
		`{"any":{"i32":7777}}`:                     `$.any["@type"]: required field is missing`,
		anyOfAll + `"colour":7777}}`:               "$.any.colour: not a value",
		anyOfAll + `"@type":"x/t.All"}}`:           "$.any.*: not a field",
		`{"long_name":"7777\ud800"}`:               "$.long_name: not valid JSON",
		`{"packed":[1`:                             "$.packed[1]: not valid JSON: it ends too early",
		`{} 7777`:                                  "$: not valid JSON: more text",

		strings.Repeat(`{"child":`, 501): "nested more than 500 levels deep",
		`{"any":` + strings.Repeat(`{"@type":"x/t.All","any":`, 8) + `{}` + strings.Repeat(`}`, 9): "more than 8 levels of Any",
	} {
		_, err := outcome(t, codec.Append, payload)
		if refusal, ok := errors.AsType[*schema.PayloadError](err); !ok || !strings.Contains(refusal.Masked(), want) || strings.Contains(refusal.Masked(), "7777") {
			t.Errorf("%.80s: %.200v, want %s", payload, err, want)
		}
	}
}

func TestMessageIndexesCountWhatTheTextDeclares(t *testing.T) {
	codec := compile(t, `syntax = "proto3"; package p.q;
		enum E { Z = 0; }
		message First { message Twin {} message Second {} }
		message Second {
			map<string, string> labels = 1;
			enum F { Y = 0; }
			message Inner { message Deep {} }
			message Twin {}
		}
		message FromJava {
			repeated LabelsEntry labels = 1;
			message LabelsEntry { option map_entry = true; string key = 1; string value = 2; }
			message After {}
		}`)
	for name, want := range map[string]string{
		"First": "00", "p.q.Second": "0202", "Second": "0202", "Inner": "040200", "Second.Inner.Deep": "06020000",
		"Second.Twin": "040202", "After": "040402", "Twin": "", "E": "", "": "",
	} {
		var got []byte
		if chosen, ok := codec.Message(name); ok {
			got, _ = chosen.Append(nil, []byte(`{}`))
		}
		if hex.EncodeToString(got) != want {
			t.Errorf("%q: %x, want %s", name, got, want)
		}
	}
	fromJava, _ := codec.Message("FromJava")
	encoded, _ := outcome(t, fromJava.Append, `{"labels":{"a":"b"}}`)
	if plain, err := outcome(t, codec.AppendJSON, encoded); plain != `{"labels":{"a":"b"}}` {
		t.Error(plain, err)
	}
	if _, err := outcome(t, fromJava.AppendJSON, "\x00"); fmt.Sprint(err) != "$: expected a p.q.FromJava, found a p.q.First" {
		t.Error(err)
	}
}

func TestDecoding(t *testing.T) {
	codec := compile(t, `syntax = "proto2"; message M { required int64 order_id = 1; optional M m = 2; repeated E e = 3; optional string s = 4; enum E { A = 0; } }`)
	for body, want := range map[string]string{
		"00088180808080808010":   `{"order_id":9007199254740993,"e":[]}`,
		"020008011800":           `{"order_id":1,"e":["A"]}`,
		"":                       "$: the message indexes name no message of the schema",
		"0202":                   "$: the message indexes name no message of the schema",
		"feffffffffffffff7f":     "$: the message indexes name no message of the schema",
		"0008":                   "$: not a well-formed M",
		"00080100":               "$: not a well-formed M",
		"00080112ffffffffffff7f": "$: not a well-formed M",
		"0008011200":             "$.m.order_id: required field is missing",
		"0008012801":             "$: holds a field that M does not declare, or not with that type",
		"0008011807":             "$.e[0]: not a value of M.E",
		"0008012201ff":           "$.s: a string is not valid UTF-8",
	} {
		raw, _ := hex.DecodeString(body)
		got, err := outcome(t, codec.AppendJSON, string(raw))
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: %s, want %s", body, got, want)
		}
	}
}

func TestImportsReachOnlyReferencesAndBuiltInFiles(t *testing.T) {
	const header = `syntax = "proto3"; `
	codec := compile(t, header+`import "a.proto"; import "x/money.proto"; message M { A a = 1; Money m = 2; }`,
		schema.Reference{Name: "x/money.proto", Text: header + `import "google/type/color.proto"; message Money { int32 cents = 1; }`},
		schema.Reference{Name: "a.proto", Text: header + `import "x/money.proto"; message A { Money m = 1; }`})
	if got, err := codec.Append(nil, []byte(`{"a":{"m":{"cents":1}},"m":{"cents":2}}`)); !bytes.Equal(got, []byte{0, 10, 4, 10, 2, 8, 1, 18, 2, 8, 2}) {
		t.Errorf("%x, %v", got, err)
	}
	for text, want := range map[string]string{
		`import "testdata/order.proto"; message M {}`: "no reference is named testdata/order.proto",
		`enum E { A = 0; }`:                           "declares no message",
		`message M { int32 a = 1; int32 b = 1; }`:     "<schema>:1:",
		`message M { repeated AEntry a = 1; message AEntry { option map_entry = true; } }`: "invalid Protobuf schema",
	} {
		if _, err := Compile(header+text, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

// FuzzCodec checks that no input breaks the contract in either direction, and that what is written reads back.
func FuzzCodec(f *testing.F) {
	codec := compile(f, readFile(f, "all.proto"))
	for _, payload := range accepted() {
		if encoded, _ := outcome(f, codec.Append, payload); len(payload) < 1000 {
			f.Add(payload)
			f.Add(encoded)
		}
	}
	f.Fuzz(func(t *testing.T, input string) {
		_, _ = outcome(t, codec.AppendJSON, input)
		if encoded, err := outcome(t, codec.Append, input); err == nil {
			roundTrip(t, codec, encoded)
		}
	})
}

func BenchmarkAppend(b *testing.B) {
	codec, payload := compile(b, readFile(b, "order.proto")), []byte(readFile(b, "order.json"))
	var out []byte
	for b.Loop() {
		var err error
		if out, err = codec.Append(out[:0], payload); err != nil {
			b.Fatal(err)
		}
	}
}
