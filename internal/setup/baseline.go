package setup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pgx/v5"

	connectconfig "github.com/outboxrouter/outbox-router/connect-config"
	"github.com/outboxrouter/outbox-router/internal/table"
)

// A Baseline is the newest of the rows that a pipeline leaves alone. At most one field is set.
type Baseline struct {
	Seq       int64     `json:"seq,omitzero"`
	CreatedAt time.Time `json:"created_at,omitzero"`
}

const writersPatience = 30 * time.Second

// TakeBaseline marks the newest row of a table that has some. It returns once the transactions
// that could still commit a row at or below the mark have ended.
func TakeBaseline(ctx context.Context, conn *pgx.Conn, pipeline connectconfig.Pipeline, facts Facts) (Baseline, error) {
	var baseline Baseline
	var inFuture bool
	var err error
	outbox := tableOf(pipeline)
	newest := func(column string) string { return "max(" + pgx.Identifier{column}.Sanitize() + ")" }
	switch seq, createdAt := pipeline.Columns.Seq, pipeline.Columns.CreatedAt; {
	case table.IsInteger(facts.Columns[seq]):
		err = conn.QueryRow(ctx, "SELECT "+newest(seq)+" FROM "+outbox).Scan(&baseline.Seq)
	case facts.Columns[createdAt] != "":
		err = conn.QueryRow(ctx, "SELECT "+newest(createdAt)+", "+newest(createdAt)+" > clock_timestamp() FROM "+outbox).Scan(&baseline.CreatedAt, &inFuture)
	default:
		err = errors.New("no column tells old rows from new; name one with --column seq=NAME or --column created_at=NAME")
	}
	switch {
	case err != nil:
		return Baseline{}, fmt.Errorf("cannot find the newest row of %s: %w", outbox, err)
	case inFuture:
		return Baseline{}, fmt.Errorf("%s has a row created in the future, at %s, so created_at cannot tell old rows from new; "+
			"correct it, or add `seq %s`", outbox, baseline.CreatedAt.Format(time.RFC3339), table.SeqDefinition)
	}
	baseline.CreatedAt = baseline.CreatedAt.UTC()
	return baseline, awaitWriters(ctx, conn, outbox, !baseline.CreatedAt.IsZero())
}

// awaitWriters watches their locks and takes none, so the application never waits for it.
// A default of now() is the time at which a transaction began, so byTime every open one counts as a writer.
func awaitWriters(ctx context.Context, conn *pgx.Conn, outbox string, byTime bool) error {
	var writers []string // NULL at first, which stands for any
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := conn.QueryRow(ctx, `
			SELECT coalesce(array_agg(virtualtransaction), '{}') FROM pg_locks
			WHERE ($2::text[] IS NULL OR virtualtransaction = ANY ($2)) AND (
				mode = 'RowExclusiveLock'
					AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
					AND (relation = to_regclass($1) OR relation IN (SELECT relid FROM pg_partition_tree(to_regclass($1))))
				OR $3 AND locktype = 'virtualxid' AND pid IN (
					SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND usename IS NOT NULL AND pid <> pg_backend_pid()))`,
			outbox, writers, byTime).Scan(&writers)
		if err != nil || len(writers) == 0 {
			return struct{}{}, backoff.Permanent(err)
		}
		return struct{}{}, errors.New("a transaction that may write to it is still open; find it in pg_stat_activity, and try again once it has ended")
	}, backoff.WithBackOff(backoff.NewConstantBackOff(100*time.Millisecond)), backoff.WithMaxElapsedTime(writersPatience))
	if err != nil {
		return fmt.Errorf("cannot take the baseline of %s: %w", outbox, err)
	}
	return nil
}
