package avro_test

import (
	"math"
	"strings"
	"testing"
)

// An example's want is the Avro encoding or, if it starts with $, the error.
type example struct{ payload, want string }

type group struct {
	name, schema string
	examples     []example
}

func TestExamples(t *testing.T) {
	for _, g := range allGroups() {
		t.Run(g.name, func(t *testing.T) {
			encoder := compile(t, g.schema)
			for _, e := range g.examples {
				got, refusal := encode(t, encoder, e.payload)
				if refusal != nil {
					got = refusal.Error()
				}
				if got != e.want {
					t.Errorf("%.200s\n got %q\nwant %q", e.payload, got, e.want)
				}
			}
		})
	}
}

func allGroups() (all []group) {
	for _, groups := range [][]group{numberGroups(), textGroups(), timeGroups(), containerGroups(), defaultGroups(), unionGroups()} {
		all = append(all, groups...)
	}
	return all
}

func numberGroups() []group {
	return []group{
		{"int", `"int"`, []example{
			{`1.0`, long(1)}, {`1e3`, long(1000)}, {`1200E-2`, long(12)}, {`-0`, long(0)}, {`0.0e-900`, long(0)},
			{`-2147483648`, long(math.MinInt32)},
			{`2147483648`, "$: out of range for a 32-bit int"},
			{`1.5`, "$: not a whole number"},
			{`1e-1000`, "$: not a whole number"},
			{`"1"`, "$: expected a whole number, found a string"},
			{`012`, "$: not valid JSON: more text follows the value"},
		}},
		{"long", `"long"`, []example{
			{`9007199254740993`, long(9007199254740993)},
			{`9223372036854775807`, long(math.MaxInt64)}, {`-9223372036854775808`, long(math.MinInt64)},
			{`9223372036854775808`, "$: out of range for a 64-bit long"},
			{`-9223372036854775809`, "$: out of range for a 64-bit long"},
			{`18446744073709551617`, "$: out of range for a 64-bit long"},
			{`1e1024`, "$: out of range for a 64-bit long"},
			{`1e999999999`, "$: number has an exponent beyond ±1024"},
			{`1e-18446744073709551616`, "$: number has an exponent beyond ±1024"},
			{"1." + strings.Repeat("0", 1022), long(1)},
			{"1." + strings.Repeat("0", 1023), "$: number is longer than 1024 characters"},
		}},
		{"float", `"float"`, []example{
			{`0.1`, littleEndian(float32(0.1))}, {`1e-45`, littleEndian(float32(1e-45))},
			{`1.00000017881393432617187499`, littleEndian(float32(1.0000001))}, // wrong if rounded through a double
			{`1e39`, "$: too large for a float"}, {`1e-46`, "$: too close to zero for a float"},
			{`"NaN"`, "$: expected a number, found a string"},
		}},
		{"double", `"double"`, []example{
			{`0.33333333333333333333`, littleEndian(1.0 / 3)}, {`-0.0`, littleEndian(math.Copysign(0, -1))},
			{`1e309`, "$: too large for a double"}, {`-1e-400`, "$: too close to zero for a double"},
		}},
		{"decimal", record("R", "f "+decimal(9, 2)), []example{
			{`{"f":12.34}`, sized("\x04\xd2")}, {`{"f":"12.34"}`, sized("\x04\xd2")}, {`{"f":12.3400}`, sized("\x04\xd2")},
			{`{"f":"+1234e-2"}`, sized("\x04\xd2")}, {`{"f":"5"}`, sized("\x01\xf4")}, {`{"f":"-0.000"}`, sized("\x00")},
			{`{"f":1.27}`, sized("\x7f")}, {`{"f":1.28}`, sized("\x00\x80")}, {`{"f":-1.28}`, sized("\x80")}, {`{"f":-1.29}`, sized("\xff\x7f")},
			{`{"f":9999999.99}`, sized("\x3b\x9a\xc9\xff")},
			{`{"f":12.345}`, "$.f: more than 2 decimal places"}, {`{"f":"12.345"}`, "$.f: more than 2 decimal places"},
			{`{"f":123456789.12}`, "$.f: more than 7 digits before the decimal point"},
			{`{"f":1e7}`, "$.f: more than 7 digits before the decimal point"},
			{`{"f":"abc"}`, "$.f: not a decimal number"}, {`{"f":""}`, "$.f: not a decimal number"},
			{`{"f":"."}`, "$.f: not a decimal number"}, {`{"f":"1e"}`, "$.f: not a decimal number"},
			{`{"f":"1,5"}`, "$.f: not a decimal number"}, {`{"f":" 1"}`, "$.f: not a decimal number"},
			{`{"f":"1e999999999"}`, "$.f: number has an exponent beyond ±1024"},
		}},
		{"decimal of precision 18", record("R", "f "+decimal(18, 2)), []example{{`{"f":"12.34"}`, sized("\x04\xd2")}}},
		{"decimal beyond 64 bits", record("R", "f "+decimal(40, 0)), []example{
			{`{"f":9223372036854775808}`, sized("\x00\x80" + strings.Repeat("\x00", 7))},
			{`{"f":-2361183241434822606848}`, sized("\x80" + strings.Repeat("\x00", 8))},
			{`{"f":-2361183241434822606849}`, sized("\xff\x7f" + strings.Repeat("\xff", 8))},
		}},
		{"decimal on fixed", `{"type":"fixed","name":"F","size":4,"logicalType":"decimal","precision":9,"scale":1}`, []example{
			{`0.1`, "\x00\x00\x00\x01"}, {`-0.1`, "\xff\xff\xff\xff"}, {`-0.0`, "\x00\x00\x00\x00"},
			{`0.11`, "$: more than 1 decimal place"},
		}},
		{"big-decimal", record("R", "f "+logical("bytes", "big-decimal")), []example{
			{`{"f":12.340}`, sized(sized("\x30\x34") + long(3))}, {`{"f":"-1e3"}`, sized(sized("\xff") + long(-3))},
		}},
	}
}

