package connectconfig

import (
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

const (
	tableSection       = "-- The table.\n"
	publicationSection = "-- The publication.\n"
)

// SQLForNewTable is SQL with the pipeline's names.
func (p Pipeline) SQLForNewTable() string {
	script := p.rename(SQL)
	if p.Schema == "public" {
		return script
	}
	return strings.Replace(script, tableSection, tableSection+"\nCREATE SCHEMA IF NOT EXISTS "+quote(p.Schema)+";\n", 1)
}

// SQLForExistingTable adds the size check to a table with these columns, given from name to type.
// It leaves the rows, the indexes and who may write as they are.
func (p Pipeline) SQLForExistingTable(columns map[string]string) string {
	before, _, _ := strings.Cut(SQL, tableSection)
	_, after, _ := strings.Cut(SQL, publicationSection)
	return p.rename(before) + fmt.Sprintf(sizeSection, p.quotedTable(), sizeConstraint, p.AddSizeCheck(columns)) + p.rename(publicationSection+after)
}

func (p Pipeline) rename(script string) string {
	// An index's name must keep its suffix within PostgreSQL's 63 bytes.
	indexPrefix := p.Table[:min(len(p.Table), 55)]
	return strings.NewReplacer(
		"public.event_outbox", p.quotedTable(),
		"SCHEMA public", "SCHEMA "+quote(p.Schema),
		"event_outbox_pending", quote(indexPrefix+"_pending"),
		"event_outbox_created", quote(indexPrefix+"_created"),
		"outbox_writer", quote(p.WriterRole()),
		"outbox_debezium", quote(p.DebeziumRole()),
		"outbox_router", quote(p.RouterRole()),
		"PUBLICATION outbox", "PUBLICATION "+quote(p.Publication),
		"'outbox'", "'"+p.Publication+"'",
	).Replace(script)
}

func (p Pipeline) quotedTable() string { return quote(p.Schema) + "." + quote(p.Table) }

// quote leaves bare the names that the shipped SQL has, which are known to be no keywords.
func quote(name string) string {
	switch name {
	case "public", "outbox", "event_outbox", "event_outbox_pending", "event_outbox_created",
		"outbox_writer", "outbox_debezium", "outbox_router", "seq", "created_at":
		return name
	}
	return pgx.Identifier{name}.Sanitize()
}
