package registry_test

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/registry"
)

func protoSubject(t *testing.T) *schema.Subject {
	fake, reader := start(t)
	for i, messages := range []string{
		`message Placed { int32 a = 1; int32 old = 2; } message Retired { int32 a = 1; }`,
		`message Placed { int32 a = 1; } message Paid { int32 a = 1; } message A { message Twin {} } message B { message Twin {} }`,
	} {
		fake.SeedSchema("s", i+1, i+11, sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; package shop; ` + messages})
	}
	return read(t, reader, "s", nil)
}

func TestChoiceOfVersionAndMessage(t *testing.T) {
	subject := protoSubject(t)
	for _, test := range []struct {
		choice        schema.Choice
		payload, want string
	}{
		{schema.Choice{EventType: "order.placed"}, `{"a":1}`, "000000000c000801"},
		{schema.Choice{EventType: "Paid"}, `{"a":1}`, "000000000c02020801"},
		{schema.Choice{EventType: "Paid", Message: "shop.Placed"}, `{"a":1}`, "000000000c000801"},
		{schema.Choice{EventType: "Placed"}, `{"old":1}`, "000000000b001001"},
		{schema.Choice{EventType: "Retired"}, `{"a":1}`, "000000000b02020801"},
		{schema.Choice{EventType: "Paid"}, `{"old":1}`, "$.old: not a field of shop.Paid (subject s, version 2; no older"},
		{schema.Choice{EventType: "Twin"}, `{}`, `the schema has no single message called "Twin"`},
		{schema.Choice{Version: 1}, `{"a":1}`, "000000000b000801"},
		{schema.Choice{Version: 1, EventType: "Paid"}, `{"a":1}`, `the schema has no single message called "Paid"`},
		{schema.Choice{Version: 2}, `{"old":1}`, "$.old: not a field of shop.Placed (subject s, version 2)"},
		{schema.Choice{Version: 3}, `{}`, "the route's version is not registered; register it, or change the route's version (subject s, version 3)"},
	} {
		value, err := subject.AppendAs(nil, []byte(test.payload), test.choice)
		if got := hex.EncodeToString(value); got != test.want && (err == nil || !strings.HasPrefix(err.Error(), test.want)) {
			t.Errorf("%+v %s: %s, %v", test.choice, test.payload, got, err)
		}
	}
}

func TestCheckOfFramedValues(t *testing.T) {
	subject := protoSubject(t)
	for _, test := range []struct {
		choice      schema.Choice
		value, want string
	}{
		{schema.Choice{}, "000000000b001001", "<nil>"},
		{schema.Choice{Version: 2, Message: "Paid"}, "000000000c02020801", "<nil>"},
		{schema.Choice{}, "000000000c001001", "does not declare"},
		{schema.Choice{}, "000000000d00", "schema id, 13, is not registered here; have the application serialize with a version of this subject (subject s)"},
		{schema.Choice{Version: 2}, "000000000b00", "schema id, 11, is not registered here; have the application serialize with a version of this subject (subject s, version 2)"},
		{schema.Choice{Message: "Paid"}, "000000000c00", "expected a shop.Paid, found a shop.Placed"},
		{schema.Choice{}, "7b2261223a317d", "does not start with the registry's zero byte"},
		{schema.Choice{}, "000000", "does not start with the registry's zero byte"},
	} {
		value, _ := hex.DecodeString(test.value)
		if err := subject.Check(value, test.choice); !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("%+v %s: %v", test.choice, test.value, err)
		}
	}
}

func TestContextsKeepIDsAndReferencesApart(t *testing.T) {
	fake, reader := start(t)
	for context, field := range map[string]string{"": "plain", ":.eu:": "european"} {
		_, _, err := fake.RegisterSchema(context+"R", record(field))
		_, _, outerErr := fake.RegisterSchema(context+"s", sr.Schema{
			Schema: `{"type":"array","items":"R"}`, References: []sr.SchemaReference{{Name: "R", Subject: "R", Version: 1}},
		})
		if err = errors.Join(err, outerErr); err != nil {
			t.Fatal(err)
		}
	}
	client, err := sr.NewClient(sr.URLs(fake.URL() + "/contexts/.eu"))
	if err != nil {
		t.Fatal(err)
	}
	decoders := map[*registry.Reader]*registry.Decoder{}
	for _, test := range []struct {
		reader           *registry.Reader
		subject, payload string
	}{
		{reader, "s", `[{"plain":1}]`},
		{reader, ":.eu:s", `[{"european":1}]`},
		{registry.NewReader(client), "s", `[{"european":1}]`},
	} {
		if decoders[test.reader] == nil {
			decoders[test.reader] = registry.NewDecoder(test.reader)
		}
		framed, err := read(t, test.reader, test.subject, nil).AppendAs(nil, []byte(test.payload), schema.Choice{})
		plain, decodeErr := decoders[test.reader].AppendJSON(t.Context(), nil, framed, test.subject)
		if string(plain) != test.payload {
			t.Errorf("%s: %s, %v, %v", test.subject, plain, err, decodeErr)
		}
	}
}

func TestOnlyAnAnswerMakesAValueUndecodable(t *testing.T) {
	fake, reader := start(t)
	decoder := registry.NewDecoder(reader)
	undecodable := func(value string) bool {
		_, err := decoder.AppendJSON(t.Context(), nil, []byte(value), "")
		if err == nil {
			t.Errorf("%q was decoded", value)
		}
		return errors.Is(err, registry.ErrUndecodable)
	}
	if undecodable("\x00\x00\x00\x00\x01") {
		t.Error("an empty registry was believed")
	}
	fake.SeedSchema("s", 1, 1, record("a"))
	for _, value := range []string{"{}", "\x00\x00\x00\x00\x01", "\x00\x00\x00\x00\x02", "\x00\xff\xff\xff\xff"} {
		if !undecodable(value) {
			t.Errorf("%q would be tried again", value)
		}
	}
	fake.Close()
	if plain, err := decoder.AppendJSON(t.Context(), nil, []byte("\x00\x00\x00\x00\x01\x02"), ""); string(plain) != `{"a":1}` || undecodable("\x00\x00\x00\x00\x02") {
		t.Errorf("during an outage: %s, %v", plain, err)
	}
}
