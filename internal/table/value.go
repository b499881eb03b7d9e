package table

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/outboxrouter/outbox-router/router/debezium"
)

// A valueWriter writes rows as Debezium does in a change event's after member. PostgreSQL's
// row_to_json would take several times as long, and on the server that is hardest to scale.
type valueWriter struct {
	selected string // the expressions, each after a comma; they end the statement's list
	members  []member
	end      string
	scratch  []byte
}

type member struct {
	name   []byte // as JSON, with its colon
	isText bool   // otherwise its expression gives JSON
}

func (t *Table) newValueWriter() *valueWriter {
	w := &valueWriter{end: `"` + debezium.BinaryMember + `":` + strconv.FormatBool(t.typeOf(t.Columns.Payload) == "bytea") + "}"}
	var selected strings.Builder
	for _, c := range t.all {
		if c.Name == t.Columns.PublishedAt || c.Name == t.Columns.LastError {
			continue
		}
		expression, isText := t.expression(c)
		selected.WriteString(", " + expression)
		w.members = append(w.members, member{append(appendString(nil, []byte(c.Name)), ':'), isText})
	}
	w.selected = selected.String()
	return w
}

func (t *Table) expression(c column) (sql string, isText bool) {
	switch c.Type {
	case "text", "character varying", "uuid", "json", "jsonb":
		return ref(c.Name), true
	case "bigint", "integer":
		return ref(c.Name), false
	case "bytea":
		return "replace(encode(" + ref(c.Name) + ", 'base64'), chr(10), '')", true
	case "timestamp with time zone", "timestamp without time zone":
		return fmt.Sprintf(`coalesce(to_char(%s AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'), %s::text)`, t.instant(c.Name), ref(c.Name)), true
	}
	return "to_json(" + ref(c.Name) + ")", false
}

// write takes a result's columns in the text format.
func (w *valueWriter) write(columns [][]byte) []byte {
	columns = columns[len(columns)-len(w.members):]
	value := w.scratch[:0]
	value = append(value, '{')
	for i, m := range w.members {
		switch value = append(value, m.name...); {
		case columns[i] == nil:
			value = append(value, "null"...)
		case m.isText:
			value = appendString(value, columns[i])
		default:
			value = append(value, columns[i]...)
		}
		value = append(value, ',')
	}
	value = append(value, w.end...)
	w.scratch = value
	return bytes.Clone(value)
}

// appendString keeps bytes that are not UTF-8, which a database in SQL_ASCII can hold. A JSON
// library would replace them, and the event would be delivered changed.
func appendString(to, text []byte) []byte {
	to = append(to, '"')
	copied := 0
	for i, c := range text {
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		to, copied = append(to, text[copied:i]...), i+1
		if c >= ' ' {
			to = append(to, '\\', c)
		} else if short := strings.IndexByte("\n\r\t\b\f", c); short >= 0 {
			to = append(to, '\\', "nrtbf"[short])
		} else {
			to = fmt.Appendf(to, `\u%04x`, c)
		}
	}
	return append(append(to, text[copied:]...), '"')
}
