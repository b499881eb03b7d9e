package debezium_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/outboxrouter/outbox-router/router"
	"github.com/outboxrouter/outbox-router/router/debezium"
)

func TestDecode(t *testing.T) {
	for _, c := range []struct {
		value   string
		skip    debezium.Skip
		id, err string
	}{
		{value: `{"op":"c","after":{"id":9007199254740993,"extra":[1]}}`, id: "9007199254740993"},
		{value: ` { "after" : {"\u0069d":"a\"b"} , "op" : "c" } `, id: `a"b`},
		{value: `{"payload":{"after":{"id":"1"},"op":"c"},"schema":null}`, id: "1"},
		{value: `{"op":"c","after":{"id":"1","status":"PUBLISHED"}}`, id: "1"},
		{value: `{"op":"r","after":{"id":"1","status":"PUBLISHED"}}`, id: "1", skip: debezium.Published},
		{value: `{"op":"r","after":{"id":"1","status":"DISCARDED"}}`, id: "1", skip: debezium.Discarded},
		{value: `{"op":"r","after":{"id":"1","status":"FAILED"}}`, id: "1"},
		{value: `{"op":"c","after":{"id":"1","status":"DISCARDED"}}`, id: "1"},
		{value: `null`, skip: debezium.Tombstone},
		{value: `{"schema":{},"payload":null}`, skip: debezium.Tombstone},
		{value: `{"schema":{},"payload":{"ts_ms":1}}`, skip: debezium.Heartbeat},
		{value: ``, err: "not well-formed"},
		{value: "\x00\x00\x00\x00\x01secret", err: "schema id 1"},
		{value: `{"op":"c","after":{"id":"1"}} secret`, err: "not well-formed"},
		{value: `{"op":"c","after":{"id":"1"}}{}`, err: "not well-formed"},
		{value: `{"op":"c","after":{"id":"secret\ud800"}}`, err: "not well-formed"},
		{value: "{\"op\":\"c\",\"after\":{\"id\":\"secret\xff\"}}", err: "not well-formed"},
		{value: `{"op":"c","after":{"id":"secret"`, err: "not well-formed"},
		{value: `{"op":"c","op":"d"}`, err: "op twice"},
		{value: `{"op":"c","after":null}`, err: "no row"},
		{value: `{"op":"secret"}`, err: "op is none of"},
		{value: `{"op":"c","after":{"payload":"__debezium_unavailable_value"}}`, err: "placeholder"},
		{value: `{}`, err: "no op"},
		{value: `["secret"]`, err: "no op"},
		{value: `{"ts_ms":1,"secret":2}`, err: "no op"},
		{value: `{"op":"c","after":{"id":"1","id":"2"}}`, err: "id twice"},
		{value: `{"op":"c","after":{"id":"1","type":"execute-snapshot","data":"{}"},"source":{"table":"debezium_signal"}}`, skip: debezium.Signal},
		{value: `{"op":"c","after":{"id":1,"ts":2},"source":{"table":"dbz_heartbeat"}}`, skip: debezium.Heartbeat},
		{value: `{"op":"c","after":{"id":"1","payload":"{}"},"source":{"table":"signal_outbox"}}`, id: "1"},
		{value: `{"op":"c","after":{"id":"1","k":1,"kind":"a","body":"{}"},"source":{"table":"trade_signals"}}`, id: "1"},
		{value: `{"op":"c","after":{"id":"1","body":"{}"},"source":{"table":"events"}}`, id: "1"},
		{value: `{"op":"c","after":{"id":"1","payload":"{}"},"source":{"table":"event_outbox_2027_01"}}`, id: "1"},

		{value: `{"id":"1","payload":{"op":"d"},"op":"d","source":"shop","schema":"x"}`, id: "1"},
		{value: `{"schema":{},"payload":{"id":"1","payload":"{}"}}`, id: "1"},
		{value: `{"id":"1","payload":"{}","__op":"c","status":"PUBLISHED","__deleted":"false"}`, id: "1"},
		{value: `{"id":"1","payload":"{}","status":"PUBLISHED"}`, id: "1", skip: debezium.Published},
		{value: `{"id":"1","payload":"{}","status":"DISCARDED"}`, id: "1", skip: debezium.Discarded},
		{value: `{"id":"1","payload":"{}","__op":"u"}`, skip: debezium.Update},
		{value: `{"id":"1","payload":"__debezium_unavailable_value"}`, id: "1", skip: debezium.Update},
		{value: `{"id":"1","payload":"","__deleted":"true"}`, skip: debezium.Delete},
	} {
		decoder := debezium.NewDecoder(debezium.EventOutbox())
		var change debezium.Change
		switch err := decoder.Decode([]byte(c.value), &change); {
		case c.err != "":
			if err == nil || !strings.Contains(err.Error(), c.err) || strings.Contains(err.Error(), "secret") {
				t.Errorf("%q: error %v, want one with %q and nothing of the record", c.value, err, c.err)
			}
		case err != nil || change.Skip != c.skip || string(change.Row.ID) != c.id:
			t.Errorf("%q: skip %q, id %q, error %v", c.value, change.Skip, change.Row.ID, err)
		}
	}
}

