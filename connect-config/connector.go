package connectconfig

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	shippedTable  = "public.event_outbox"
	snapshotQuery = "snapshot.select.statement.overrides."
)

// Connector is ConnectorJSON with the pipeline's names and baseline. The database's address is
// the caller's to set.
func (p Pipeline) Connector() map[string]string {
	var properties map[string]string
	if err := json.Unmarshal([]byte(ConnectorJSON), &properties); err != nil {
		panic("the embedded connector.json is not a map of strings: " + err.Error())
	}
	delete(properties, snapshotQuery+shippedTable)

	table := p.Schema + "." + p.Table
	rename := strings.NewReplacer(shippedTable, table, `public\.event_outbox`, p.Schema+`\.`+p.Table)
	for key, value := range properties {
		properties[key] = rename.Replace(value)
	}
	properties["database.user"] = p.DebeziumRole()
	properties["slot.name"] = p.Slot
	properties["publication.name"] = p.Publication
	properties["topic.prefix"] = p.TopicPrefix
	properties["message.key.columns"] = table + ":" + regexp.QuoteMeta(p.Columns.Key)
	properties[snapshotQuery+table] = "SELECT * FROM " + p.quotedTable() + " AS event" + p.aboveBaseline() + p.inOrder()
	return properties
}

// inOrder works whether or not the table has its seq column: without one, the name finds if_absent's.
func (p Pipeline) inOrder() string {
	var terms []string
	if seq := p.Columns.Seq; seq != "" {
		terms = append(terms, fmt.Sprintf("(SELECT (SELECT %[1]s FROM (SELECT event.*) AS own) FROM (SELECT 0 AS %[1]s) AS if_absent)", quote(seq)))
	}
	if p.Columns.CreatedAt != "" {
		terms = append(terms, quote(p.Columns.CreatedAt))
	}
	if len(terms) == 0 {
		return ""
	}
	return " ORDER BY " + strings.Join(terms, ", ")
}

// aboveBaseline narrows the snapshot. Turning it off instead would lose the rows that are written
// between taking the baseline and creating the slot.
func (p Pipeline) aboveBaseline() string {
	switch {
	case p.AfterSeq > 0:
		return " WHERE " + quote(p.Columns.Seq) + " > " + strconv.FormatInt(p.AfterSeq, 10)
	case !p.AfterCreatedAt.IsZero():
		return " WHERE " + quote(p.Columns.CreatedAt) + " > '" + p.AfterCreatedAt.UTC().Format(time.RFC3339Nano) + "'"
	}
	return ""
}
