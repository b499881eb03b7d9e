package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/prometheus/procfs"

	"github.com/outboxrouter/outbox-router/e2e/await"
	"github.com/outboxrouter/outbox-router/e2e/pipeline"
	"github.com/outboxrouter/outbox-router/e2e/witness"
	"github.com/outboxrouter/outbox-router/e2e/workload"
)

const (
	databaseCPU figure = "PostgreSQL's CPU µs per event" // from the router's start until all is marked

	sampleOrders = 10_000
	orderColumns = "aggregate_type, aggregate_id, event_type, partition_key, payload, headers"
)

// polling is a pipeline with source.mode: poll. Each run sends to a topic of its own.
type polling struct {
	*pipeline.Pipeline

	lab       *lab
	published int   // rows that the table keeps between runs
	lastSeq   int64 // before the present run
	topics    int
	topic     string // the present run's
}

// measurePolling drains backlogs from an otherwise empty table and from a large one, and times single events.
func (l *lab) measurePolling(ctx context.Context) (err error) {
	small, large := &polling{lab: l}, &polling{lab: l, published: l.events * 10 / 3}
	defer func() { err = errors.Join(err, small.close(ctx), large.close(ctx)) }()
	var drains, trickles []contender
	for _, c := range []struct {
		name, delivery string
		table          *polling
		randomIDs      bool
	}{
		{"poll", "at_least_once", small, false},
		{"poll-large-table", "at_least_once", large, false},
		{"poll-large-table-random-ids", "at_least_once", large, true},
		{"poll-exactly_once", "exactly_once", small, false},
	} {
		if !l.wants(c.name) {
			continue
		}
		if err := c.table.open(ctx); err != nil {
			return err
		}
		draining := contender{name: c.name, run: func(ctx context.Context) (figures, error) { return c.table.drain(ctx, c.delivery, c.randomIDs) }}
		if c.table == small {
			draining.warmUp = draining.untimed
		}
		if drains = append(drains, draining); !c.randomIDs {
			trickles = append(trickles, contender{name: c.name, run: func(ctx context.Context) (figures, error) { return c.table.trickle(ctx, c.delivery) }})
		}
	}
	return errors.Join(l.compare(ctx, table{
		title:   fmt.Sprintf("Polling a backlog of %d rows. The large table also has %d published ones.", small.backlog(), large.published),
		columns: []column{{eventRate, nil}, {cpuRate, nil}, {peak, nil}, {databaseCPU, nil}, {brokerCPU, nil}},
	}, drains), l.compare(ctx, table{
		title:   fmt.Sprintf("Polling at %d events a second for %d s, from before the insert to a committed read; and then with nothing to do.", trickleRate, l.seconds),
		columns: []column{{tailWait, nil}, {medianWait, nil}, {idleCPU, nil}, {idleDatabaseCPU, nil}},
	}, trickles))
}

func (p *polling) backlog() int { return p.lab.events / 5 }

func (p *polling) open(ctx context.Context) (err error) {
	if p.Pipeline != nil {
		return nil
	}
	if p.Pipeline, err = pipeline.New(p.lab.site, fmt.Sprint("poll", time.Now().UnixMilli())); err != nil {
		return err
	}
	if err := errors.Join(p.Configure("source: {mode: poll}"), p.Configure(p.lab.routerConfig), p.CreateDatabase(ctx)); err != nil {
		return err
	}
	log.Printf("making a table with %d published rows", p.published)
	// Their ids cover the whole range, as random ones would, but load in order.
	return p.sql(ctx, workload.LoadSQL, fmt.Sprintf("SELECT add_orders(1, %d)", sampleOrders), "CREATE TABLE samples AS TABLE event_outbox", "TRUNCATE event_outbox",
		fmt.Sprintf(`INSERT INTO event_outbox (id, %s, status)
			SELECT rpad(lpad(to_hex(n * (1::bigint << 32) / (%d + 1)), 8, '0'), 32, '0')::uuid, 'order', 'old', 'OrderPlaced', 'old', '{}', '{}', 'PUBLISHED'
			FROM generate_series(1::bigint, %[2]d) n`, orderColumns, p.published),
		"VACUUM ANALYZE")
}