func TestKeyHolds(t *testing.T) {
	decoder := new(debezium.Decoder) // what it has learned from one key must not change its answer for another
	for key, want := range map[string]bool{
		`é1`: true, `"é1"`: true, `{"partition_key":"\u00e91"}`: true, `{"aggregate_id":"é1"}`: true, `Struct{partition_key=é1}`: true,
		`{"schema":{"type":"struct"},"payload":{"partition_key":"é1"}}`: true, `{"schema":{"type":"string"},"payload":"é1"}`: true,
		"\x00\x00\x00\x00\x07\x06é1": true, "\x00\x00\x00\x00\x07\x02\x06é1": true, "\x00\x00\x00\x00\x07\x027\x06é1": false, "\x00\x00\x00\x00\x07": false,
		``: false, `{}`: false, `{"id":"7"}`: false, `{"partition_key":"é11"}`: false, `{"partition_key":null}`: false,
		`{"id":"7","partition_key":"é1"}`: false, `Struct{id=7,partition_key=é1}`: false,
		`{"partition_key":"é1"}`: true, `{"partition_key":"7","id":"é1"}`: false, `{"partition_key":"é1","id":"é1"}`: false,
		`{"schema":{},"payload":{"id":"7","partition_key":"é1"}}`: false,
	} {
		if got := decoder.KeyHolds([]byte(key), &debezium.Change{Row: router.Row{PartitionKey: []byte("é1")}}); got != want {
			t.Errorf("%s: %v, want %v", key, got, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, name := range []string{"envelope", "envelope-with-schema", "heartbeat", "transaction-metadata", "flattened", "binary-payload-with-schema", "eventrouter-table"} {
		for _, record := range capture(f, name) {
			f.Add(record.key, record.value)
		}
	}
	f.Add([]byte(nil), inAvro(f, capture(f, "envelope-with-schema")[1].value))
	decoders := []*debezium.Decoder{newDecoder(f, debezium.EventOutbox()), newDecoder(f, debezium.EventRouter())}
	f.Fuzz(func(t *testing.T, key, value []byte) {
		original := bytes.Clone(value)
		isJSON := value == nil || jsontext.Value(value).IsValid(jsontext.AllowDuplicateNames(true))
		for _, decoder := range decoders {
			var change debezium.Change
			if decoder.Decode(value, &change) == nil && !isJSON && value[0] != 0 {
				t.Error("malformed JSON was taken")
			}
			decoder.KeyHolds(key, &change)
			if decoder.DecodeRow(value, &change) == nil && !isJSON {
				t.Error("a malformed row was taken")
			}
		}
		if !bytes.Equal(value, original) {
			t.Error("the raw value, which a letter must keep, was changed")
		}
	})
}

func FuzzParsePlacement(f *testing.F) {
	f.Add("type:header:eventType")
	f.Add(" a : envelope ")
	f.Fuzz(func(t *testing.T, text string) {
		if placement, err := debezium.ParsePlacement(text); err == nil && (placement.Column == "" || !strings.Contains(text, placement.Column)) {
			t.Errorf("%q gives %+v", text, placement)
		}
	})
}
