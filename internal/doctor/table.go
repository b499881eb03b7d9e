package doctor

import (
	"fmt"
	"strings"

	"github.com/outboxrouter/outbox-router/internal/table"
)

func tableChecks() []check {
	return []check{
		{"table", outboxTable, nil},
		{"columns", outboxColumns, []need{hasTable}},
		{"seq", seqNumbers, []need{hasTable}},
		{"row_size", rowSize, []need{hasTable}},
		{"connector_privileges", connectorPrivileges, []need{hasTable, plain("database.user")}},
		{"router_privileges", routerPrivileges, []need{hasTable}},
	}
}

func pollingChecks() []check {
	return []check{
		{"table", outboxTable, nil},
		{"columns", outboxColumns, []need{hasTable}},
		{"seq", seqNumbers, []need{hasTable}},
		{"pending_index", pendingIndex, []need{hasTable}},
		{"router_privileges", routerPrivileges, []need{hasTable}},
		{"other_slots", otherSlots, nil},
	}
}

func pendingIndex(f Facts) []Finding {
	layout, create := f.Pipeline.Layout, "CREATE INDEX CONCURRENTLY"
	switch {
	case f.lacks(layout.Seq) || f.lacks(layout.Status):
		return notChecked("see columns")
	case f.Database.Table.PendingIndexed:
		return nil
	case f.Database.Table.Partitioned: // PostgreSQL refuses CONCURRENTLY there.
		create = "CREATE INDEX"
	}
	return found(Fail, run("%s ON %s (%s) WHERE %s = 'PENDING';", create, f.table(), quoted(layout.Seq), quoted(layout.Status)),
		"%s has no index of its pending rows, so each poll reads the whole table", f.table())
}

func outboxTable(f Facts) (findings []Finding) {
	if f.Database.Table == nil {
		return found(Fail, do("Run the outbox.sql that `outbox-router init` writes, or correct database.table."),
			"database %s has no table %s", f.Database.Sample.Server.Database, f.table())
	}
	for _, unlogged := range f.Database.Table.Unlogged {
		findings = append(findings, found(Fail, run("ALTER TABLE %s SET LOGGED;", unlogged), "%s is unlogged, so its rows never reach the WAL", unlogged)...)
	}
	return findings
}

func outboxColumns(f Facts) (findings []Finding) {
	for _, column := range f.Pipeline.Columns {
		if f.lacks(column) {
			findings = append(findings, found(Fail, do("Set source.layout, or give the table's own name for it under source.columns."),
				"%s has no column %s, so no row is a whole event", f.table(), quoted(column))...)
		}
	}
	layout := f.Pipeline.Layout
	if f.Pipeline.Polls && !f.hasSeq() {
		findings = append(findings, found(Fail, f.addColumn(table.AddSeq(f.table().String(), layout.Seq)),
			"%s has no whole-number seq column, which polling needs for its order", f.table())...)
	}
	if f.Pipeline.MarkPublished && f.lacks(layout.Status) {
		findings = append(findings, found(Fail, f.addColumn(table.AddStatus(f.table().String(), layout.Status, f.Pipeline.Polls)),
			"%s has no status column, in which to mark the rows that were sent", f.table())...)
	}
	return findings
}

func (f Facts) hasSeq() bool {
	return table.IsInteger(f.Database.Table.Columns[f.Pipeline.Layout.Seq].Type)
}

func seqNumbers(f Facts) []Finding {
	const own = "Add a column `" + table.SeqDefinition + "`, which rewrites the table, and name it in source.columns.seq."
	switch seq, name := f.Database.Seq, quoted(f.Pipeline.Layout.Seq); {
	case !f.hasSeq():
	case !seq.Distinct && f.Pipeline.Polls:
		return found(Fail, do(own), "column %s may repeat or be NULL, and polling marks rows by it, so the router waits", name)
	case !seq.Distinct:
		return found(Fail, do("Set source.columns.seq: none, and take any baseline by created_at.").then("Or: "+own),
			"column %s may repeat or be NULL, so a baseline by it leaves out new events, and two repaired rows can share one dead letter", name)
	case seq.Cached != "":
		return found(Fail, run("%s", seq.Uncache()),
			"sessions draw the numbers of column %s ahead, so polling, snapshots and repairs send a key's events out of order", name)
	}
	return nil
}

