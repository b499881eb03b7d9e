package debezium_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/outboxrouter/outbox-router/router"
	"github.com/outboxrouter/outbox-router/router/debezium"
)

// column decodes an insert with one column, and with that column's Connect schema if there is one.
// It does so twice, because the decoder remembers schemas.
func column(t *testing.T, layout debezium.Layout, name, schema, value string) router.Row {
	t.Helper()
	record := fmt.Sprintf(`{"op":"c","after":{%q:%s}}`, name, value)
	if schema != "" {
		record = fmt.Sprintf(`{"schema":{"fields":[{"field":"after","fields":[{%s,"field":%q}]}]},"payload":%s}`, schema, name, record)
	}
	decoder := debezium.NewDecoder(layout)
	var change debezium.Change
	must(t, decoder.Decode([]byte(record), &change))
	first := fmt.Sprint(change.Row)
	if must(t, decoder.Decode([]byte(record), &change)); fmt.Sprint(change.Row) != first {
		t.Errorf("%s is read differently the second time", record)
	}
	return change.Row
}

// expect demands a column's text, or after "!" a part of the row's flaw.
func expect(t *testing.T, about any, row router.Row, got []byte, want string) {
	t.Helper()
	if cause, flawed := strings.CutPrefix(want, "!"); flawed && (row.Flaw == nil || !strings.Contains(row.Flaw.Error(), cause)) ||
		!flawed && (row.Flaw != nil || string(got) != want) {
		t.Errorf("%v: got %q with flaw %v, want %q", about, got, row.Flaw, want)
	}
}

func TestEachTimeEncodingGivesTheSameInstant(t *testing.T) {
	const instant = "2027-01-02T10:00:00.123Z"
	for _, c := range []struct {
		name, value string
		unit        time.Duration
		want        string
	}{
		{value: `"` + instant + `"`, want: instant},
		{value: `"2027-01-02T17:00:00.123+07:00"`, want: instant},
		{value: `"2027-01-02 17:00:00.123+07"`, want: instant},
		{value: `"2027-01-02T10:00:00.123"`, want: instant},
		{value: `"2027-01-02 10:00:00.123Z"`, want: instant},
		{value: `"2027-01-02T15:30:00.123+0530"`, want: instant},
		{value: `"2027-01-02Z"`, want: "2027-01-02T00:00:00Z"},
		{value: `1798884000`, want: "2027-01-02T10:00:00Z"},
		{value: `1798884000123`, want: instant},
		{value: `1798884000123000`, want: instant},
		{value: `1798884000123000000`, want: instant},
		{value: `86400000`, want: "!source.time_unit"},
		{value: `86400000`, unit: time.Millisecond, want: "1970-01-02T00:00:00Z"},
		{value: `-1`, unit: time.Microsecond, want: "1969-12-31T23:59:59.999999Z"},
		{value: `1798884000123000`, unit: time.Second, want: "!outside the years"},
		{value: `9223372036825200000`, unit: time.Nanosecond, want: "!infinite"},
		{value: `-9223372036832400000`, want: "!infinite"},
		{name: "io.debezium.time.Timestamp", value: `86400000`, want: "1970-01-02T00:00:00Z"},
		{name: "org.apache.kafka.connect.data.Timestamp", value: `1000`, want: "1970-01-01T00:00:01Z"},
		{name: "io.debezium.time.MicroTimestamp", value: `1000`, unit: time.Second, want: "1970-01-01T00:00:00.001Z"},
		{name: "io.debezium.time.NanoTimestamp", value: `1000`, want: "1970-01-01T00:00:00.000001Z"},
		{name: "io.debezium.time.Date", value: `20820`, want: "2027-01-02T00:00:00Z"},
	} {
		layout, schema := debezium.EventOutbox(), ""
		if layout.TimeUnit = c.unit; c.name != "" {
			schema = fmt.Sprintf(`"type":"int64","name":%q`, c.name)
		}
		row := column(t, layout, "created_at", schema, c.value)
		expect(t, c, row, row.CreatedAt, c.want)
	}
}

