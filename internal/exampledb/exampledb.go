// Package exampledb gives the libraries' Example tests their PostgreSQL. A test in e2e/ starts one
// with the shipped tables and runs them; without it they are only compiled.
package exampledb

import (
	"context"
	"flag"
	"os"

	"github.com/jackc/pgx/v5/pgxpool"
)

// Not DATABASE_URL: the examples write events, and a developer's own database must not get them.
const variable = "OUTBOX_EXAMPLE_DATABASE"

// Require leaves out the examples that match the pattern if there is no database. Call it in TestMain.
func Require(pattern string) {
	if os.Getenv(variable) == "" {
		Must(flag.Set("test.skip", pattern))
	}
}

// URL is the database's address.
func URL() string { return os.Getenv(variable) }

// Pool connects to the database.
func Pool() *pgxpool.Pool {
	pool, err := pgxpool.New(context.Background(), URL())
	Must(err)
	return pool
}

// Must panics on an error.
func Must(err error) {
	if err != nil {
		panic(err)
	}
}
