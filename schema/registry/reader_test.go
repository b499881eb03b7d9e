package registry_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/registry"
)

func start(t *testing.T) (*srfake.Registry, *registry.Reader) {
	fake := srfake.New()
	t.Cleanup(fake.Close)
	client, err := sr.NewClient(sr.URLs(fake.URL()))
	if err != nil {
		t.Fatal(err)
	}
	return fake, registry.NewReader(client)
}

func record(fields ...string) sr.Schema {
	for i, name := range fields {
		fields[i] = fmt.Sprintf(`{"name":%q,"type":"int"}`, name)
	}
	return sr.Schema{Schema: `{"type":"record","name":"R","fields":[` + strings.Join(fields, ",") + `]}`}
}

func read(t *testing.T, reader *registry.Reader, name string, previous *schema.Subject) *schema.Subject {
	t.Helper()
	subject, err := reader.Read(t.Context(), name, previous)
	if err != nil {
		t.Fatal(err)
	}
	return subject
}

func written(subject *schema.Subject, payload string) string {
	value, err := subject.AppendAs(nil, []byte(payload), schema.Choice{})
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%x", value)
}

func TestAvroUsesTheNewestVersionThatTakesThePayload(t *testing.T) {
	fake, reader := start(t)
	fake.SeedSchema("s", 1, 10, record("a", "b"))
	fake.SeedSchema("s", 2, 258, record("a"))
	subject := read(t, reader, "s", nil)
	for payload, want := range map[string]string{`{"a":1}`: "000000010202", `{"a":1,"b":2}`: "000000000a0204"} {
		if got := written(subject, payload); got != want {
			t.Errorf("%s: %s, want %s", payload, got, want)
		}
	}
	_, err := subject.AppendAs(nil, []byte(`{"a":"x"}`), schema.Choice{})
	if _, ok := errors.AsType[*schema.PayloadError](err); !ok || !strings.HasPrefix(err.Error(), "$.a: ") || !strings.Contains(err.Error(), "version 2; no older") {
		t.Error(err)
	}
}

func TestJSONSchemaUsesOnlyTheLatest(t *testing.T) {
	fake, reader := start(t)
	fake.SeedSchema("s", 1, 1, sr.Schema{Type: sr.TypeJSON, Schema: `{}`})
	fake.SeedSchema("s", 2, 2, sr.Schema{Type: sr.TypeJSON, Schema: `{"required":["a"]}`})
	if got := written(read(t, reader, "s", nil), `{}`); !strings.Contains(got, "version 2") {
		t.Error(got)
	}
}

func TestRebuiltRegistryIsReadAfresh(t *testing.T) {
	fake, reader := start(t)
	fake.SeedSchema("s", 1, 1, record("a"))
	before := read(t, reader, "s", nil)
	fake.Reset()
	fake.SeedSchema("s", 1, 1, record("b"))
	if got := written(read(t, reader, "s", before), `{"b":1}`); got != "000000000102" {
		t.Error(got)
	}
}

func TestReferencesAreResolvedTransitively(t *testing.T) {
	fake, reader := start(t)
	refer := func(name string) sr.SchemaReference { return sr.SchemaReference{Name: name, Subject: name, Version: 1} }
	fake.SeedSchema("R", 1, 1, record("a"))
	fake.SeedSchema("M", 1, 2, sr.Schema{Schema: `{"type":"record","name":"M","fields":[{"name":"r","type":"R"}]}`, References: []sr.SchemaReference{refer("R")}})
	fake.SeedSchema("s", 1, 3, sr.Schema{
		Schema:     `{"type":"record","name":"S","fields":[{"name":"m","type":"M"},{"name":"r","type":"R"}]}`,
		References: []sr.SchemaReference{refer("M"), refer("R")},
	})
	if got := written(read(t, reader, "s", nil), `{"m":{"r":{"a":1}},"r":{"a":2}}`); got != "00000000030204" {
		t.Error(got)
	}
}

func TestOnlyAnAnswerAboutTheSubjectIsAnAbsence(t *testing.T) {
	for _, c := range []struct {
		name       string
		status     int
		everywhere bool
		want       string
	}{
		{"unknown subject", 0, false, "absent: is not in the registry"},
		{"forbidden subject", 403, false, "absent: is refused by the registry (HTTP 403)"},
		{"name that the server will not take", 400, false, "absent: is refused by the registry (HTTP 400)"},
		{"forbidden account", 403, true, "error: the registry refuses our credentials"},
		{"wrong password", 401, false, "error: the registry refuses our credentials"},
		{"wrong base path", 404, true, "error: registry.url answers with HTTP 404"},
		{"throttled", 429, false, "error: the registry answers with HTTP 429"},
		{"broken", 500, false, "error: the registry answers with HTTP 500"},
	} {
		fake, reader := start(t)
		fake.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			refuse := c.status != 0 && (c.everywhere || r.URL.Path != "/subjects")
			if refuse {
				w.WriteHeader(c.status)
			}
			return refuse
		})
		subject, err := reader.Read(t.Context(), "s", nil)
		got := fmt.Sprint("error: ", err)
		if err == nil {
			got = "absent: " + subject.Absence
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: %s", c.name, got)
		}
	}
}

func TestANewVersionCostsFewRequests(t *testing.T) {
	fake, reader := start(t)
	for version := 1; version <= 50; version++ {
		fake.SeedSchema("s", version, version, record(fmt.Sprint("f", version)))
	}
	before := read(t, reader, "s", nil)
	fake.SeedSchema("s", 51, 51, record("new"))
	var requests atomic.Int32
	fake.Intercept(func(http.ResponseWriter, *http.Request) bool { return requests.Add(1) < 0 })
	after := read(t, reader, "s", before)
	if got := written(after, `{"new":1}`) + " " + written(after, `{"f1":1}`); got != "000000003302 000000000102" || requests.Load() != 3 {
		t.Errorf("%s, after %d requests", got, requests.Load())
	}
}
