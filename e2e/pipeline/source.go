package pipeline

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/outboxrouter/outbox-router/e2e/await"
	"github.com/outboxrouter/outbox-router/e2e/stack"
)

const routerPassword = "router"

// DebeziumRole is the login that the pipeline's SQL makes for the connector.
func (p *Pipeline) DebeziumRole() string { return p.Name + "_debezium" }

// RouterRole is the login that the pipeline's SQL makes for the router.
func (p *Pipeline) RouterRole() string { return p.Name + "_router" }

// CreateDatabase creates the pipeline's database and opens DB. It then runs the shipped SQL, which
// `init` writes out under the pipeline's name, and gives the roles their passwords.
func (p *Pipeline) CreateDatabase(ctx context.Context) error {
	err := p.onServer(ctx, "CREATE DATABASE "+p.Name)
	if err != nil {
		return err
	}
	if p.DB, err = pgxpool.New(context.WithoutCancel(ctx), p.DatabaseURL(p.Name)+"&pool_max_conns=10"); err != nil {
		return err
	}
	_, err = p.Run(ctx, "init", "-c", "from-init.yaml", "--name", p.Name, "--database", p.DatabaseURL(p.Name), "--brokers", p.Brokers[0])
	if err != nil {
		return err
	}
	sql, err := os.ReadFile(p.Path("outbox.sql"))
	if err != nil {
		return err
	}
	if _, err := p.DB.Exec(ctx, string(sql)); err != nil {
		return fmt.Errorf("running outbox.sql: %w", err)
	}
	return p.onServer(ctx, fmt.Sprintf("ALTER ROLE %s PASSWORD '%s'; ALTER ROLE %s PASSWORD '%s'",
		p.DebeziumRole(), stack.DebeziumPassword, p.RouterRole(), routerPassword))
}

// StartConnector applies the connector, and waits until Debezium has taken its snapshot and streams
// from the slot under the role that the shipped SQL made for it.
func (p *Pipeline) StartConnector(ctx context.Context) error {
	if _, err := p.Run(ctx, "connector", "apply"); err != nil {
		return err
	}
	return await.Until(ctx, "Debezium to stream as "+p.DebeziumRole(), func() error {
		var streams bool
		err := p.DB.QueryRow(ctx, `
			SELECT EXISTS (SELECT FROM pg_replication_slots s JOIN pg_stat_replication r ON r.pid = s.active_pid
			WHERE s.slot_name = $1 AND r.usename = $2 AND r.state <> 'startup')`, p.Name, p.DebeziumRole()).Scan(&streams)
		if err != nil || streams {
			return err
		}
		_, status, err := await.Request(ctx, http.MethodGet, p.connectorURL()+"/status")
		return errors.Join(fmt.Errorf("the connector's status is %s", status), err)
	})
}

// AwaitStoredOffset waits until Connect has stored the connector's position, which it does every 10 s.
// A connector that restarts before that takes a new snapshot, which is in seq order and not in commit order.
func (p *Pipeline) AwaitStoredOffset(ctx context.Context) error {
	return await.Until(ctx, "Connect to store an offset", func() error {
		_, offsets, err := await.Request(ctx, http.MethodGet, p.connectorURL()+"/offsets")
		if err == nil && !strings.Contains(offsets, `"lsn_commit"`) {
			return errors.New(offsets)
		}
		return err
	})
}

// RemoveSource deletes the connector, the slot, the database and the roles, as far as they exist.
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
	// The drop takes the slot along, and is refused until Debezium has let go of it.
	err = await.Until(ctx, "the database to be dropped", func() error {
		return p.onServer(ctx, "DROP DATABASE IF EXISTS "+p.Name+" WITH (FORCE)")
	})
	if err != nil {
		return err
	}
	return p.onServer(ctx, fmt.Sprintf("DROP ROLE IF EXISTS %s, %s, %s_writer", p.DebeziumRole(), p.RouterRole(), p.Name))
}

// onServer runs SQL as the superuser, outside the pipeline's database.
func (p *Pipeline) onServer(ctx context.Context, sql string) error {
	conn, err := pgx.Connect(ctx, p.DatabaseURL("postgres"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql)
	return err
}

func (p *Pipeline) connectorURL() string { return p.ConnectURL + "/connectors/" + p.Name }