func textGroups() []group {
	const id = "123e4567-e89b-12d3-A456-426614174000"
	const notUUID = "$: not a UUID of the form 8-4-4-4-12 hexadecimal digits"
	return []group{
		{"string", `"string"`, []example{
			{`"東京 \"\n\ud83d\ude00\u0000"`, sized("東京 \"\n😀\x00")}, {"\r\n \"\"\t\r\n", sized("")},
			{`12`, "$: expected a string, found a number"},
			{`"a\ud800b"`, "$: not valid JSON: a malformed escape or half a surrogate pair at byte 2"},
			{`"\ud800\u0041"`, "$: not valid JSON: a malformed escape or half a surrogate pair at byte 1"},
			{"\"a\xffb\"", "$: not valid JSON: invalid UTF-8 at byte 2"},
			{"\"a\nb\"", "$: not valid JSON: a syntax error at byte 2"},
			{"\ufeff\"a\"", "$: not valid JSON: a byte order mark at byte 0"},
			{`"a`, "$: not valid JSON: it ends too early"}, {` `, "$: not valid JSON: it is empty"}, {``, "$: not valid JSON: it is empty"},
		}},
		{"bytes", record("R", `f "bytes"`), []example{
			{`{"f":"AQI="}`, sized("\x01\x02")}, {`{"f":"AQID\nBA=="}`, sized("\x01\x02\x03\x04")}, {`{"f":""}`, sized("")},
			{`{"f":"\u00ff"}`, "$.f: not standard base64 with padding"}, {`{"f":"ÿ"}`, "$.f: not standard base64 with padding"},
			{`{"f":"\u20ac"}`, "$.f: not standard base64 with padding"}, {`{"f":"AQI"}`, "$.f: not standard base64 with padding"},
		}},
		{"top-level bytes have no length", `"bytes"`, []example{{`"AQI="`, "\x01\x02"}, {`"` + strings.Repeat("AAAA", 99) + `"`, strings.Repeat("\x00", 297)}}},
		{"fixed", `{"type":"fixed","name":"F","size":2}`, []example{{`"AQI="`, "\x01\x02"}, {`"AQID"`, "$: must decode to exactly 2 bytes"}}},
		{"enum", `{"type":"enum","name":"E","symbols":["A","B"],"default":"A"}`, []example{
			{`"B"`, long(1)}, {`"\u0042"`, long(1)}, {`"C"`, "$: not a symbol of E: A, B"}, {`1`, "$: expected a symbol of E, found a number"},
		}},
		{"uuid", logical("string", "uuid"), []example{
			{`"` + id + `"`, sized(id)}, {`"nope"`, notUUID}, {`"` + strings.Replace(id, "e", "g", 1) + `"`, notUUID},
		}},
		{"uuid on fixed", `{"type":"fixed","name":"F","size":16,"logicalType":"uuid"}`, []example{
			{`"` + id + `"`, "\x12\x3e\x45\x67\xe8\x9b\x12\xd3\xa4\x56\x42\x66\x14\x17\x40\x00"}, {`"nope"`, notUUID},
		}},
		{"unknown logical type", logical("string", "colour"), []example{{`"red"`, sized("red")}}},
		{"logical type on the wrong base", logical("string", "date"), []example{{`"soon"`, sized("soon")}}},
	}
}

