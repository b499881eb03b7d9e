package connectconfig

import (
	"encoding/json"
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
	query := properties[snapshotQuery+shippedTable]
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
	properties[snapshotQuery+table] = strings.NewReplacer(
		shippedTable, p.quotedTable(),
		" ORDER BY", p.aboveBaseline()+" ORDER BY",
	).Replace(query)
	return properties
}

// aboveBaseline narrows the snapshot. Turning it off instead would lose the rows that are written
// between taking the baseline and creating the slot.
func (p Pipeline) aboveBaseline() string {
	switch {
	case p.AfterSeq > 0:
		return " WHERE seq > " + strconv.FormatInt(p.AfterSeq, 10)
	case !p.AfterCreatedAt.IsZero():
		return " WHERE created_at > '" + p.AfterCreatedAt.UTC().Format(time.RFC3339Nano) + "'"
	}
	return ""
}
