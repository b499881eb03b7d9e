package config_test

import (
	"strings"
	"testing"
)

func TestTheConnectorFollowsTheLayout(t *testing.T) {
	properties, err := parse(t, minimal+`
database: {url: "postgres://localhost/shop", baseline: {seq: 7}}
source:
  columns: {partition_key: a.b, seq: "No", created_at: none}
  payload_encoding: hex
  placements: ["attempt_count:header"]`).Connector()
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"message.key.columns": `public.event_outbox:a\.b`, "binary.handling.mode": "hex", "column.exclude.list": ""} {
		if properties[name] != want {
			t.Errorf("%s is %q, want %q", name, properties[name], want)
		}
	}
	if query := properties["snapshot.select.statement.overrides.public.event_outbox"]; !strings.Contains(query, `WHERE "No" > 7`) || strings.Contains(query, "created_at") {
		t.Error(query)
	}
}
