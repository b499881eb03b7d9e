package schemas_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"golang.org/x/text/encoding/unicode"

	"github.com/outboxrouter/outbox-router/internal/embedded"
	"github.com/outboxrouter/outbox-router/internal/schemas"
	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/registry"
)

const proto3 = "syntax = \"proto3\";\n"

type files map[string]string

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// enter makes a project of the files the working directory, and starts an empty registry.
func enter(t *testing.T, project files) *sr.Client {
	t.Helper()
	t.Chdir(t.TempDir())
	files{"outbox-router.yaml": ""}.write(t)
	project.write(t)
	fake, err := embedded.StartRegistry()
	check(t, err)
	t.Cleanup(fake.Close)
	client, err := sr.NewClient(sr.URLs(fake.URL()))
	check(t, err)
	return client
}

func (project files) write(t *testing.T) {
	t.Helper()
	for path, text := range project {
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		check(t, os.WriteFile(path, []byte(text), 0o600))
	}
}

func expect(t *testing.T, client *sr.Client, spec schemas.Spec, options schemas.Options, want string) {
	t.Helper()
	results, err := schemas.Register(t.Context(), client, []schemas.Spec{spec}, options)
	check(t, err)
	var got []string
	for _, result := range results {
		got = append(got, fmt.Sprint(result.Action, " ", result.Subject, " ", result.Version))
	}
	if strings.Join(got, ", ") != want {
		t.Errorf("got %+v, want %s", results, want)
	}
}

func avsc(name string, types ...string) string {
	for i, declared := range types {
		types[i] = fmt.Sprintf(`{"name": "f%d", "type": %s}`, i, declared)
	}
	return fmt.Sprintf("{\"type\": \"record\", \"namespace\": \"shop\", \"name\": %q,\n\"fields\": [%s]}", name, strings.Join(types, ", "))
}

func TestImportsAreTransitiveAndShared(t *testing.T) {
	for _, test := range []struct {
		root, imports string
		project       files
	}{
		{"orders/order.avsc", "shop.Money shop.Line", files{
			"orders/order.avsc": avsc("Order", `"Line"`, `["null", "shop.Money"]`),
			"orders/line.avsc":  avsc("Line", `"Money"`),
			"common/any.avsc":   avsc("Money", `"int"`),
			"common/junk.avsc":  "{",
		}},
		{"orders/order.json", "common/money.json https://example.com/line", files{
			"orders/order.json": `{"properties": {"f1": {"$ref": "../common/money.json#/definitions/m"}, "f0": {"$ref": "https://example.com/line"}},
				"examples": [{"$ref": "data.json"}]}`,
			"orders/line.json":  `{"$id": "https://example.com/line", "properties": {"f0": {"$ref": "../common/money.json#/definitions/m"}}}`,
			"common/money.json": `{"definitions": {"m": {"properties": {"f0": {"type": "integer"}}}}}`,
		}},
		{"proto/shop/order.proto", "kind.proto common/money.proto shop/line.proto", files{
			"proto/shop/order.proto":   proto3 + `import "shop/line.proto"; import "common/money.proto"; message Order { Line f0 = 1; Money f1 = 2; }`,
			"proto/shop/line.proto":    proto3 + `import "common/money.proto"; message Line { Money f0 = 1; }`,
			"proto/common/money.proto": proto3 + `import "google/type/date.proto"; import "kind.proto"; message Money { int32 f0 = 1; }`,
			"proto/common/kind.proto":  proto3 + `enum Kind { NONE = 0; }`,
		}},
	} {
		t.Run(filepath.Ext(test.root), func(t *testing.T) {
			client, spec := enter(t, test.project), schemas.Spec{Subject: ":.eu:s", File: test.root}
			each := func(action string, version int) string {
				var all []string
				for name := range strings.FieldsSeq(test.imports + " s") {
					all = append(all, fmt.Sprint(action, " :.eu:", name, " ", version))
				}
				return strings.Join(all, ", ")
			}
			expect(t, client, spec, schemas.Options{DryRun: true}, each("register", 0))
			expect(t, client, spec, schemas.Options{}, each("register", 1))

			// As Windows would save them.
			for path, text := range test.project {
				saved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n") + "\r\n")
				check(t, err)
				files{path: saved}.write(t)
			}
			expect(t, client, spec, schemas.Options{}, each("none", 1))

			offline, err := schemas.Subject("s", test.root)
			check(t, err)

			// With the other files gone, the subjects of their names serve.
			for path := range test.project {
				if path != test.root {
					check(t, os.Remove(path))
				}
			}
			expect(t, client, spec, schemas.Options{}, "none :.eu:s 1")

			online, err := registry.NewReader(client).Read(t.Context(), spec.Subject, nil)
			check(t, err)
			const payload = `{"f0":{"f0":{"f0":1}},"f1":{"f0":2}}`
			for _, subject := range []*schema.Subject{online, offline} {
				framed, err := subject.AppendAs(nil, []byte(payload), schema.Choice{Version: 1})
				check(t, err)
				if plain, err := offline.AppendJSON(nil, framed); string(plain) != payload {
					t.Errorf("%s, %v", plain, err)
				}
				_, err = subject.AppendAs(nil, []byte(strings.Replace(payload, ":1", ":true", 1)), schema.Choice{})
				if !strings.HasPrefix(fmt.Sprint(err), "$.f0.f0.f0: expected") {
					t.Error(err)
				}
			}
		})
	}
}

