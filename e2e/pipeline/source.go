package pipeline

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/outboxrouter/outbox-router/e2e/await"
	"github.com/outboxrouter/outbox-router/e2e/stack"
)

// Roles of the shipped SQL.
const (
	debeziumRole   = "outbox_debezium"
	routerRole     = "outbox_router"
	routerPassword = "router"
)

// CreateDatabase creates the pipeline's database, runs the shipped SQL in it and opens DB.
func (p *Pipeline) CreateDatabase(ctx context.Context) error {
	shipped, err := os.ReadFile(filepath.Join(p.Root, "connect-config", "outbox.sql"))
	if err != nil {
		return err
	}
	admin, err := pgx.Connect(ctx, p.DatabaseURL("postgres"))
	if err != nil {
		return err
	}
	defer admin.Close(ctx)
	// Roles belong to the whole server, so pipelines take turns, until this connection closes.
	if _, err := admin.Exec(ctx, "SELECT pg_advisory_lock(1)"); err != nil {
		return err
	}
	if _, err := admin.Exec(ctx, "CREATE DATABASE "+p.Name); err != nil {
		return err
	}
	if p.DB, err = pgxpool.New(context.WithoutCancel(ctx), p.DatabaseURL(p.Name)+"&pool_max_conns=10"); err != nil {
		return err
	}
	if _, err := p.DB.Exec(ctx, string(shipped)); err != nil {
		return fmt.Errorf("running the shipped SQL: %w", err)
	}
	_, err = admin.Exec(ctx, fmt.Sprintf("ALTER ROLE %s PASSWORD '%s'; ALTER ROLE %s PASSWORD '%s'",
		debeziumRole, stack.DebeziumPassword, routerRole, routerPassword))
	return err
}

// StartConnector applies the connector, and waits until Debezium has taken its snapshot and streams
// from the slot under the role that the shipped SQL made for it.
func (p *Pipeline) StartConnector(ctx context.Context) error {
	if _, err := p.Run(ctx, "connector", "apply"); err != nil {
		return err
	}
	return await.Until(ctx, "Debezium to stream as "+debeziumRole, func() error {
		var streams bool
		err := p.DB.QueryRow(ctx, `
			SELECT EXISTS (SELECT FROM pg_replication_slots s JOIN pg_stat_replication r ON r.pid = s.active_pid
			WHERE s.slot_name = $1 AND r.usename = $2 AND r.state <> 'startup')`, p.Name, debeziumRole).Scan(&streams)
		if err != nil || streams {
			return err
		}
		_, status, err := await.Request(ctx, http.MethodGet, p.connectorURL()+"/status")
		return errors.Join(fmt.Errorf("Connect says %s", status), err) //nolint:staticcheck // Connect is a name
	})
}

// RemoveSource deletes the connector, the slot and the database, as far as they exist.
func (p *Pipeline) RemoveSource(ctx context.Context) error {
	err := await.Until(ctx, "the connector to be deleted", func() error {
		status, body, err := await.Request(ctx, http.MethodDelete, p.connectorURL())
		if err == nil && status != http.StatusNoContent && status != http.StatusNotFound {
			return errors.New(body)
		}
		return err
	})
	if err != nil {
		return err
	}
	admin, err := pgx.Connect(ctx, p.DatabaseURL("postgres"))
	if err != nil {
		return err
	}
	defer admin.Close(ctx)
	// The drop takes the slot along, and is refused until Debezium has let go of it.
	return await.Until(ctx, "the database to be dropped", func() error {
		_, err := admin.Exec(ctx, "DROP DATABASE IF EXISTS "+p.Name+" WITH (FORCE)")
		return err
	})
}

func (p *Pipeline) connectorURL() string { return p.ConnectURL + "/connectors/" + p.Name }
