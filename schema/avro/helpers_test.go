package avro_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/avro"
)

func compile(t testing.TB, text string, references ...schema.Reference) *avro.Encoder {
	t.Helper()
	encoder, err := avro.Compile(text, references)
	if err != nil {
		t.Fatalf("compile %s: %v", text, err)
	}
	return encoder
}

// encode also holds Append to its contract about dst and the type of its error.
func encode(t testing.TB, encoder *avro.Encoder, payload string) (string, *schema.PayloadError) {
	t.Helper()
	const prefix = "wire:"
	out, err := encoder.Append([]byte(prefix), []byte(payload))
	encoded, kept := strings.CutPrefix(string(out), prefix)
	refusal, ok := errors.AsType[*schema.PayloadError](err)
	if !kept || err != nil && (!ok || encoded != "" || refusal.Rule == "") {
		t.Fatalf("Append(%q) = %q, %#v", payload, out, err)
	}
	return encoded, refusal
}

func readFile(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// record builds a schema from fields written as `name type` or `name type,"default":value`.
func record(name string, fields ...string) string {
	declared := make([]string, len(fields))
	for i, field := range fields {
		name, rest, _ := strings.Cut(field, " ")
		declared[i] = fmt.Sprintf(`{"name":%q,"type":%s}`, name, rest)
	}
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(declared, ","))
}

func logical(base, name string) string {
	return fmt.Sprintf(`{"type":%q,"logicalType":%q}`, base, name)
}

func decimal(precision, scale int) string {
	return fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`, precision, scale)
}

func arrayOf(items string) string { return `{"type":"array","items":` + items + `}` }

func mapOf(values string) string { return `{"type":"map","values":` + values + `}` }

func unionOf(branches ...string) string { return "[" + strings.Join(branches, ",") + "]" }

func nullable(branch string) string { return unionOf(`"null"`, branch) }

// long is Avro's encoding of numbers, which are also its counts and its branch and symbol indexes.
func long(values ...int64) string {
	var out []byte
	for _, value := range values {
		out = binary.AppendVarint(out, value)
	}
	return string(out)
}

func sized(text string) string { return long(int64(len(text))) + text }

func littleEndian(values ...any) string {
	var out []byte
	for _, value := range values {
		out, _ = binary.Append(out, binary.LittleEndian, value)
	}
	return string(out)
}
