// Package setup looks at a database and writes the files of a new pipeline. It changes nothing in
// the database.
package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	connectconfig "github.com/outboxrouter/outbox-router/connect-config"
	"github.com/outboxrouter/outbox-router/internal/table"
	"github.com/outboxrouter/outbox-router/router"
	"github.com/outboxrouter/outbox-router/router/debezium"
)

// Facts are what the database says about a pipeline that is yet to start.
type Facts struct {
	MajorVersion int
	WALLevel     string
	SlotDatabase string            // of a slot that already has the pipeline's name; "" if there is none
	Database     string            // the one inspected
	Columns      map[string]string // name to type; empty if the table does not exist
	Seq          table.Numbering
	HasRows      bool
}

// Inspect gathers the facts.
func Inspect(ctx context.Context, conn *pgx.Conn, pipeline connectconfig.Pipeline) (Facts, error) {
	var facts Facts
	err := conn.QueryRow(ctx, `
		SELECT current_setting('server_version_num')::int / 10000, current_setting('wal_level'), current_database(),
			coalesce((SELECT coalesce(database, '(physical)') FROM pg_replication_slots WHERE slot_name = $1), ''),
			(SELECT jsonb_object_agg(attname, atttypid::regtype::text) FROM pg_attribute
				WHERE attrelid = to_regclass($2) AND attnum > 0 AND NOT attisdropped)`,
		pipeline.Slot, tableOf(pipeline),
	).Scan(&facts.MajorVersion, &facts.WALLevel, &facts.Database, &facts.SlotDatabase, &facts.Columns)
	if err == nil && facts.TableExists() {
		err = conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM "+tableOf(pipeline)+")").Scan(&facts.HasRows)
	}
	if err == nil {
		facts.Seq, err = table.ReadNumbering(ctx, conn, pipeline.Schema, pipeline.Table, pipeline.Columns.Seq)
	}
	if err != nil {
		return Facts{}, fmt.Errorf("cannot inspect the database; give --database a login that may read the table: %w", err)
	}
	return facts, nil
}

// TableExists reports whether there is a table to keep.
func (f Facts) TableExists() bool { return len(f.Columns) > 0 }

// Check says why the pipeline could not work in this database.
func (f Facts) Check(pipeline connectconfig.Pipeline, required []string) error {
	var problems []error
	if f.MajorVersion < 13 {
		problems = append(problems, fmt.Errorf("PostgreSQL %d is too old; 13 or later is needed", f.MajorVersion))
	}
	if f.SlotDatabase != "" && f.SlotDatabase != f.Database {
		problems = append(problems, fmt.Errorf("the slot %s already serves database %s; choose another --name", pipeline.Slot, f.SlotDatabase))
	}
	if seq := pipeline.Columns.Seq; f.Columns[seq] != "" && !f.Seq.Distinct {
		problems = append(problems, fmt.Errorf("column %s may repeat or be NULL, so it cannot serve as seq; name an identity column, or pass --column seq=none", seq))
	} else if f.Columns[seq] != "" && f.Seq.Cached != "" {
		problems = append(problems, fmt.Errorf("sessions draw the numbers of column %s ahead, so it does not give the rows' order; run `%s`", seq, f.Seq.Uncache()))
	}
	missing := slices.DeleteFunc(slices.Clone(required), func(column string) bool { return f.Columns[column] != "" })
	if f.TableExists() && len(missing) > 0 {
		problems = append(problems, fmt.Errorf("%s.%s lacks the columns %s; name the columns that it has for them with --column, or a new table with --table",
			pipeline.Schema, pipeline.Table, strings.Join(missing, ", ")))
	}
	return errors.Join(problems...)
}

// Adapt completes the answers for a table that is not the shipped one. Columns that are set stay.
func (f Facts) Adapt(a *Answers) {
	layout := debezium.EventOutbox()
	if theirs := debezium.EventRouter(); f.Columns[theirs.Columns.Topic] != "" && f.Columns[theirs.Columns.PartitionKey] != "" {
		a.Layout, layout = "eventrouter", theirs
	}
	if a.NewTable = !f.TableExists(); a.NewTable {
		return
	}
	if a.Columns == nil {
		a.Columns = map[string]string{}
	}
	if name := layout.Columns.CreatedAt; name != "" && f.Columns[name] == "" && a.Columns["created_at"] == "" {
		a.Columns["created_at"] = "none"
	}
	if f.Columns[layout.Columns.Seq] != "" && !f.Seq.Distinct && a.Columns["seq"] == "" {
		a.Columns["seq"] = "none"
	}
	switch f.Columns[cmp.Or(a.Columns["payload"], layout.Columns.Payload)] {
	case "bytea":
		a.PayloadEncoding = string(debezium.Base64)
	case "text", "character varying":
		a.PayloadEncoding = string(debezium.Text)
	}
}

// Notes are what the user must see to on the server.
func (f Facts) Notes(pipeline connectconfig.Pipeline) []string {
	notes := []string{}
	if f.WALLevel != "logical" {
		notes = append(notes, "wal_level is "+f.WALLevel+": run `ALTER SYSTEM SET wal_level = logical` and restart PostgreSQL.")
	}
	if f.SlotDatabase != "" {
		notes = append(notes, "The slot "+pipeline.Slot+" exists, and the connector will stream whatever it still holds. "+
			"If it is not this pipeline's, choose another --name.")
	}
	if f.MajorVersion >= 17 {
		return append(notes, "The connector makes a failover slot. To keep it through a failover, set sync_replication_slots, "+
			"hot_standby_feedback and primary_slot_name on the standby, and synchronized_standby_slots on the primary.")
	}
	return append(notes, fmt.Sprintf("PostgreSQL %d has no failover slots (17 does), so a promoted standby will not have the slot.", f.MajorVersion))
}

// TopicsInUse lists up to 100 of the topics that the table's rows name and that a route may have.
func TopicsInUse(ctx context.Context, conn *pgx.Conn, pipeline connectconfig.Pipeline, facts Facts, layout debezium.Layout, reserved []string) ([]string, error) {
	if facts.Columns[layout.Columns.Topic] == "" {
		return nil, nil
	}
	column := pgx.Identifier{layout.Columns.Topic}.Sanitize()
	rows, _ := conn.Query(ctx, "SELECT DISTINCT replace($1, $2, "+column+"::text) FROM "+tableOf(pipeline)+" WHERE "+column+" IS NOT NULL ORDER BY 1 LIMIT 100",
		layout.TopicTemplate, debezium.TopicPlaceholder)
	topics, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return nil, fmt.Errorf("cannot list the table's topics: %w", err)
	}
	return slices.DeleteFunc(topics, func(topic string) bool { return router.CheckTarget(topic, reserved) != nil }), nil
}

func tableOf(pipeline connectconfig.Pipeline) string {
	return pgx.Identifier{pipeline.Schema, pipeline.Table}.Sanitize()
}
