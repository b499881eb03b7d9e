package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/outboxrouter/outbox-router/e2e/await"
)

const (
	writers       = 8
	maxPerTx      = 50
	rollBackOneIn = 10
)

// Traffic is an application under load: eight writers with transactions of up to 50 events.
// They take no row locks, so one key's events often commit in another order than they were inserted.
// About one transaction in ten is rolled back, and then done again with fresh rows.
type Traffic struct {
	Events int             // how many to commit
	Stop   <-chan struct{} // optional: when closed, ends the traffic early and cleanly
	Pause  time.Duration   // optional: each writer's rest between transactions
	Row    func(n int) Row // makes the nth event, with a fresh id on each call

	// OwnKeys gives each writer its own keys, so that a key's events commit in the order of their seq.
	OwnKeys bool
	// Persist makes a writer try a transaction until it is known to have committed, as across a crash of the database.
	Persist bool

	// Committed hears of every committed row, in its key's commit order, from one goroutine at a time.
	Committed func(n int, row Row)
}

// Run writes the traffic and returns how many rows it rolled back.
func (t Traffic) Run(ctx context.Context, db *pgxpool.Pool) (rolledBack int, err error) {
	run := trafficRun{Traffic: t, db: db}
	group, ctx := errgroup.WithContext(ctx)
	for writer := range uint64(writers) {
		group.Go(func() error { return run.write(ctx, writer) })
	}
	err = group.Wait()
	return int(run.rolledBack.Load()), err
}

type trafficRun struct {
	Traffic

	db                  *pgxpool.Pool
	claimed, rolledBack atomic.Int64
	committing          sync.Mutex // makes the commit order known
	telling             sync.Mutex
}

func (r *trafficRun) write(ctx context.Context, writer uint64) error {
	random := rand.New(rand.NewPCG(writer, 0))
	for {
		size := 1 + random.IntN(maxPerTx)
		end := int(r.claimed.Add(int64(size)))
		first, end := end-size, min(end, r.Events)
		if first >= end {
			return nil
		}
		if random.IntN(rollBackOneIn) == 0 {
			if err := r.transact(ctx, first, r.rows(writer, first, end), false); err != nil {
				return err
			}
			r.rolledBack.Add(int64(end - first))
		}
		if err := r.transact(ctx, first, r.rows(writer, first, end), true); err != nil {
			return err
		}
		select {
		case <-r.Stop:
			return nil
		case <-time.After(r.Pause):
		}
	}
}

func (r *trafficRun) rows(writer uint64, first, end int) (rows []Row) {
	for n := first; n < end; n++ {
		row := r.Row(n)
		if r.OwnKeys {
			row.Key += fmt.Sprint("/", writer)
		}
		rows = append(rows, row)
	}
	return rows
}

func (r *trafficRun) transact(ctx context.Context, first int, rows []Row, commit bool) error {
	if !r.Persist {
		return r.try(ctx, first, rows, commit)
	}
	return await.Until(ctx, "a transaction", func() error { return r.try(ctx, first, rows, commit) })
}

func (r *trafficRun) try(ctx context.Context, first int, rows []Row, commit bool) error {
	const uniqueViolation = "23505"
	tx, err := r.db.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback(ctx) //nolint:errcheck // a transaction that cannot be rolled back does not commit either
	err = Insert(ctx, tx, rows...)
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	committedBefore := r.Persist && refused && refusal.Code == uniqueViolation // and the answer was lost
	if err != nil && !committedBefore || !commit {
		return err
	}
	if !r.OwnKeys {
		r.committing.Lock()
		defer r.committing.Unlock()
	}
	if !committedBefore {
		if err := tx.Commit(ctx); err != nil {
			return err
		}
	}
	r.telling.Lock()
	defer r.telling.Unlock()
	for i, row := range rows {
		r.Committed(first+i, row)
	}
	return nil
}
