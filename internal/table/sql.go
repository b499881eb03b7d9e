package table

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// The statements call the table e.

func quote(name string) string { return pgx.Identifier{name}.Sanitize() }

func ref(name string) string { return "e." + quote(name) }

func (t *Table) from() string { return " FROM " + t.quoted + " AS e" }

// text is a column as text, and empty where it is NULL or absent.
func (t *Table) text(name string) string {
	if !t.has(name) {
		return "''"
	}
	return "coalesce(" + ref(name) + "::text, '')"
}

// instant is a time column with its zone. Like Debezium, it takes one that has none as UTC.
func (t *Table) instant(name string) string {
	switch t.typeOf(name) {
	case "timestamp with time zone":
		return ref(name)
	case "timestamp without time zone":
		return "(" + ref(name) + " AT TIME ZONE 'UTC')"
	}
	return "NULL::timestamptz"
}

func literal(at time.Time) string { return "'" + at.UTC().Format(time.RFC3339Nano) + "'::timestamptz" }

// order is that of a snapshot. Rows of one transaction share their time, and lie as they were inserted.
func (t *Table) order() string {
	switch {
	case t.HasSeq():
		return " ORDER BY " + ref(t.Columns.Seq)
	case t.HasTime():
		return " ORDER BY " + ref(t.Columns.CreatedAt) + ", e.ctid"
	}
	return " ORDER BY e.ctid"
}

// A Filter picks among the rows after the baseline. Its zero value picks them all.
type Filter struct {
	Since, Before time.Time // of created_at
	Pending       bool      // only rows with that status
}

func (t *Table) afterBaseline() string {
	switch {
	case t.Baseline.Seq != 0:
		return ref(t.Columns.Seq) + " > " + strconv.FormatInt(t.Baseline.Seq, 10)
	case !t.Baseline.CreatedAt.IsZero():
		return t.instant(t.Columns.CreatedAt) + " > " + literal(t.Baseline.CreatedAt)
	}
	return "true"
}

func (t *Table) conditions(filter Filter) string {
	conditions := "true"
	if !filter.Since.IsZero() {
		conditions += " AND " + t.instant(t.Columns.CreatedAt) + " >= " + literal(filter.Since)
	}
	if !filter.Before.IsZero() {
		conditions += " AND " + t.instant(t.Columns.CreatedAt) + " < " + literal(filter.Before)
	}
	if filter.Pending {
		conditions += " AND " + ref(t.Columns.Status) + " = '" + string(Pending) + "'"
	}
	return conditions
}

func (t *Table) where(filter Filter) string {
	return " WHERE " + t.afterBaseline() + " AND " + t.conditions(filter)
}

func (t *Table) check(filter Filter) error {
	if !t.HasTime() && (!filter.Since.IsZero() || !filter.Before.IsZero()) {
		return fmt.Errorf("table %s has no time column %s, so its rows cannot be picked by age; name one in source.columns.created_at", t.Name, t.Columns.CreatedAt)
	}
	return nil
}

// whereIDs picks the rows whose ids are in $1, by the table's index.
func (t *Table) whereIDs() string {
	return " WHERE " + ref(t.Columns.ID) + " = ANY ($1::text[]::" + t.idType() + "[])"
}

func (t *Table) idType() string { return t.typeOf(t.Columns.ID) }

// possible leaves out the ids that the column cannot hold, such as another producer's.
func (t *Table) possible(ids []string) []string {
	idType := t.idType()
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		var err error
		switch idType {
		case "uuid":
			var parsed pgtype.UUID
			return parsed.Scan(id) != nil || parsed.String() != id
		case "bigint":
			_, err = strconv.ParseInt(id, 10, 64)
		case "integer":
			_, err = strconv.ParseInt(id, 10, 32)
		}
		return err != nil || strings.ContainsRune(id, 0) || strings.ToValidUTF8(id, "") != id
	})
}