func TestAChangedImportIsJudgedAndCarriesItsImporter(t *testing.T) {
	client := enter(t, files{"order.avsc": avsc("Order", `"Money"`), "money.avsc": avsc("Money", `"int"`)})
	spec := schemas.Spec{Subject: "s", File: "order.avsc"}
	expect(t, client, spec, schemas.Options{}, "register shop.Money 1, register s 1")
	files{"money.avsc": avsc("Money", `"string"`)}.write(t)
	expect(t, client, spec, schemas.Options{DryRun: true}, "refused shop.Money 0, refused s 0")
	files{"money.avsc": avsc("Money", `"long"`)}.write(t)
	expect(t, client, spec, schemas.Options{DryRun: true}, "register shop.Money 0, register s 0")
	expect(t, client, spec, schemas.Options{}, "register shop.Money 2, register s 2")

	check(t, os.Remove("money.avsc"))
	if _, err := schemas.Subject("s", "order.avsc"); !strings.Contains(fmt.Sprint(err), "order.avsc uses shop.Money, which no file near it defines") {
		t.Error(err)
	}
}

func TestFilesThatCannotBeRegistered(t *testing.T) {
	order := avsc("Order", `"Money"`)
	for _, test := range []struct {
		root, want string
		project    files
	}{
		{"o.avsc", "shop.Money is defined by no file near it, and there is no subject shop.Money", files{"o.avsc": order}},
		{"o.avsc", "both a.avsc and b.avsc define", files{"o.avsc": order, "a.avsc": avsc("Money"), "b.avsc": avsc("Money")}},
		{"o.avsc", "money.avsc is not JSON: line 2", files{"o.avsc": order, "money.avsc": "{\n,}"}},
		{"o.avsc", "o.avsc imports itself by way of m.avsc", files{"o.avsc": order, "m.avsc": avsc("Money", `"Order"`)}},
		{"o.proto", "o.proto is not in UTF-8", files{"o.proto": "// caf\xe9"}},
		{"o.proto", "o.proto: <schema>:2:", files{"o.proto": proto3 + "message {"}},
		{"o.json", "would go to the subject m.json", files{
			"o.json": `{"allOf": [{"$ref": "m.json"}, {"$ref": "b/x.json"}]}`, "m.json": `{}`, "b/x.json": `{"$ref": "m.json"}`, "b/m.json": `false`,
		}},
	} {
		client := enter(t, test.project)
		results, err := schemas.Register(t.Context(), client, []schemas.Spec{{Subject: "s", File: test.root}}, schemas.Options{})
		_, offlineErr := schemas.Subject("s", test.root)
		if len(results) > 0 || !strings.Contains(fmt.Sprint(err), test.want) || offlineErr == nil {
			t.Errorf("%v, and offline %v; want %s", err, offlineErr, test.want)
		}
	}
}
