package e2e

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
)

// The harness's own promise: fault tests rely on it.
func TestLonePostgresKeepsCommittedRowsAcrossAKill(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	server := lonePostgres(t, "", "max_slot_wal_keep_size=7MB")
	connect := func() (*pgx.Conn, error) {
		conn, err := pgx.Connect(ctx, server.URL("postgres"))
		if err == nil {
			t.Cleanup(func() { _ = conn.Close(context.WithoutCancel(ctx)) })
		}
		return conn, err
	}
	conn, err := connect()
	check(t, err)
	_, err = conn.Exec(ctx, "CREATE TABLE kept AS SELECT current_setting('max_slot_wal_keep_size') AS size")
	check(t, err)

	check(t, server.Kill(ctx))
	if _, err := connect(); err == nil {
		t.Fatal("the server answers after the kill")
	}
	check(t, server.Start(ctx))

	conn, err = connect()
	check(t, err)
	var size string
	check(t, conn.QueryRow(ctx, "SELECT size FROM kept").Scan(&size))
	if size != "7MB" {
		t.Errorf("the row holds %q, want 7MB", size)
	}
}
