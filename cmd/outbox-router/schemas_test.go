package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/outboxrouter/outbox-router/internal/embedded"
	"github.com/outboxrouter/outbox-router/internal/schemas"
)

const orderSchema = `{"type": "record", "name": "Order",
  "fields": [{"name": "id", "type": "string"}]}`

// schemaProject writes two schema files and a configuration, and gives their folder and its flag.
func schemaProject(t *testing.T, routes string) (registry *srfake.Registry, folder, config string) {
	t.Helper()
	registry, err := embedded.StartRegistry()
	if err != nil {
		t.Fatal(err)
	}
	folder = t.TempDir()
	t.Cleanup(registry.Close)
	writeTestFile(t, filepath.Join(folder, "order.avsc"), orderSchema)
	writeTestFile(t, filepath.Join(folder, "audit.json"), `{"type": "object"}`)
	text := fmt.Sprintf("kafka: {brokers: [a:1]}\ntopic_prefix: p.\nregistry: {url: %q, token: '${PASSWORD}'}\nroutes: [%s]", registry.URL(), routes)
	return registry, folder, "--config=" + writeTestFile(t, filepath.Join(folder, "outbox-router.yaml"), text)
}

func TestSchemasRegisterIsIdempotent(t *testing.T) {
	_, folder, config := schemaProject(t, `{topic: orders, schema_file: order.avsc},
  {topic: "audit.*", event_types: [In, Out], subject: "{event_type}", schema_file: audit.json}`)
	expect := func(flag string, want ...string) {
		t.Helper()
		var report struct{ Schemas []schemas.Result }
		invoke(t, "schemas", "register", "--json", flag, config).expect(exitOK).decode(&report)
		var got []string
		for _, result := range report.Schemas {
			got = append(got, fmt.Sprint(result.Action, " ", result.Subject, " ", result.Version))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
	expect("--dry-run", "register p.orders-value 0", "register In 0", "register Out 0")
	expect("--json", "register p.orders-value 1", "register In 1", "register Out 1")

	writeTestFile(t, filepath.Join(folder, "order.avsc"), "\ufeff"+strings.ReplaceAll(orderSchema, "\n", "\r\n"))
	writeTestFile(t, filepath.Join(folder, "audit.json"), `{"type": "object", "title": "Audit"}`)
	expect("--json", "none p.orders-value 1", "register In 2", "register Out 2")
}

func TestSchemasCheckFailsOnAnIncompatibleChangeAndSaysWhy(t *testing.T) {
	registry, folder, config := schemaProject(t, "{topic: orders, schema_file: order.avsc}")
	invoke(t, "schemas", "check", config).expect(exitOK)
	invoke(t, "schemas", "register", config).expect(exitOK)

	writeTestFile(t, filepath.Join(folder, "order.avsc"), strings.Replace(orderSchema, "string", "bytes", 1))
	invoke(t, "schemas", "check", config).expect(exitOK, "register")
	writeTestFile(t, filepath.Join(folder, "order.avsc"), strings.Replace(orderSchema, "string", "int", 1))
	for _, command := range []string{"check", "register"} {
		invoke(t, "schemas", command, config).expect(exitFailure, "order.avsc for p.orders-value", "under BACKWARD", "id: ", "written as string, read as int")
	}
	if _, registered := registry.GetSchema("p.orders-value", 2); registered {
		t.Error("a second version was registered")
	}
}

func TestSchemasCheckDoesNotPassWhatItCannotJudge(t *testing.T) {
	_, folder, config := schemaProject(t, "{topic: orders, schema_file: order.avsc}")
	invoke(t, "schemas", "register", config).expect(exitOK)
	writeTestFile(t, filepath.Join(folder, "kind.avsc"), `{"type": "enum", "name": "Kind", "symbols": ["A"]}`)
	writeTestFile(t, filepath.Join(folder, "order.avsc"), strings.Replace(orderSchema, "}]", `}, {"name": "kind", "type": "Kind", "default": "A"}]`, 1))
	invoke(t, "schemas", "check", config).expect(exitFailure, "unchecked", "--imports-only")
	invoke(t, "schemas", "register", "--imports-only", config).expect(exitOK)
	invoke(t, "schemas", "check", config).expect(exitOK, "register")
}

func TestSchemasRegisterSendsNothingUnlessAllIsInOrder(t *testing.T) {
	const good = "{topic: good, schema_file: audit.json}, "
	for _, test := range []struct {
		routes, order string
		code          int
		want          string
	}{
		{"{topic: a, schema_file: none.avsc}", orderSchema, exitFailure, "none.avsc"},
		{"{topic: a, schema_file: order.avsc}", "{", exitFailure, "order.avsc is not JSON"},
		{"{topic: a, schema_file: order.avsc}", `{"type": "integer"}`, exitFailure, "order.avsc: "},
		{`{topic: "a*", schema_file: order.avsc}`, orderSchema, exitUsage, "depends on the event"},
		{"{topic: a, subject: p.good-value, schema_file: order.avsc}", orderSchema, exitUsage, "would go to the subject p.good-value"},
	} {
		registry, folder, config := schemaProject(t, good+test.routes)
		writeTestFile(t, filepath.Join(folder, "order.avsc"), test.order)
		invoke(t, "schemas", "register", config).expect(test.code, test.want)
		if registry.SubjectExists("p.good-value") {
			t.Errorf("%s: a schema was registered", test.routes)
		}
	}
}
