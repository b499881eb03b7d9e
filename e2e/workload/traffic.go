package workload

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"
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

	// Committed hears of every committed row, in commit order, from one goroutine at a time.
	Committed func(n int, row Row)
}

// Run writes the traffic and returns how many rows it rolled back.
func (t Traffic) Run(ctx context.Context, db *pgxpool.Pool) (rolledBack int, err error) {
	run := trafficRun{Traffic: t, db: db}
	group, ctx := errgroup.WithContext(ctx)
	for writer := range uint64(writers) {
		group.Go(func() error { return run.write(ctx, rand.New(rand.NewPCG(writer, 0))) })
	}
	err = group.Wait()
	return int(run.rolledBack.Load()), err
}

type trafficRun struct {
	Traffic

	db                  *pgxpool.Pool
	claimed, rolledBack atomic.Int64
	committing          sync.Mutex // makes the commit order known
}

func (r *trafficRun) write(ctx context.Context, random *rand.Rand) error {
	for {
		size := 1 + random.IntN(maxPerTx)
		end := int(r.claimed.Add(int64(size)))
		first, end := end-size, min(end, r.Events)
		if first >= end {
			return nil
		}
		if random.IntN(rollBackOneIn) == 0 {
			if err := r.transact(ctx, first, end, false); err != nil {
				return err
			}
			r.rolledBack.Add(int64(end - first))
		}
		if err := r.transact(ctx, first, end, true); err != nil {
			return err
		}
		select {
		case <-r.Stop:
			return nil
		case <-time.After(r.Pause):
		}
	}
}

func (r *trafficRun) transact(ctx context.Context, first, end int, commit bool) error {
	var rows []Row
	for n := first; n < end; n++ {
		rows = append(rows, r.Row(n))
	}
	tx, err := r.db.Begin(ctx)
	if err != nil {
		return err
	}
	if err := Insert(ctx, tx, rows...); err != nil || !commit {
		return errors.Join(err, tx.Rollback(ctx))
	}
	r.committing.Lock()
	defer r.committing.Unlock()
	if err := tx.Commit(ctx); err != nil {
		return err
	}
	for i, row := range rows {
		r.Committed(first+i, row)
	}
	return nil
}
