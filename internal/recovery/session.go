package recovery

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/outboxrouter/outbox-router/internal/connect"
	"github.com/outboxrouter/outbox-router/internal/slot"
	"github.com/outboxrouter/outbox-router/internal/sqltx"
)

// PasswordVariable is where the shipped connector has its worker find the database password.
const PasswordVariable = "OUTBOX_DB_PASSWORD"

// A session is a replication connection. The snapshot of the slot that it has made lasts as long as it does.
type session struct{ conn *pgconn.PgConn }

// openSession logs in as the database's URL says, or else as the connector, which may always make slots.
func (r *Recovery) openSession(ctx context.Context, connector connect.Properties) (*session, error) {
	login := r.Database.Config.Copy()
	login.RuntimeParams["replication"] = "database"
	conn, err := pgconn.ConnectConfig(ctx, login)
	if err != nil && r.Password != "" {
		login.User, login.Password = connector["database.user"], r.Password
		conn, err = pgconn.ConnectConfig(ctx, login)
	}
	if err != nil {
		return nil, fmt.Errorf("a new slot takes a login with REPLICATION, so nothing was changed. Set %s to the password of %s, "+
			"or give database.url such a login: %w", PasswordVariable, connector["database.user"], err)
	}
	return &session{conn}, nil
}

func (s *session) close(ctx context.Context) { _ = s.conn.Close(ctx) }

// renewSlot gives the position at which the new slot starts, and the snapshot of all that came before.
func (s *session) renewSlot(ctx context.Context, found findings) (start slot.LSN, snapshot string, err error) {
	const undefinedObject = "42704"
	name := pgx.Identifier{found.sample.Name}.Sanitize()
	if _, err := s.conn.Exec(ctx, "DROP_REPLICATION_SLOT "+name+" WAIT").ReadAll(); err != nil && sqltx.State(err) != undefinedObject {
		return 0, "", fmt.Errorf("cannot drop slot %s: %w", name, err)
	}
	options := "EXPORT_SNAPSHOT"
	if found.sample.Server.Version >= 17 && found.properties["slot.failover"] == "true" {
		options = "(SNAPSHOT 'export', FAILOVER true)"
	}
	plugin := pgx.Identifier{found.plugin()}.Sanitize()
	results, err := s.conn.Exec(ctx, "CREATE_REPLICATION_SLOT "+name+" LOGICAL "+plugin+" "+options).ReadAll()
	if err != nil {
		return 0, "", fmt.Errorf("cannot make slot %s; if it took too long, look for an old transaction in pg_stat_activity: %w", name, err)
	}
	made := results[0].Rows[0] // slot_name, consistent_point, snapshot_name, output_plugin
	var high, low slot.LSN
	_, err = fmt.Sscanf(string(made[1]), "%X/%X", &high, &low)
	return high<<32 | low, string(made[2]), err
}