// addColumn offers a statement only for a name that the configuration gives and the table has free.
func (f Facts) addColumn(a table.Addition) remedy {
	if a.Column == "" || !f.lacks(a.Column) {
		return do("%s", a.NameIt())
	}
	return run("%s", a.SQL).then("Give the table's own name for it as source.columns." + a.Part + ", or run this. " + a.Caution)
}

func rowSize(f Facts) []Finding {
	switch {
	case f.lacks(f.Pipeline.Layout.Payload):
		return notChecked("see columns")
	case f.Database.Table.SizeChecked:
		return nil
	}
	types := map[string]string{}
	for name, column := range f.Database.Table.Columns {
		if types[name] = column.Type; f.choice("binary.handling.mode", "") == "hex" {
			types[name] = "text" // as which a bytea is in hex too
		}
	}
	return found(Advice, run("%s", f.Pipeline.AddSizeCheck(types)),
		"no constraint limits the payload's size, and one record over 1 MiB stops the connector at every restart")
}

func connectorPrivileges(f Facts) []Finding {
	role, name := f.Database.Debezium, quoted(f.debeziumRole())
	switch {
	case role == nil && f.Connect.Properties == nil:
		return notChecked("the connector's role is not known")
	case role == nil:
		create := run("CREATE ROLE %s LOGIN REPLICATION;\n%s", name, strings.Join(f.missingGrants(Role{Name: f.debeziumRole()}), "\n"))
		return found(Fail, create.then("Run this, and give the role its password."), "the connector's role %s does not exist", name)
	case role.Superuser && role.Login:
		return found(Advice, setInConnector("database.user", f.Pipeline.DebeziumRole()).then("The outbox.sql of `outbox-router init` creates that role."),
			"the connector logs in as the superuser %s, so whoever can configure it owns the server", name)
	}
	missing := f.missingGrants(*role)
	if !role.Login || !role.Replication {
		missing = append(missing, fmt.Sprintf("ALTER ROLE %s LOGIN REPLICATION;", name))
	}
	return f.privilegeFindings(*role, missing, "stream the outbox and take its snapshot")
}

func routerPrivileges(f Facts) []Finding {
	role := f.Database.Router
	missing := f.missingGrants(role)
	var denied []string
	for _, column := range f.marked() {
		if !f.lacks(column) && !f.Database.Table.Columns[column].MayUpdate {
			denied = append(denied, quoted(column))
		}
	}
	if len(denied) > 0 {
		missing = append(missing, fmt.Sprintf("GRANT UPDATE (%s) ON %s TO %s;", strings.Join(denied, ", "), f.table(), quoted(role.Name)))
	}
	return f.privilegeFindings(role, missing, "work with the outbox")
}

// marked lists the columns that the router writes, where the table has them.
func (f Facts) marked() (columns []string) {
	if f.Pipeline.MarkPublished {
		columns = append(columns, f.Pipeline.Layout.Status, f.Pipeline.Layout.PublishedAt, "last_error")
	}
	if f.Pipeline.Polls {
		columns = append(columns, "attempt_count", "next_attempt_at")
	}
	return columns
}

func (f Facts) missingGrants(role Role) (statements []string) {
	grant := func(has bool, what string) {
		if !has {
			statements = append(statements, fmt.Sprintf("GRANT %s TO %s;", what, quoted(role.Name)))
		}
	}
	grant(role.Connect, "CONNECT ON DATABASE "+quoted(f.Database.Sample.Server.Database))
	grant(role.Usage, "USAGE ON SCHEMA "+quoted(f.Pipeline.Schema))
	grant(role.Select, "SELECT ON "+f.table().String())
	return statements
}

func (f Facts) privilegeFindings(role Role, missing []string, job string) (findings []Finding) {
	if len(missing) > 0 {
		findings = found(Fail, run("%s", strings.Join(missing, "\n")), "role %s lacks privileges that it needs to %s", quoted(role.Name), job)
	}
	if f.Database.Table.RowSecurity && !role.BypassRLS {
		findings = append(findings, found(Advice, run("ALTER ROLE %s BYPASSRLS;", quoted(role.Name)).then("Run this, unless a policy shows it every row."),
			"row-level security can hide events from role %s without an error", quoted(role.Name))...)
	}
	return findings
}