func TestPayloadsComeOutAsTheyWereStored(t *testing.T) {
	const stored, ambiguous = "\x00\x00\x00\x00\x01\xfb\xff", "!source.payload_encoding"
	for _, c := range []struct {
		encoding            debezium.Encoding
		schema, value, want string
	}{
		{value: `"{\"n\": 9007199254740993, \"a\": [], \"b\": null}"`, want: `{"n": 9007199254740993, "a": [], "b": null}`},
		{value: `{"prices":[10,10.5]}`, want: `{"prices":[10,10.5]}`},
		{value: `"null"`, want: "null"},
		{value: `"<order id=\"1\"/>"`, want: `<order id="1"/>`},
		{value: `"AAAAAAH7/w=="`, want: ambiguous},
		{value: `"AAAAAAH7_w=="`, want: ambiguous},
		{value: `"0000000001fbff"`, want: ambiguous},
		{value: `"ping"`, schema: `"type":"string"`, want: ambiguous},
		{value: `"ping"`, encoding: debezium.Text, want: "ping"},
		{value: `"AAAAAAH7/w=="`, schema: `"type":"bytes"`, want: stored},
		{value: `"AAAAAAH7/w=="`, encoding: debezium.Base64, want: stored},
		{value: `"AAAAAAH7_w=="`, encoding: debezium.Base64URL, want: stored},
		{value: `"0000000001fbff"`, encoding: debezium.Hex, schema: `"type":"string"`, want: stored},
		{value: `"{}"`, encoding: debezium.Base64, want: ambiguous},
		{value: `"{}"`, encoding: debezium.Base64, schema: `"type":"string","name":"io.debezium.data.Json"`, want: "{}"},
	} {
		layout := debezium.EventOutbox()
		layout.Payload = c.encoding
		row := column(t, layout, "payload", c.schema, c.value)
		expect(t, c, row, row.Payload, c.want)
		if row.Flaw == nil && row.BinaryPayload != (c.want == stored) {
			t.Errorf("%v: BinaryPayload is %v", c, row.BinaryPayload)
		}
	}
}