func timeGroups() []group {
	const instant = 1767323045678
	const malformed = "$: not a valid timestamp of the form YYYY-MM-DDThh:mm:ssZ"
	const notDuration = "$: not an ISO 8601 duration of the form PnYnMnDTnHnMnS"
	return []group{
		{"timestamp-millis", logical("long", "timestamp-millis"), []example{
			{`"2026-01-02T03:04:05.678Z"`, long(instant)}, {`"2026-01-02T03:04:05.678901+00:00"`, long(instant)},
			{`1767323045678`, long(instant)}, {`"2026-01-02 04:04:05.678+01"`, long(instant)},
			{`"2026-01-01t21:34:05.678999999999-0530"`, long(instant)}, {`"2026-01-02T03:04z"`, long(instant - 5678)},
			{`"1969-12-31T23:59:59.9999Z"`, long(-1)}, {`"1970-01-01 00:00:00+00:19:32"`, long(-1172000)},
			{`"0001-01-01T00:00:00Z"`, long(-62135596800000)},
			{`"2026-01-02T03:04:05"`, "$: timestamp has no UTC offset; add Z or one such as +01:00"},
			{`"2026-02-29T03:04:05Z"`, malformed}, {`"2026-01-02T24:00:00Z"`, malformed}, {`"2016-12-31T23:59:60Z"`, malformed},
			{`"2026-01-02T03:04:05.Z"`, malformed}, {`"2026-01-02"`, malformed}, {`"0044-03-15 12:00:00+00 BC"`, malformed},
			{`"infinity"`, malformed}, {`"1767323045678"`, malformed}, {`1767323045.678`, "$: not a whole number"},
		}},
		{"timestamp-micros", logical("long", "timestamp-micros"), []example{{`"2026-01-02T03:04:05.678901+00:00"`, long(instant*1000 + 901)}}},
		{"timestamp-nanos", logical("long", "timestamp-nanos"), []example{
			{`"2262-04-11T23:47:16.854775807Z"`, long(math.MaxInt64)}, {`"1677-09-21T00:12:43.145224192Z"`, long(math.MinInt64)},
			{`"2262-04-11T23:47:16.854775808Z"`, "$: out of range for the timestamp's unit"},
			{`"1677-09-21T00:12:43.145224191Z"`, "$: out of range for the timestamp's unit"},
			{`"9999-12-31T23:59:59Z"`, "$: out of range for the timestamp's unit"},
		}},
		{"local-timestamp-millis", logical("long", "local-timestamp-millis"), []example{
			{`"2026-01-02 03:04:05.678"`, long(instant)}, {`"2026-01-02T03:04:05Z"`, "$: a local timestamp must have no UTC offset"},
		}},
		{"local-timestamp-micros", logical("long", "local-timestamp-micros"), []example{{`"1969-12-31T23:59:59.5"`, long(-500_000)}}},
		{"local-timestamp-nanos", logical("long", "local-timestamp-nanos"), []example{{`"1970-01-01T00:00:01.000000002"`, long(1_000_000_002)}}},
		{"date", logical("int", "date"), []example{
			{`"2026-01-02"`, long(20455)}, {`20455`, long(20455)}, {`"1969-12-31"`, long(-1)}, {`"2024-02-29"`, long(19782)},
			{`"1900-02-29"`, "$: not a valid date of the form YYYY-MM-DD"},
			{`"2026-01-02T03:04:05Z"`, "$: not a valid date of the form YYYY-MM-DD"},
			{`1767323045678`, "$: out of range for a date in days"},
		}},
		{"time-millis", logical("int", "time-millis"), []example{
			{`"00:01:02.0039"`, long(62003)}, {`"23:59"`, long(86340000)}, {`86399999`, long(86399999)},
			{`86400000`, "$: out of range for a time of day"}, {`-1`, "$: out of range for a time of day"},
			{`"10:00:00+01"`, "$: not a valid time of the form hh:mm:ss, without an offset"},
		}},
		{"time-micros", logical("long", "time-micros"), []example{{`"23:59:59.999999"`, long(86399999999)}}},
		{"duration", `{"type":"fixed","name":"D","size":12,"logicalType":"duration"}`, []example{
			{`"P1Y2M1W3DT4H5M6.789S"`, littleEndian([]uint32{14, 10, 14706789})}, {`"PT1M"`, littleEndian([]uint32{0, 0, 60000})},
			{`"P"`, notDuration}, {`"P1DT"`, notDuration}, {`"-P1D"`, notDuration}, {`"P1D1Y"`, notDuration}, {`"P1.5D"`, notDuration},
			{`"PT1194H"`, "$: a duration's months, days and milliseconds must each fit 32 bits"},
			{`"P18446744073709551617D"`, "$: a duration's months, days and milliseconds must each fit 32 bits"},
		}},
	}
}

