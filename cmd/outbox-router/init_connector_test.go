package main

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/outboxrouter/outbox-router/internal/setup"
)

const oldConnector = `{"name": "orders-outbox", "config": {
	"connector.class": "io.debezium.connector.postgresql.PostgresConnector", "tasks.max": 1, "plugin.name": "pgoutput",
	"database.hostname": "db", "database.dbname": "shop", "database.user": "cdc", "database.password": "hunter2",
	"database.sslpassword": "${file:/secrets:key}", "database.sslrootcert": "${HOME}/ca.pem",
	"topic.prefix": "shop", "table.include.list": "app\\.outbox", "errors.tolerance": "all",
	"binary.handling.mode": "hex", "decimal.handling.mode": "precise", "column.include.list": "app.outbox.*",
	"key.converter": "org.apache.kafka.connect.json.JsonConverter", "key.converter.schemas.enable": false,
	"value.converter": "org.apache.kafka.connect.storage.StringConverter",
	"transforms": "route, mask", "transforms.mask.type": "x.Mask", "transforms.mask.fields": "a",
	"transforms.route.type": "io.debezium.transforms.outbox.EventRouter",
	"transforms.route.route.by.field": "kind", "transforms.route.route.topic.replacement": "${routedByValue}.events",
	"transforms.route.table.field.event.key": "Order Id", "transforms.route.route.tombstone.on.empty.payload": "true",
	"transforms.route.table.fields.additional.placement": "type:header:eventType,name:header:event_type,shard:partition",
	"transforms.route.table.field.event.schema.version": "v"}}`

func TestInitFromConnector(t *testing.T) {
	t.Chdir(t.TempDir())
	var report struct {
		Files      []setup.File
		NotCarried []setup.Loss `json:"not_carried"`
	}
	old := writeTestFile(t, "old.json", "\ufeff"+strings.ReplaceAll(oldConnector, "\n", "\r\n"))
	invoke(t, "init", "--from-connector", old, "--brokers", "localhost:1", "--json").expect(exitFailure, "Not carried over: errors.tolerance").decode(&report)

	var lost []string
	for _, loss := range report.NotCarried {
		lost = append(lost, loss.Option)
	}
	if diff := cmp.Diff([]string{
		"database.password", "decimal.handling.mode", "errors.tolerance", "transforms.mask.type", "transforms.route.table.field.event.schema.version", "transforms.route.table.fields.additional.placement",
	}, slices.Sorted(slices.Values(lost))); diff != "" {
		t.Error(diff)
	}

	written, err := os.ReadFile("connector.json")
	var connector map[string]string
	if err != nil || json.Unmarshal(written, &connector) != nil || invoke(t, "connector", "render").expect(exitOK).stdout != string(written) {
		t.Fatalf("connector.json is not what the configuration renders: %v\n%s", err, written)
	}
	for name, want := range map[string]string{
		"slot.name": "debezium", "publication.name": "dbz_publication", "topic.prefix": "shop", "database.user": "cdc", "transforms": "",
		"database.sslpassword": "${file:/secrets:key}", "database.sslrootcert": "${HOME}/ca.pem", "errors.tolerance": "none", "message.key.columns": "app.outbox:Order Id",
		"binary.handling.mode": "hex", "decimal.handling.mode": "string", "column.include.list": "app.outbox.*", "column.exclude.list": "",
	} {
		if connector[name] != want {
			t.Errorf("%s is %q, want %q", name, connector[name], want)
		}
	}

	row := writeTestFile(t, "row.json", `{"id":1,"kind":"order","Order Id":"o-1","type":"A","name":"B","payload":""}`)
	invoke(t, "route", row).expect(exitOK, "topic   order.events", `key     "o-1"`, "id: 1", "eventType: A", "event_type: B", "(tombstone)")
}

func TestInitFromConnectorOffersTheCutOverOnlyIfRecordsStay(t *testing.T) {
	t.Chdir(t.TempDir())
	const jsonConverter = "org.apache.kafka.connect.json.JsonConverter"
	for changed, options := range map[string]map[string]string{
		"": {
			"database.password": "hunter2", "transforms.o.table.op.invalid.behavior": "fatal",
			"value.converter": jsonConverter, "value.converter.schemas.enable": "false", "transforms.o.table.expand.json.payload": "true",
		},
		"key.converter":                       {"key.converter": ""},
		"value.converter":                     {"value.converter": ""},
		"key.converter.schemas.enable":        {"key.converter": jsonConverter},
		"value.converter.schemas.enable":      {"value.converter": jsonConverter},
		"value.converter.encoding":            {"value.converter.encoding": "UTF-16"},
		"transforms.mask.type":                {"transforms": "o,mask", "transforms.mask.type": "x.Mask"},
		"transforms.o.route.topic.regex":      {"transforms.o.route.topic.regex": "(?<routedByValue>.*)_v1"},
		"producer.override.partitioner.class": {"producer.override.partitioner.class": "x.Own"},
		"decimal.handling.mode":               {"key.converter": jsonConverter, "key.converter.schemas.enable": "false", "transforms.o.table.field.event.key": "n"},
	} {
		old := map[string]string{
			"name": "c", "connector.class": "PostgresConnector", "database.hostname": "db", "database.dbname": "shop", "topic.prefix": "shop",
			"table.include.list": "public.outbox", "key.converter": "StringConverter", "value.converter": "StringConverter",
			"transforms": "o", "transforms.o.type": "io.debezium.transforms.outbox.EventRouter",
		}
		maps.Copy(old, options)
		text, _ := json.Marshal(old)
		got := invoke(t, "init", "--force", "--brokers", "localhost:1", "--from-connector", writeTestFile(t, "old.json", string(text)))
		if changed == "" {
			got.expect(exitOK, "connector apply")
			continue
		}
		got.expect(exitFailure, "wrote connector.json", "To settle it", "not safe")
		if !strings.HasPrefix(got.stderr, "Records may change: "+changed+": ") || strings.Contains(got.stderr, "connector apply") {
			t.Errorf("%s gives:\n%s", changed, got.stderr)
		}
	}
}

func TestInitFromConnectorSaysWhatItCannotUse(t *testing.T) {
	t.Chdir(t.TempDir())
	for text, cause := range map[string]string{
		strings.Replace(oldConnector, `"hunter2"`, `hunter2`, 1):             "line 3 is not well-formed",
		strings.Replace(oldConnector, "postgresql.Postgres", "mysql.My", 1):  "only Debezium's PostgreSQL",
		strings.Replace(oldConnector, "route, mask", "mask", 1):              "do not include",
		strings.Replace(oldConnector, `app\\.outbox`, "app.outbox,app.x", 1): "--table",
		`["orders-outbox"]`: "not a JSON object",
		oldConnector:        "would overwrite the old one",
	} {
		invoke(t, "init", "--force", "--from-connector", writeTestFile(t, "connector.json", text)).expect(exitUsage, cause)
	}
}
