package table

import "fmt"

// SeqDefinition is that of a column which can serve as seq. It is not UNIQUE, which a partitioned table would refuse.
const SeqDefinition = "BIGINT GENERATED ALWAYS AS IDENTITY"

// An Addition gives a table one of the columns that the router works with.
type Addition struct {
	Part    string // under source.columns
	Column  string // empty if the configuration names none
	SQL     string
	Caution string
}

// AddSeq takes the table's name quoted, and the column's bare.
func AddSeq(table, column string) Addition {
	return Addition{"seq", column, fmt.Sprintf("ALTER TABLE %s ADD %s %s;", table, quote(column), SeqDefinition), "It rewrites the table."}
}

// AddStatus is as AddSeq. A poller would send all pending rows at once, so for it the old ones count as sent.
// Behind Debezium they stay pending: a snapshot would pass over a published row, and a cleanup delete it.
func AddStatus(table, column string, polled bool) Addition {
	if !polled {
		return Addition{
			"status", column, fmt.Sprintf("ALTER TABLE %s ADD %s TEXT NOT NULL DEFAULT 'PENDING';", table, quote(column)),
			"The router then stamps the old rows that it finds on their topics.",
		}
	}
	return Addition{
		"status", column, fmt.Sprintf("ALTER TABLE %s ADD %s TEXT NOT NULL DEFAULT 'PUBLISHED', ALTER %[2]s SET DEFAULT 'PENDING';", table, quote(column)),
		"The rows that are there then count as sent: set any that are not to PENDING.",
	}
}

// NameIt is the step that must come first where the column has no name, or one that is taken.
func (a Addition) NameIt() string {
	return "Set source.columns." + a.Part + " to the name of such a column, or of one to add."
}

// step words an addition for an error.
func (t *Table) step(a Addition) string {
	if a.Column == "" || t.has(a.Column) {
		return a.NameIt()
	}
	return "Run `" + a.SQL + "` " + a.Caution
}