func (p *polling) close(ctx context.Context) error {
	if p.Pipeline == nil {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	return errors.Join(p.RemoveSource(ctx), p.RemoveTopics(ctx), p.Close())
}

func (p *polling) sql(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := p.DB.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// run makes a new topic, lets fill add rows, and measures a new router. It then checks the topic and the table.
func (p *polling) run(ctx context.Context, delivery string, fill func() error, measure func(*pipeline.Router) error) error {
	p.topics++
	p.topic = fmt.Sprint("orders-", p.topics)
	if err := errors.Join(
		p.Configure(fmt.Sprintf("{delivery: %s, routes: [{topic: %s, schema_file: order.avsc}]}", delivery, p.topic)), p.Apply(ctx),
		p.DB.QueryRow(ctx, "SELECT coalesce(max(seq), 0) FROM event_outbox").Scan(&p.lastSeq), p.lab.settle(), fill(),
	); err != nil {
		return err
	}
	router, err := p.StartRouter(ctx)
	if err != nil {
		return err
	}
	defer router.Kill()
	if err := errors.Join(measure(router), router.Stop(ctx, syscall.SIGTERM)); err != nil {
		return err
	}
	// Otherwise autovacuum would tidy this table during the other's turn.
	tidy := "VACUUM ANALYZE event_outbox"
	if p.published == 0 {
		tidy = "TRUNCATE event_outbox"
	}
	return errors.Join(p.check(ctx), p.Kafka.DeleteTopics(ctx, p.Topic(p.topic)), p.sql(ctx, tidy))
}

func (p *polling) drain(ctx context.Context, delivery string, randomIDs bool) (measured figures, err error) {
	columns, values := "topic, "+orderColumns, "$1, "+orderColumns
	if randomIDs {
		columns, values = columns+", id", values+", gen_random_uuid()"
	}
	var before float64
	err = p.run(ctx, delivery, func() error {
		_, err := p.DB.Exec(ctx, fmt.Sprintf("INSERT INTO event_outbox (%s) SELECT %s FROM (SELECT generate_series(1, $2::int / %d + 1)) AS rounds, samples LIMIT $2",
			columns, values, sampleOrders), p.topic, p.backlog())
		if err := errors.Join(err, p.sql(ctx, "CHECKPOINT")); err != nil {
			return err
		}
		before, err = p.databaseSeconds(ctx)
		return err
	}, func(router *pipeline.Router) error {
		// Under exactly_once the topic's ends count its markers too, which are under 0.5% of it.
		d, err := meter{
			total: int64(p.backlog()), untimed: int64(p.backlog() / 3), process: router.Process, brokers: []procfs.Proc{p.lab.broker},
			progress: func() (int64, error) { return p.lab.written(ctx, p.Topic(p.topic)) },
		}.follow(ctx)
		if err != nil {
			return err
		}
		if err := p.awaitMarks(ctx); err != nil {
			return err
		}
		after, err := p.databaseSeconds(ctx)
		measured = d.figures()
		measured[databaseCPU] = 1e6 * (after - before) / float64(p.backlog())
		return err
	})
	return measured, err
}

// awaitMarks looks at the last row only, which is marked last, so that looking costs nothing.
func (p *polling) awaitMarks(ctx context.Context) error {
	return await.Until(ctx, "the rows to be marked", func() error {
		var status string
		if err := p.DB.QueryRow(ctx, "SELECT status FROM event_outbox ORDER BY seq DESC LIMIT 1").Scan(&status); err != nil || status == "PUBLISHED" {
			return err
		}
		return errors.New("the last is " + status)
	})
}

// check demands each of the run's rows on the topic, once, unaltered and in its key's order, and marked as published.
func (p *polling) check(ctx context.Context) error {
	wanted := witness.NewLedger()
	var row workload.Row
	var headers map[string]string
	rows, _ := p.DB.Query(ctx, `SELECT id::text, aggregate_type, aggregate_id, event_type, event_version, partition_key, payload::text, headers, created_at, status
		FROM event_outbox WHERE seq > $1 ORDER BY seq`, p.lastSeq)
	_, err := pgx.ForEachRow(rows, []any{
		&row.ID, &row.AggregateType, &row.AggregateID, &row.EventType, &row.EventVersion, &row.Key, &row.Payload, &headers, &row.CreatedAt, &row.Status,
	}, func() error {
		if row.Status != "PUBLISHED" {
			return fmt.Errorf("row %s is %s", row.ID, row.Status)
		}
		row.Headers, row.CreatedAt = headers, row.CreatedAt.UTC()
		payload, err := workload.NormalizeOrder(row.Payload)
		wanted.Add(row.Event(payload))
		return err
	})
	if err != nil {
		return err
	}
	id, err := p.SchemaID(ctx, p.topic)
	if err != nil {
		return err
	}
	decode, err := workload.OrderDecoder(id)
	if err != nil {
		return err
	}
	findings, err := wanted.Check(ctx, p.Kafka, p.Topic(p.topic), decode)
	return errors.Join(err, findings.Err())
}

// databaseSeconds is the CPU time of all the server's processes so far, ended ones included.
func (p *polling) databaseSeconds(ctx context.Context) (seconds float64, err error) {
	var backend int
	if err := p.DB.QueryRow(ctx, "SELECT pg_backend_pid()").Scan(&backend); err != nil {
		return 0, err
	}
	all, err := procfs.AllProcs()
	var stats []procfs.ProcStat
	for _, process := range all {
		if stat, err := process.Stat(); err == nil { // otherwise it has ended
			stats = append(stats, stat)
		}
	}
	at := slices.IndexFunc(stats, func(stat procfs.ProcStat) bool { return stat.PID == backend })
	if at < 0 {
		return 0, errors.Join(errors.New("PostgreSQL's processes are not on this machine"), err)
	}
	for _, stat := range stats {
		if server := stats[at].PPID; stat.PID == server || stat.PPID == server {
			stat.UTime += uint(stat.CUTime + stat.CSTime)
			seconds += stat.CPUTime()
		}
	}
	return seconds, nil
}
