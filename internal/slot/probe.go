package slot

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const probeTimeout = 5 * time.Second

// Probe takes a sample within five seconds; a failure is the sample's Err. It connects anew each
// time, so that it follows a failover of the address and holds nothing open on the server.
func Probe(ctx context.Context, database *pgx.ConnConfig, name string) Sample {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, database)
	if err != nil {
		return Sample{At: time.Now(), Name: name, Err: fmt.Errorf("cannot connect to PostgreSQL; check that it is up, and database.url: %w", err)}
	}
	defer func() { _ = conn.Close(ctx) }()
	return Read(ctx, conn, name)
}

// Read takes a sample over an open connection. Any login will do.
func Read(ctx context.Context, conn *pgx.Conn, name string) Sample {
	sample := Sample{At: time.Now(), Name: name}
	for _, read := range []func(context.Context, *pgx.Conn) error{sample.readSlots, sample.readServer, sample.readIdentity, sample.readStatistics} {
		if err := read(ctx, conn); err != nil {
			return Sample{At: sample.At, Name: name, Err: fmt.Errorf("cannot read the replication slots: %w", err)}
		}
	}
	return sample
}

// unprepared lets the queries pass a pooler in transaction mode.
const unprepared = pgx.QueryExecModeExec

// readSlots takes the rows as JSON, since nearly every version adds columns.
func (s *Sample) readSlots(ctx context.Context, conn *pgx.Conn) error {
	rows, _ := conn.Query(ctx, `
		SELECT to_jsonb(s) || jsonb_build_object(
			'restart', restart_lsn - '0/0', 'confirmed', confirmed_flush_lsn - '0/0',
			'inactive_for', (extract(epoch FROM now() - (to_jsonb(s)->>'inactive_since')::timestamptz) * 1e9)::bigint)
		FROM pg_replication_slots s ORDER BY restart_lsn, slot_name`, unprepared)
	states, err := pgx.CollectRows(rows, pgx.RowTo[State])
	for _, state := range states {
		if state.Name == s.Name {
			s.Slot = &state
		} else {
			s.Others = append(s.Others, state)
		}
	}
	return err
}

func (s *Sample) readServer(ctx context.Context, conn *pgx.Conn) error {
	server := &s.Server
	err := conn.QueryRow(ctx, `
		SELECT current_setting('server_version_num')::int / 10000, current_database(), pg_is_in_recovery(),
			(CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END - '0/0')::bigint,
			nullif(pg_size_bytes(current_setting('max_slot_wal_keep_size', true)), -1),
			(extract(epoch FROM coalesce(current_setting('idle_replication_slot_timeout', true), '0')::interval) * 1e9)::bigint`, unprepared,
	).Scan(&server.Version, &server.Database, &server.Standby, &server.Position, &server.KeepLimit, (*int64)(&server.IdleTimeout))
	if err == nil && server.Version < 13 {
		return fmt.Errorf("PostgreSQL %d is too old; 13 or later is needed", server.Version)
	}
	return err
}

func (s *Sample) readIdentity(ctx context.Context, conn *pgx.Conn) error {
	server := &s.Server
	err := conn.QueryRow(ctx, `
		SELECT system_identifier, greatest(timeline_id, min_recovery_end_timeline), (redo_lsn - '0/0')::bigint,
			(extract(epoch FROM now() - checkpoint_time) * 1e9)::bigint
		FROM pg_control_system(), pg_control_checkpoint(), pg_control_recovery()`, unprepared,
	).Scan(&server.SystemID, &server.Timeline, &server.Checkpoint, (*int64)(&server.CheckpointAge))
	if err = unlessWithheld(err); err != nil || server.Standby {
		return err
	}
	// After a promotion the control file keeps the old timeline until the next checkpoint.
	return unlessWithheld(conn.QueryRow(ctx,
		`SELECT ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::bigint`, unprepared).Scan(&server.Timeline))
}

func (s *Sample) readStatistics(ctx context.Context, conn *pgx.Conn) error {
	if s.Slot == nil || s.Server.Version < 14 {
		return nil
	}
	err := conn.QueryRow(ctx, `
		SELECT total_bytes, coalesce(s.stats_reset, 'epoch'), coalesce(a.stats_reset, 'epoch')
		FROM pg_stat_replication_slots s, pg_stat_archiver a WHERE slot_name = $1`, unprepared, s.Name,
	).Scan(&s.Slot.DecodedBytes, &s.Slot.StatsReset, &s.Server.StatsSince)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	return unlessWithheld(err)
}

// unlessWithheld forgives a server that refuses a query which the verdict can do without.
func unlessWithheld(err error) error {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.SeverityUnlocalized == "ERROR" {
		return nil
	}
	return err
}
