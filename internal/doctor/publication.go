package doctor

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

func publicationChecks() []check {
	exists := []need{hasTable, plain("publication.name"), hasPublication}
	return []check{
		{"publication", publishesEvents, []need{hasTable, plain("publication.name")}},
		{"publication_scope", publicationScope, exists},
		{"partition_root", partitionRoot, exists},
		{"replica_identity", replicaIdentity, exists},
		{"heartbeat_query", heartbeatQuery, append(reads("heartbeat.action.query", "database.user"), exists...)},
	}
}

func hasPublication(f Facts) error {
	if f.Database.Publication == nil {
		return errors.New("there is no publication")
	}
	return nil
}

func (f Facts) createPublication() string {
	return "CREATE PUBLICATION " + quoted(f.publication()) + " FOR TABLE " + f.table().String() +
		" WITH (publish = 'insert', publish_via_partition_root = true);"
}

func (f Facts) alterPublication(change string) remedy {
	return run("ALTER PUBLICATION %s %s;", quoted(f.publication()), change)
}

// publishToo keeps what the publication has, which other tables may rely on.
func (f Facts) publishToo(operation string) remedy {
	operations, publication := []string{"insert"}, f.Database.Publication
	if publication.Update || operation == "update" {
		operations = append(operations, "update")
	}
	if publication.Delete {
		operations = append(operations, "delete")
	}
	return f.alterPublication("SET (publish = '" + strings.Join(operations, ", ") + "')")
}

const repairAfterwards = "Run this, and then `outbox-router verify --repair` for the events that were left out."

func publishesEvents(f Facts) []Finding {
	publication, name := f.Database.Publication, quoted(f.publication())
	if publication == nil {
		create := run("%s", f.createPublication())
		if f.Database.Sample.Slot != nil {
			create = create.then("Run this. If the connector then still misses it, its slot is older than the publication: run `outbox-router connector recover`.")
		}
		return found(Fail, create, "publication %s does not exist", name)
	}
	i := slices.IndexFunc(publication.Tables, func(table Published) bool {
		return table.Outbox && (!publication.ViaRoot || table.Relation == f.table()) // A partition alone keeps its own name.
	})
	switch {
	case !publication.Insert:
		return found(Fail, f.publishToo("insert").then(repairAfterwards), "publication %s leaves out inserts", name)
	case i < 0 && publication.AllTables: // An unlogged table, or a partitioned one without partitions.
		return notChecked("publication %s has no part of %s", name, f.table())
	case i < 0:
		return found(Fail, f.alterPublication("ADD TABLE "+f.table().String()).then(repairAfterwards), "publication %s leaves out %s", name, f.table())
	}
	table := publication.Tables[i]
	whole := run("BEGIN;\nALTER PUBLICATION %[1]s DROP TABLE %[2]s;\nALTER PUBLICATION %[1]s ADD TABLE %[2]s;\nCOMMIT;", name, f.table()).then(repairAfterwards)
	if table.RowFilter != "" {
		return found(Fail, whole, "publication %s leaves out the events that do not match %s", name, table.RowFilter)
	}
	for _, column := range f.carried() {
		if table.Columns != nil && !slices.Contains(table.Columns, column) {
			return found(Fail, whole, "publication %s leaves out the column %s", name, quoted(column))
		}
	}
	return nil
}

func publicationScope(f Facts) []Finding {
	publication, name := f.Database.Publication, quoted(f.publication())
	outboxAlone := !slices.ContainsFunc(publication.Tables, func(table Published) bool { return !table.Outbox })
	switch {
	case publication.AllTables:
		narrow := run("BEGIN;\nDROP PUBLICATION %s;\n%s\nCOMMIT;", name, f.createPublication()).then("Run this, unless another reader uses the publication.")
		return found(Fail, narrow, "publication %s is FOR ALL TABLES, so every change is decoded, and any table without a primary key can refuse updates and deletes", name)
	case outboxAlone && (publication.Update || publication.Delete):
		return found(Advice, f.alterPublication("SET (publish = 'insert')"), "publication %s sends updates or deletes, which are no events", name)
	}
	return nil
}

func partitionRoot(f Facts) []Finding {
	if !f.Database.Table.Partitioned || f.Database.Publication.ViaRoot {
		return nil
	}
	return found(Fail, f.alterPublication("SET (publish_via_partition_root = true)").then(repairAfterwards),
		"%s is partitioned, and its rows are published under their partitions' names, which the connector ignores", f.table())
}

func replicaIdentity(f Facts) (findings []Finding) {
	publication := f.Database.Publication
	if !publication.Update && !publication.Delete {
		return nil
	}
	for _, published := range publication.Tables {
		for _, table := range published.Unidentified {
			findings = append(findings, found(Fail, run("ALTER TABLE %s REPLICA IDENTITY FULL;", table),
				"%s has no replica identity, so under this publication the application's own updates or deletes fail", table)...)
		}
	}
	return findings
}

var tableWrite = regexp.MustCompile(`(?i)^(insert|update)\s+(?:into\s+|only\s+)?((?:[\pL\w.$]|"[^"]+")+)`)

func heartbeatQuery(f Facts) []Finding {
	const symptom = "so the slot holds WAL while the outbox is idle and other databases write"
	query, emit := f.property("heartbeat.action.query"), setInConnector("heartbeat.action.query", "SELECT pg_logical_emit_message(true, 'heartbeat', '')")
	write := tableWrite.FindStringSubmatch(query)
	switch {
	case query == "":
		return found(Fail, emit, "the connector has no heartbeat.action.query, %s", symptom)
	case strings.Contains(strings.ToLower(query), "pg_logical_emit_message"):
		return nil
	case write == nil:
		return notChecked("heartbeat.action.query is no plain INSERT, UPDATE or pg_logical_emit_message")
	}
	operation, target, publication := strings.ToLower(write[1]), write[2], f.Database.Publication
	i := slices.IndexFunc(publication.Tables, func(table Published) bool { return table.isNamed(target) })
	switch {
	case i < 0:
		return found(Fail, f.alterPublication("ADD TABLE "+target), "the heartbeat writes to %s, which is not in the publication, %s", target, symptom)
	case operation == "insert" && !publication.Tables[i].MayInsert, operation == "update" && !publication.Tables[i].MayUpdate:
		return found(Fail, run("GRANT SELECT, INSERT, UPDATE ON %s TO %s;", publication.Tables[i].Relation, quoted(f.debeziumRole())),
			"the connector may not write its heartbeat to %s, %s", target, symptom)
	case !publication.Update && (operation == "update" || strings.Contains(strings.ToLower(query), "do update")):
		return found(Fail, f.publishToo("update"), "the heartbeat updates %s, and the publication leaves out updates, %s", target, symptom)
	}
	return nil
}

// isNamed reports whether a name in SQL, with or without its schema, can mean this table.
func (r Relation) isNamed(sql string) bool {
	parts := strings.Split(sql, ".")
	for i, part := range parts {
		if parts[i] = strings.Trim(part, `"`); parts[i] == part {
			parts[i] = strings.ToLower(part)
		}
	}
	return slices.Equal(parts, []string{r.Name}) || slices.Equal(parts, []string{r.Schema, r.Name})
}
