package doctor

import (
	"fmt"
	"strings"
)

func tableChecks() []check {
	return []check{
		{"table", outboxTable, nil},
		{"row_size", rowSize, []need{hasTable}},
		{"connector_privileges", connectorPrivileges, []need{hasTable, plain("database.user")}},
		{"router_privileges", routerPrivileges, []need{hasTable}},
	}
}

func pollingChecks() []check {
	return []check{
		{"table", outboxTable, nil},
		{"pending_index", pendingIndex, []need{hasTable}},
		{"router_privileges", routerPrivileges, []need{hasTable}},
	}
}

func pendingIndex(f Facts) []Finding {
	if f.Database.Table.PendingIndexed {
		return nil
	}
	return found(Fail, run("CREATE INDEX CONCURRENTLY ON %s (seq) WHERE status = 'PENDING';", f.table()),
		"%s has no index of its pending rows, so each poll reads the whole table", f.table())
}

func outboxTable(f Facts) (findings []Finding) {
	if f.Database.Table == nil {
		return found(Fail, do("Run the outbox.sql that `outbox-router init` writes, or correct database.table."),
			"database %s has no table %s", f.Database.Sample.Server.Database, f.table())
	}
	for _, table := range f.Database.Table.Unlogged {
		findings = append(findings, found(Fail, run("ALTER TABLE %s SET LOGGED;", table), "%s is unlogged, so its rows never reach the WAL", table)...)
	}
	return findings
}

func rowSize(f Facts) []Finding {
	if f.Database.Table.SizeChecked {
		return nil
	}
	limit := run("ALTER TABLE %s ADD CHECK (octet_length(to_json(payload::text)::text) <= 900000) NOT VALID;", f.table())
	return found(Advice, limit, "no constraint limits the payload's size, and one record over 1 MiB stops the connector at every restart")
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
	if f.Pipeline.MarkPublished && !role.MarkAsPublished {
		missing = append(missing, fmt.Sprintf("GRANT UPDATE (status, published_at) ON %s TO %s;", f.table(), quoted(role.Name)))
	}
	return f.privilegeFindings(role, missing, "audit the outbox")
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