func TestKeysOfAnyScalarTypeBecomeExactText(t *testing.T) {
	const decimal = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"%d"}`
	for _, c := range []struct{ schema, value, want string }{
		{"", `9007199254740993`, "9007199254740993"},
		{"", `true`, "true"},
		{"", `{"scale":2,"value":"BNI="}`, "12.34"},
		{fmt.Sprintf(decimal, 0), `"AQAAAAAAAAAA"`, "18446744073709551616"},
		{fmt.Sprintf(decimal, 2), `"+y4="`, "-12.34"},
		{fmt.Sprintf(decimal, 2), `12.30`, "12.30"},
	} {
		row := column(t, debezium.EventOutbox(), "partition_key", c.schema, c.value)
		expect(t, c, row, row.PartitionKey, c.want)
	}
}

func TestATopicColumnThatIsNamedMustBeThere(t *testing.T) {
	for _, c := range []struct{ configured, template, name, value, want string }{
		{"destnation", "", "destination", `"orders"`, "!source.columns.topic"},
		{"destination", "", "destination", `"orders"`, "orders"},
		{"destination", "", "destination", `null`, ""},
		{"destination", "fixed", "id", `1`, "fixed"},
		{"topic", "", "id", `1`, ""},
		{"", "", "id", `1`, ""},
	} {
		layout := debezium.EventOutbox()
		layout.Columns.Topic, layout.TopicTemplate = c.configured, c.template
		row := column(t, layout, c.name, "", c.value)
		expect(t, c, row, row.Topic, c.want)
	}
}

func TestCapturedByteaTable(t *testing.T) {
	withSchema := capture(t, "binary-payload-with-schema")[0].value
	for form, c := range map[string]struct {
		value    []byte
		encoding debezium.Encoding
	}{
		"setting": {capture(t, "binary-payload")[0].value, debezium.Base64}, "schema": {value: withSchema}, "avro": {value: inAvro(t, withSchema)},
	} {
		layout := debezium.EventRouter()
		layout.Payload = c.encoding
		var change debezium.Change
		must(t, newDecoder(t, layout).Decode(c.value, &change))
		row := change.Row
		got := fmt.Appendf(nil, "%s %s %s %s", row.ID, row.Topic, row.PartitionKey, row.Payload)
		expect(t, form, row, got, "1 outbox.event.order 9007199254740993 \x00\x00\x00\x00\x01\x0aord-1")
		if change.Sequence != (debezium.Sequence{PreviousCommit: 22579064, LSN: 22579168}) || change.CommittedMs != 1798892507090 {
			t.Errorf("%s: sequence %v, commit %d", form, change.Sequence, change.CommittedMs)
		}
	}
}

func TestCapturedEventRouterTable(t *testing.T) {
	layout := debezium.EventRouter()
	layout.Columns.CreatedAt = "timestamp"
	withSchema := capture(t, "eventrouter-table-with-schema")[0].value
	for form, value := range map[string][]byte{"plain": capture(t, "eventrouter-table")[0].value, "schema": withSchema, "avro": inAvro(t, withSchema)} {
		var change debezium.Change
		must(t, newDecoder(t, layout).Decode(value, &change))
		row := change.Row
		got := fmt.Appendf(nil, "%s %s %s %s %s", row.EventType, row.AggregateID, row.CreatedAt, row.Traceparent, row.Payload)
		expect(t, form, row, got, `OrderCreated 41 2027-01-02T10:00:00.123456Z 00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01 {"id": 41, "lines": []}`)
	}
	layout.Columns.Topic = ""
	row := column(t, layout, "tracingspancontext", "", `"#comment\r\ntracestate=a\\=1,b\\=x\\:y\r\n"`)
	expect(t, "tracestate", row, row.Tracestate, "a=1,b=x:y")
}

func TestSourceHintsAreFoundHoweverTheyAreWritten(t *testing.T) {
	for source, want := range map[string]string{
		`{"db":"ts_ms","name":"\"ts_ms\":9","ts_ms" : 3, "sequence" : "[null,\"2\"]"}`: "3 {0 2}",
		`{"sequence":null,"ts_ms":null,"lsn":5}`:                                       "0 {0 0}",
		`"shop"`:                                                                       "0 {0 0}",
	} {
		var change debezium.Change
		must(t, debezium.NewDecoder(debezium.EventOutbox()).Decode([]byte(`{"op":"c","after":{},"source":`+source+`,"ts_ms":7}`), &change))
		if got := fmt.Sprint(change.CommittedMs, change.Sequence); got != want {
			t.Errorf("%s: got %s, want %s", source, got, want)
		}
	}
}

func TestFlattenedRowGivesItsPlaceInTheStream(t *testing.T) {
	var change debezium.Change
	must(t, debezium.NewDecoder(debezium.EventOutbox()).Decode([]byte(`{"payload":"{}","__op":"r","__source_sequence":"[\"1\",\"2\"]","__source_ts_ms":3}`), &change))
	if !change.Snapshot || change.Sequence != (debezium.Sequence{PreviousCommit: 1, LSN: 2}) || change.CommittedMs != 3 {
		t.Errorf("%+v", change)
	}
}

func TestTableRowSaysWhetherItsPayloadIsBinary(t *testing.T) {
	decoder := debezium.NewDecoder(debezium.EventOutbox())
	for binary, want := range map[bool]string{true: "{}\n", false: "e30K"} {
		var change debezium.Change
		must(t, decoder.DecodeRow(fmt.Appendf(nil, `{"payload":"e30K",%q:%v}`, debezium.BinaryMember, binary), &change))
		expect(t, binary, change.Row, change.Row.Payload, want)
	}
}