func containerGroups() []group {
	list := record("R", "f "+nullable(`"R"`))
	nested := func(depth int) string { return strings.Repeat(`{"f":`, depth) + "null" + strings.Repeat("}", depth) }
	return []group{
		{"record", record("R", `f "string"`), []example{
			{`{"\u0066":"x"}`, sized("x")},
			{`{}`, "$.f: required field is missing"}, {`{"f":"x","z":1}`, "$.z: not a field of R"}, {`{"F":"x"}`, "$.F: not a field of R"},
			{`{"f":"a","f":"b"}`, "$.f: member appears more than once"}, {`{"f":"a","\u0066":"b"}`, "$.f: member appears more than once"},
			{`{"f":"a"} x`, "$: not valid JSON: more text follows the value"}, {`{"f":"a"}{}`, "$: not valid JSON: more text follows the value"},
			{`{"f":"a",}`, "$: not valid JSON: a syntax error at byte 8"}, {`{"f":`, "$.f: not valid JSON: it ends too early"},
			{`[]`, "$: expected an object, found an array"}, {`null`, "$: expected an object, found null"},
		}},
		{"record without fields", record("R"), []example{{`{}`, ""}, {`{"":1}`, `$[""]: not a field of R`}}},
		{"path", record("R", "f "+arrayOf(record("I", `qty "boolean"`))), []example{
			{`{"f":[{"qty":true},{"qty":"x"}]}`, "$.f[1].qty: expected a boolean, found a string"},
		}},
		{"recursion", list, []example{
			{`{"f":{"f":null}}`, long(1, 0)},
			{nested(500), strings.Repeat(long(1), 499) + long(0)},
			{nested(501), "$" + strings.Repeat(".f", 500) + ": nested more than 500 levels deep"},
		}},
		{"empty arrays", record("R", "rows "+arrayOf(record("Row", "x "+arrayOf(record("Y", `y "int"`))))), []example{
			{`{"rows":[]}`, long(0)}, {`{"rows":[{"x":[]},{"x":[{"y":1}]}]}`, long(2, 0, 1, 1, 0, 0)},
		}},
		{"whole and fractional numbers", arrayOf(`"double"`), []example{{`[10,10.5]`, long(2) + littleEndian(10.0, 10.5) + long(0)}}},
		{"nulls in an array", arrayOf(nullable(`"int"`)), []example{{`[null,7]`, long(2, 0, 1, 7, 0)}, {`[10,10.5]`, "$[1]: not a whole number"}}},
		{"long array", arrayOf(`"int"`), []example{{"[" + strings.Repeat("1,", 9999) + "1]", long(10000) + strings.Repeat(long(1), 10000) + long(0)}}},
		{"map", mapOf(`"int"`), []example{
			{`{}`, long(0)}, {`{"b":1,"":2}`, long(2) + sized("b") + long(1) + sized("") + long(2, 0)},
			{`{"a":1,"b":2,"\u0061":3}`, "$.a: member appears more than once"}, {`{"a b":true}`, `$["a b"]: expected a whole number, found a boolean`},
		}},
		{"namespaces", record("a.R", "x "+record("In", `v "int"`), "y "+record("b.In", "w "+nullable(`"In"`)), `z "In"`), []example{
			{`{"x":{"v":1},"y":{"w":{}},"z":{"v":2}}`, long(1, 1, 0, 2)},
		}},
	}
}

