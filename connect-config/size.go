package connectconfig

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	sizeConstraint = "event_fits_in_1_mb"

	sizeSection = `-- The size check.

-- One record over 1 MiB stops the connector, again at each restart, so such a row must never commit.
-- NOT VALID reads none of the rows that are there. The table is locked until this script commits, and
-- writers queue behind the wait for that lock, so the script gives up early; then run it again.
SET LOCAL lock_timeout = '5s';
DO $size$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = '%s'::regclass AND conname = '%s') THEN
        %s
    END IF;
END
$size$;

`
)

// AddSizeCheck is the statement that gives a table with these columns, from name to type, the
// shipped table's limit on new rows. outbox.sql says how it measures.
func (p Pipeline) AddSizeCheck(columns map[string]string) string {
	unsent := []string{"attempt_count", "next_attempt_at", "published_at", "last_error"}
	var sent []string
	for _, name := range slices.Sorted(maps.Keys(columns)) {
		value := quote(name)
		if columns[name] == "bytea" {
			value = "replace(encode(" + value + ", 'base64'), chr(10), '')"
		}
		if !slices.Contains(unsent, name) {
			sent = append(sent, value)
		}
		if name == p.Columns.Key {
			sent = append(sent, value)
		}
	}
	return fmt.Sprintf(`ALTER TABLE %s ADD CONSTRAINT %s CHECK (current_setting('router.marking', true) IS NOT DISTINCT FROM 'on' OR `+
		`octet_length(concat(%s)) <= 160000 OR octet_length(convert_to(regexp_replace(to_json(concat(%[3]s))::text, `+
		`'[\U00010000-\U0010FFFF]', '123456789012', 'g'), 'UTF8')) <= 1000000) NOT VALID;`, p.quotedTable(), sizeConstraint, strings.Join(sent, ", "))
}
