package connectconfig_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	connectconfig "github.com/outboxrouter/outbox-router/connect-config"
)

func TestTheDefaultPipelineGivesTheShippedFiles(t *testing.T) {
	pipeline := connectconfig.Pipeline{
		RolePrefix: "outbox", Schema: "public", Table: "event_outbox", Slot: "outbox", Publication: "outbox", TopicPrefix: "outbox",
		Columns: shippedColumns(),
	}
	var shipped map[string]string
	if err := json.Unmarshal([]byte(connectconfig.ConnectorJSON), &shipped); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(shipped, pipeline.Connector()) + cmp.Diff(connectconfig.SQL, pipeline.SQLForNewTable()); diff != "" {
		t.Error(diff)
	}
}

func shippedColumns() connectconfig.Columns {
	return connectconfig.Columns{Key: "partition_key", Seq: "seq", CreatedAt: "created_at"}
}

func other() connectconfig.Pipeline {
	return connectconfig.Pipeline{RolePrefix: "1shop", Schema: "Sales", Table: "order", Slot: "s", Publication: "all", TopicPrefix: "shop", Columns: shippedColumns()}
}

func TestAnotherPipelineKeepsNoShippedName(t *testing.T) {
	prose := regexp.MustCompile(`(?m)^-- The outbox for.*$|outbox\.sql`)
	shippedName := regexp.MustCompile(`.*(outbox|public\b).*`)
	for _, text := range []string{other().SQLForNewTable(), other().SQLForExistingTable(nil), fmt.Sprint(other().Connector())} {
		if line := shippedName.FindString(prose.ReplaceAllString(text, "")); line != "" {
			t.Errorf("not renamed: %s", line)
		}
	}
}

func TestAnExistingTableGetsOnlyTheSizeCheck(t *testing.T) {
	script := other().SQLForExistingTable(map[string]string{"partition_key": "text", "outbox_writer": "bytea", "last_error": "text"})
	if regexp.MustCompile(`CREATE (TABLE|INDEX|SCHEMA)|GRANT (UPDATE|INSERT)`).MatchString(script) ||
		!strings.Contains(script, `concat(replace(encode(outbox_writer, 'base64'), chr(10), ''), "partition_key", "partition_key"))`) ||
		!strings.Contains(script, `CREATE PUBLICATION "all" FOR TABLE "Sales"."order"`) {
		t.Error(script)
	}
}

func TestTheBaselineNarrowsTheSnapshot(t *testing.T) {
	bySeq, byTime := other(), other()
	bySeq.AfterSeq = 41
	byTime.AfterCreatedAt = time.Date(2026, 1, 2, 4, 4, 5, 678901000, time.FixedZone("", 3600))
	for want, pipeline := range map[string]connectconfig.Pipeline{
		`FROM "Sales"."order" AS event WHERE seq > 41 ORDER BY`:      bySeq,
		` WHERE created_at > '2026-01-02T03:04:05.678901Z' ORDER BY`: byTime,
	} {
		if got := pipeline.Connector()["snapshot.select.statement.overrides.Sales.order"]; !strings.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}