func defaultGroups() []group {
	withDefault := func(name, schema, value, want string) group {
		return group{"default of " + name, record("R", "f "+schema+`,"default":`+value), []example{{`{}`, want}}}
	}
	enum, fixed := `{"type":"enum","name":"E","symbols":["A","B"]}`, `{"type":"fixed","name":"F","size":2}`
	return []group{
		withDefault("string", `"string"`, `"d"`, sized("d")),
		withDefault("null", nullable(`"string"`), `null`, long(0)),
		withDefault("boolean", `"boolean"`, `true`, "\x01"),
		withDefault("int", `"int"`, `-7`, long(-7)),
		withDefault("long", `"long"`, `9007199254740993`, long(9007199254740993)),
		withDefault("float", `"float"`, `1`, littleEndian(float32(1))),
		withDefault("double", `"double"`, `0.1`, littleEndian(0.1)),
		withDefault("bytes", `"bytes"`, `"AQI=\u00ff"`, sized("AQI=\xff")),
		withDefault("fixed", fixed, `"ÿ\u0000"`, "\xff\x00"),
		withDefault("decimal", decimal(9, 2), `"\u0004\u00d2"`, sized("\x04\xd2")),
		withDefault("timestamp", logical("long", "timestamp-millis"), `5`, long(5)),
		withDefault("date", logical("int", "date"), `5`, long(5)),
		withDefault("uuid", logical("string", "uuid"), `""`, sized("")),
		withDefault("enum", enum, `"B"`, long(1)),
		withDefault("array", arrayOf(`"bytes"`), `["ÿ"]`, long(1)+sized("\xff")+long(0)),
		withDefault("map", mapOf(nullable(`"int"`)), `{"b":1,"a":null}`, long(2)+sized("a")+long(0)+sized("b")+long(1, 1, 0)),
		withDefault("record", record("In", `a "int"`, `b "bytes","default":"ÿ"`), `{"a":1}`, long(1)+sized("\xff")),
		withDefault("a later branch", unionOf(`"null"`, enum, `"string"`), `"C"`, long(2)+sized("C")),
		withDefault("the enclosing record", arrayOf(`"R"`), `[{"f":[]}]`, long(1, 0, 0)),
		{"nullable without a default", record("R", `f ["string","null"]`), []example{{`{}`, long(1)}}},
		{"null is not absent", record("R", `f ["string","null"],"default":"d"`, `g "int","default":1`), []example{
			{`{}`, long(0) + sized("d") + long(1)}, {`{"f":null}`, long(1, 1)}, {`{"g":null}`, "$.g: expected a whole number, found null"},
		}},
	}
}

