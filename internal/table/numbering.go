package table

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// Numbering says how far a column can be trusted as seq. A table of one's own may well have a
// column of that name which counts within each aggregate.
type Numbering struct {
	Distinct bool   // no row lacks a number or shares one: it is NOT NULL, and an identity, a serial or unique by itself
	Cached   string // its sequence, quoted, if sessions draw several numbers ahead and so use them out of order
}

// Uncache is the statement that makes a cached sequence give its numbers in order.
func (n Numbering) Uncache() string { return "ALTER SEQUENCE " + n.Cached + " CACHE 1;" }

// ReadNumbering gives the zero value if there is no such column. It needs no right to the table or its schema.
func ReadNumbering(ctx context.Context, conn *pgx.Conn, schema, table, column string) (n Numbering, err error) {
	err = conn.QueryRow(ctx, `
		SELECT attnotnull AND (seqrelid IS NOT NULL OR EXISTS (
				SELECT FROM pg_index WHERE indrelid = attrelid AND indisunique AND indnkeyatts = 1 AND indkey[0] = attnum AND indpred IS NULL)),
			CASE WHEN seqcache > 1 THEN seqrelid::regclass::text ELSE '' END
		FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace
		LEFT JOIN pg_sequence ON seqrelid IN (
			SELECT objid FROM pg_depend -- of an identity
			WHERE classid = 'pg_class'::regclass AND deptype = 'i' AND refobjid = attrelid AND refobjsubid = attnum
			UNION SELECT refobjid FROM pg_depend JOIN pg_attrdef d ON d.oid = objid -- of a default
			WHERE classid = 'pg_attrdef'::regclass AND adrelid = attrelid AND adnum = attnum AND pg_get_expr(adbin, adrelid) LIKE 'nextval(%')
		WHERE nspname = $1 AND relname = $2 AND attname = $3`, pgx.QueryExecModeExec, schema, table, column).Scan(&n.Distinct, &n.Cached)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return n, fmt.Errorf("cannot read the catalog's entry for column %s: %w", column, err)
	}
	return n, nil
}
