package config_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/outboxrouter/outbox-router/internal/config"
	"github.com/outboxrouter/outbox-router/router/debezium"
)

const (
	password = `hunter2 @/#?:%"'${X}`
	brokers  = "kafka: {brokers: [localhost:9092]}\n"
	minimal  = brokers + "registry: {url: http://localhost:8081}\nroutes:\n  - topic: orders\n"
)

func env(name string) (string, bool) {
	value, ok := map[string]string{"PASSWORD": password, "BROKERS": "a:1, b:2", "TWELVE": "12"}[name]
	return value, ok
}

func parse(t *testing.T, text string) *config.Config {
	t.Helper()
	parsed, err := config.Parse([]byte(text), env)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestDefaultsDeriveFromTheName(t *testing.T) {
	want := &config.Config{
		Name:  "Shop-EU.1",
		Kafka: config.Kafka{Brokers: []string{"localhost:9092"}},
		Source: config.Source{
			Topics: []string{"Shop-EU.1.public.event_outbox"}, Group: "Shop-EU.1-router",
			Mode: "debezium", Layout: "event_outbox", Ordering: "per_key",
			Columns: config.Columns(debezium.EventOutbox().Columns), TopicTemplate: "{topic}",
		},
		Delivery:        "at_least_once",
		Registry:        config.Registry{URL: "http://localhost:8081"},
		Routes:          []config.Route{{Topic: "orders", Subject: "{topic}-value", OnFailure: "hold_key"}},
		DeadLetter:      config.DeadLetter{Topic: "Shop-EU.1.dlq", Patience: time.Minute},
		Database:        config.Database{Table: "public.event_outbox", Slot: "shop_eu_1", Publication: "shop_eu_1"},
		Connect:         config.Connect{Connector: "Shop-EU.1"},
		HTTP:            config.HTTP{Listen: "127.0.0.1:9464"},
		Log:             config.Log{Level: slog.LevelInfo, Format: "json"},
		ShutdownTimeout: 25 * time.Second,
	}
	if diff := cmp.Diff(want, parse(t, minimal+"name: Shop-EU.1")); diff != "" {
		t.Error(diff)
	}
}

func TestVariablesFillAnyScalarAndSecretsNeverPrint(t *testing.T) {
	got := parse(t, `
kafka:
  brokers: ${BROKERS}
registry:
  url: https://me:${PASSWORD}@registry/base/
database:
  url: postgres://app:${PASSWORD}@db/shop
connect:
  config:
    database.password: ${env:ELSEWHERE}
    database.sslpassword: ${PASSWORD}
    literal: $${PASSWORD}
    tasks.max: 1
topics:
  defaults:
    partitions: ${TWELVE}
    retention: ${TWELVE}d
routes:
  - topic: orders
`)
	database, err := config.ParseDatabaseURL(got.Database.URL)
	if err != nil {
		t.Fatal(err)
	}
	for _, pair := range [][2]any{
		{got.Kafka.Brokers, []string{"a:1", "b:2"}},
		{got.Registry, config.Registry{URL: "https://registry/base", Username: "me", Password: password}},
		{database.Password, password},
		{got.Topics.Defaults, config.TopicSettings{Partitions: 12, Retention: config.Retention(12 * 24 * time.Hour)}},
		{got.Connect.Config, map[string]config.Secret{
			"database.password": "${env:ELSEWHERE}", "database.sslpassword": password, "literal": "${PASSWORD}", "tasks.max": "1",
		}},
	} {
		if diff := cmp.Diff(pair[1], pair[0]); diff != "" {
			t.Error(diff)
		}
	}

	var printed strings.Builder
	fmt.Fprintf(&printed, "%v %+v %#v %q %d", got, *got, *got, got.Database.URL, got.Registry.Password)
	slog.New(slog.NewTextHandler(&printed, nil)).Info("", "config", got, "url", got.Database.URL)
	if err := json.NewEncoder(&printed).Encode(got); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(printed.String(), "hunter2") {
		t.Errorf("the password was printed: %s", &printed)
	}
}

func TestAllProblemsComeTogetherInFileOrder(t *testing.T) {
	_, err := config.Parse([]byte(`kafka:
  brokerz: [localhost:9092]
delivery: twice
registry:
  url: ${NOWHERE}
routes:
  - topic: orders
    on_failure: hold
  - topic: orders
dead_letter:
  patience: 60
`), env)
	want := `configuration:1: kafka.brokers: required; for example [localhost:9092]
configuration:2: kafka.brokerz: unknown key; did you mean brokers?
configuration:3: delivery: unknown value "twice"; use one of at_least_once, exactly_once
configuration:5: registry.url: the environment variable NOWHERE is not set
configuration:8: routes[0].on_failure: unknown value "hold"; use one of hold_key, continue
configuration:9: routes[1]: never used, because the route on line 7 takes its events first; move it above that one, or remove it
configuration:11: dead_letter.patience: "60" is not a duration such as 30s, 5m or 2h`
	if diff := cmp.Diff(want, fmt.Sprint(err)); diff != "" {
		t.Error(diff)
	}
}

func TestEachMistakeIsOneProblemThatNamesItsCause(t *testing.T) {
	unchecked := brokers + "routes: [{topic: orders, subject: none}]\n"
	for text, want := range map[string]string{
		"":                                "empty",
		"name:\u00a0a\n" + minimal:        "no-break spaces",
		"```yaml\n" + minimal:             "remove the ```",
		"- a":                             ":1: expected settings",
		minimal + "---\nname: b":          "second YAML document",
		minimal + "name: caf\xe9":         "save the file as UTF-8",
		"kafka:\n  brokers: [${BROKERS}]": "${NAME} inside [ ]",
		brokers:                           "routes: required",
		brokers + "routes: {topic: a}":    "expected a list",
		brokers + "routes: [{topic: a}]":  "registry.url: required",
		minimal + "name: a\nname: b":      ":6: name: already set on line 5",
		minimal + "name: ${NAME:-a}":      "with no default",
		minimal + "name: a b":             "name:",
		minimal + "source: {mode: poll}":  "needs database.url",
		minimal + "source: {columns: {payload: none}}":        "every event needs",
		minimal + `source: {columns: {id: '"Id"'}}`:           "without quotes",
		minimal + "source: {placements: [shard:partition]}":   "the key does",
		minimal + "source: {placements: [x:header:event_id]}": "has event_id already",
		minimal + "source: {topic_template: 'x.{type}'}":      "at most one {topic}",
		minimal + "source: {payload_encoding: base46}":        "did you mean base64",
		minimal + "    versions: {1: 2}\n    version: 1":      "not both",
		minimal + "    versions: {1: }":                       "give each event_version",
		minimal + "    subject: none\n    message: M":         "has no use",
		minimal + "    quote_payload: true":                   "subject: none",
		minimal + "source: {xyzzy: {}}":                       "unknown key",
		minimal + "source: {topics: []}":                      "list is empty",
		minimal + "source: {topics: [a, a]}":                  "twice",
		minimal + "log: {level: loud}":                        "debug, info",
		minimal + "http: {listen: 9464}":                      "host:port",
		minimal + "shutdown_timeout: -1s":                     "not a duration",

		minimal + "database: {mark_published: true}":                 "needs database.url",
		minimal + "database: {table: 'a;drop'}":                      "not schema.table",
		minimal + "database: {slot: My-Slot}":                        "lower-case",
		minimal + "dead_letter: {topic: outbox.public.event_outbox}": "also a source topic",

		minimal + "  - topic: outbox.public.event_outbox": ":5: routes[1].topic: cannot route",
		minimal + "  - topic: orders.retry.5m":            "cannot route",
		minimal + "  - topic: a b":                        "cannot route",
		minimal + "  - topic: 'a[b'":                      "not a pattern",
		minimal + "  - subject: none":                     "topic: required",
		minimal + "    subject: '{topik}'":                "placeholders",
		minimal + "    subject: {topic}":                  "put it in quotes",
		minimal + "    event_types: []":                   "list is empty",
		minimal + "    event_types: A, B":                 "not one name",
		minimal + "    schema_file: a.xsd":                ".avsc",

		minimal + "topics: {defaults: {partitions: 0}}":                          "from 1 to",
		minimal + "topics: {defaults: {replication: 1, min_insync_replicas: 2}}": "every write would fail",
		minimal + "topics: {defaults: {config: {retention.ms: 1}}}":              "topics.defaults.retention",
		minimal + "topics: {overrides: {order: {partitions: 1}}}":                "did you mean orders?",
		minimal + "topics: {overrides: {outbox.dlq: {retention: 1d}}}":           "never expire",

		unchecked + "registry: {url: 'http://me:hunter2/x@host'}":        "expected http",
		unchecked + "registry: {url: 'http://me:1/hunter2@host'}":        "expected http",
		unchecked + "registry: {url: 'http://me:hunter2@h', token: t}":   "not both",
		unchecked + "registry: {url: 'http://h', password: hunter2}":     "needs a username",
		unchecked + "registry: {password:hunter2}":                       "space after the colon",
		unchecked + "registry: {password: *hunter2 }":                    "put it in quotes",
		unchecked + "registry: {password: !hunter2 }":                    "put it in quotes",
		unchecked + "registry: {password: '${hunter2'}":                  "write $${",
		unchecked + "database: {url: 'postgres://me:hunter2/x@host/db'}": "percent-encoded",
		unchecked + "database: {url: 'postgres://me:1/hunter2@host/db'}": "percent-encoded",
	} {
		t.Run(want, func(t *testing.T) {
			_, err := config.Parse([]byte(text), env)
			got := fmt.Sprint(err)
			if !strings.Contains(got, want) || strings.Contains(got, "\n") || strings.Contains(got, "hunter2") {
				t.Errorf("for %.300q\ngot %s", text, got)
			}
		})
	}
}

func TestShadowedRoutes(t *testing.T) {
	for routes, shadowed := range map[string]bool{
		`{topic: "a.*"}, {topic: a.b}`:                                true,
		`{topic: "a.*"}, {topic: "a.b.*"}`:                            true,
		`{topic: a, event_types: [X, Y]}, {topic: a, event_types: X}`: true,
		`{topic: a, event_types: X}, {topic: a, event_types: [X, Y]}`: false,
		`{topic: a, event_types: X}, {topic: a}`:                      false,
		`{topic: a.b}, {topic: "a.*"}`:                                false,
		`{topic: "a?"}, {topic: "a*"}`:                                false,
		`{topic: "*b*"}, {topic: "[ab]"}`:                             false,

		`{topic: a, event_types: X}, {topic: "*", event_types: Y}, {topic: a, event_types: [X, Y]}`: true,
	} {
		_, err := config.Parse([]byte(brokers+"registry: {url: http://r}\nroutes: ["+routes+"]"), env)
		if (err != nil) != shadowed || shadowed && !strings.Contains(err.Error(), "never used") {
			t.Errorf("%s: got %v", routes, err)
		}
	}
}

func TestTheFileOutranksTheImagesListenAddress(t *testing.T) {
	image := func(name string) (string, bool) { return ":9464", name == "OUTBOX_ROUTER_LISTEN" }
	for text, want := range map[string]string{minimal: ":9464", minimal + "http: {listen: a:1}": "a:1"} {
		if got, err := config.Parse([]byte(text), image); err != nil || got.HTTP.Listen != want {
			t.Errorf("got %+v and %v, want %s", got, err, want)
		}
	}
}

func TestAnchorsAndMerges(t *testing.T) {
	routes := parse(t, brokers+`routes:
  - &first {topic: a, subject: none, require_headers: [tenant_id], <<: *first}
  - {<<: *first, topic: b}`).Routes
	want := config.Route{Topic: "b", Subject: "none", RequireHeaders: []string{"tenant_id"}, OnFailure: "hold_key"}
	if diff := cmp.Diff(want, routes[1]); diff != "" {
		t.Error(diff)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := minimal + "    event_types: [Bestellt·注文]\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for _, saved := range []string{"\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), utf16, "---\n" + clean + "---\n"} {
		if diff := cmp.Diff(parse(t, clean), parse(t, saved)); diff != "" {
			t.Errorf("%q: %s", saved, diff)
		}
	}
}

func TestLoadFindsSchemaFilesBesideTheConfiguration(t *testing.T) {
	path := filepath.Join(t.TempDir(), "router.yaml")
	if err := os.WriteFile(path, []byte(minimal+"    schema_file: schemas/order.avsc"), 0o600); err != nil {
		t.Fatal(err)
	}
	loaded, err := config.Load(path, env)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := loaded.Routes[0].SchemaFile, filepath.Join(filepath.Dir(path), "schemas", "order.avsc"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAFileOverOneMiBIsNotRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "dump.sql")
	if err := os.WriteFile(path, []byte(strings.Repeat("#", 1<<20+1)), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := config.Load(path, os.LookupEnv); err == nil || !strings.Contains(err.Error(), "larger than 1 MiB") {
		t.Error(err)
	}
}