func unionGroups() []group {
	recordA, recordB := record("A", `a "string"`), record("B", `b "string"`)
	return []group{
		{"nullable string", nullable(`"string"`), []example{
			{`"x"`, long(1) + sized("x")}, {`"null"`, long(1) + sized("null")}, {`{"string":"hi"}`, long(1) + sized("hi")}, {`null`, long(0)},
			{`5`, "$: expected null or a string, found a number"}, {`{"null":null}`, "$: expected null or a string, found an object"},
			{`{"string":5}`, "$.string: expected a string, found a number"},
			{`{"string":"a","int":1}`, "$: a tagged union value must have exactly one member"},
		}},
		{"nullable long", nullable(`"long"`), []example{{`5`, long(1, 5)}, {`9007199254740993`, long(1, 9007199254740993)}}},
		{"nullable int", nullable(`"int"`), []example{{`1.5`, "$: not a whole number"}}},
		{"nullable decimal", nullable(decimal(9, 2)), []example{{`12.34`, long(1) + sized("\x04\xd2")}, {`12.345`, "$: more than 2 decimal places"}}},
		{"nullable timestamp", nullable(logical("long", "timestamp-millis")), []example{
			{`"2026-01-02T03:04:05.678Z"`, long(1, 1767323045678)}, {`1767323045678`, long(1, 1767323045678)}, {`{"long":1}`, long(1, 1)},
		}},
		{"nullable record", nullable(record("n.A", `a "string"`)), []example{
			{`{"a":"x"}`, long(1) + sized("x")}, {`{"n.A":{"a":"x"}}`, long(1) + sized("x")},
			{`{"a":1}`, "$.a: expected a string, found a number"}, {`{"n.A":{}}`, `$["n.A"].a: required field is missing`},
		}},
		{"nullable map", nullable(mapOf(nullable(`"string"`))), []example{
			{`{"null":null}`, long(1, 1) + sized("null") + long(0, 0)},
			{`{"map":{"string":"x"}}`, long(1, 1) + sized("map") + long(1) + sized("x") + long(0)}, // plain comes first
			{`{"map":{"k":"x"}}`, long(1, 1) + sized("k") + long(1) + sized("x") + long(0)},
		}},
		{"two records", unionOf(recordA, recordB), []example{
			{`{"b":"x"}`, long(1) + sized("x")}, {`{"B":{"b":"x"}}`, long(1) + sized("x")},
			{`{"b":1}`, "$.b: expected a string, found a number"}, {`{"a":"x","b":"x"}`, "$.b: not a field of A"},
			{`{"c":1}`, "$: fits no branch of the union: A, B"}, {`{"b":"x",}`, "$: not valid JSON: a syntax error at byte 8"},
		}},
		{"first record all optional", unionOf(record("A", `a ["null","string"],"default":null`), recordB), []example{
			{`{"b":"x"}`, long(1) + sized("x")}, {`{}`, long(0, 0)},
		}},
		{"numbers", `["int","float","double","long"]`, []example{
			{`1.0`, long(0, 1)}, {`0.1`, long(1) + littleEndian(float32(0.1))}, {`4294967296`, long(1) + littleEndian(float32(1<<32))},
			{`4294967297`, long(2) + littleEndian(4294967297.0)}, {`0.123456789`, long(2) + littleEndian(0.123456789)},
			{`9007199254740993`, long(3, 9007199254740993)}, {`1152921504606847000`, long(3, 1152921504606847000)},
			{`0.33333333333333333333`, long(2) + littleEndian(1.0/3)}, {`1e-50`, long(2) + littleEndian(1e-50)},
			{`1e400`, "$: fits no branch of the union: int, float, double, long"},
		}},
		{"double before decimal", unionOf(`"double"`, decimal(20, 2)), []example{
			{`90071992547409.93`, long(1) + sized("\x20\x00\x00\x00\x00\x00\x01")},
		}},
		{"rounding inside a branch", unionOf(record("A", `x ["null","float"]`), record("B", `x "long"`)), []example{
			{`{"x":16777216}`, long(0, 1) + littleEndian(float32(16777216))}, {`{"x":16777217}`, long(1, 16777217)},
			{`{"x":0.123456789}`, long(0, 1) + littleEndian(float32(0.123456789))},
		}},
		{"rounding, then a branch that fails, inside a trial", unionOf(record("Outer", "u "+unionOf(record("A", `x "float"`), recordB)), mapOf(`"int"`)), []example{
			{`{"u":{"x":0.123456789}}`, long(0, 0) + littleEndian(float32(0.123456789))},
		}},
		{"texts", unionOf(`{"type":"enum","name":"E","symbols":["A"]}`, logical("int", "date"), `"string"`), []example{
			{`"A"`, long(0, 0)}, {`"1970-01-03"`, long(1, 2)}, {`"B"`, long(2) + sized("B")}, {`{"string":"A"}`, long(2) + sized("A")},
		}},
	}
}
