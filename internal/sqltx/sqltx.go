// Package sqltx lets the outbox and the inbox run one statement on either pgx or database/sql.
package sqltx

import (
	"context"
	"database/sql"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"
)

// A Query runs a statement that gives one row of one column, and scans that into result.
type Query[Tx any] func(ctx context.Context, tx Tx, result any, statement string, args ...any) error

// Pgx is the Query of pgx.
func Pgx(ctx context.Context, tx pgx.Tx, result any, statement string, args ...any) error {
	return tx.QueryRow(ctx, statement, args...).Scan(result)
}

// SQL is the Query of database/sql.
func SQL(ctx context.Context, tx *sql.Tx, result any, statement string, args ...any) error {
	return tx.QueryRowContext(ctx, statement, args...).Scan(result)
}

// Table quotes a name of the form table or schema.table.
func Table(name string) string { return pgx.Identifier(strings.Split(name, ".")).Sanitize() }

// PostgreSQL's error codes.
const (
	UndefinedTable        = "42P01"
	UndefinedColumn       = "42703"
	NoUniqueConstraint    = "42P10"
	InsufficientPrivilege = "42501"
)

// State gives the code of an error from the server, or "". The errors of pgx and lib/pq have one.
func State(err error) string {
	var coded interface{ SQLState() string }
	if errors.As(err, &coded) {
		return coded.SQLState()
	}
	return ""
}
