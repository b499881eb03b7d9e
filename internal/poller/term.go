package poller

import (
	"cmp"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/internal/table"
	"github.com/outboxrouter/outbox-router/internal/waits"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

const (
	// The pause between empty polls grows with the time since the last event, between these.
	shortestPause = 5 * time.Millisecond
	longestPause  = 250 * time.Millisecond
	queryTimeout  = time.Minute
)

// A term is the time for which an instance is the elected one.
type term struct {
	*Poller
	member *kgo.Client

	backoffs backoffs
	reading  *reading  // the next batch, while it is being read
	marking  *marking  // the last batch, while it is being marked
	receipts []receipt // what the group's offset says at present

	lettersAt  time.Time
	lettersEnd map[int32]int64 // how far the dead-letter topic has been carried into the table
	ledgerEnd  map[int32]int64 // how far the ledger is known to have read it
}

// A marking runs beside the next batch's reading and sending.
type marking struct {
	receipt receipt
	done    chan error
}

func newTerm(p *Poller, member *kgo.Client) *term {
	return &term{Poller: p, member: member, backoffs: backoffs{}, lettersEnd: map[int32]int64{}}
}

// run polls until stop ends. Work ends what is under way.
func (t *term) run(stop, work context.Context, receipts string) (err error) {
	defer t.clearWaits()
	stop, endReading := context.WithCancel(stop)
	defer endReading()
	t.Letters.Distrust()
	err = cmp.Or(
		t.Waits.Until(stop, lettersWaiter, t.Letters.CatchUp),
		t.Waits.Until(stop, tableWaiter, func(ctx context.Context) error { return t.honour(ctx, receipts) }),
	)
	for lastEvent := time.Now(); err == nil && stop.Err() == nil; {
		began := time.Now()
		var sent bool
		if sent, err = t.turn(stop, work); sent {
			lastEvent = time.Now()
			continue
		}
		// Also twice as long as the poll took, so that rows that wait cannot keep the database busy.
		pause := max(min(time.Since(lastEvent)/20, longestPause), shortestPause, min(2*time.Since(began), time.Second))
		_ = waits.Sleep(stop, pause)
	}
	endReading()
	if t.reading != nil {
		t.awaitRows()
	}
	if marked := t.awaitMarks(); err == nil && marked == nil {
		t.clearReceipts(work)
	}
	return err
}

// turn sends the next batch, if there is one.
func (t *term) turn(stop, work context.Context) (sent bool, err error) {
	if err := t.followLetters(stop, work); err != nil {
		return false, err
	}
	if t.reading == nil {
		t.startReading(stop, nil)
	}
	rows := t.awaitRows()
	if stop.Err() != nil {
		return false, nil
	}
	t.reportWaits()
	admitted := t.backoffs.admit(rows, time.Now())
	if len(admitted) == 0 {
		if len(rows) == 0 && t.marking != nil && len(t.marking.done) > 0 {
			err = t.awaitMarks()
		}
		return false, err
	}
	if suggestsBacklog(admitted) {
		t.startReading(stop, admitted)
	}

	batch := newBatch(admitted)
	round := t.Relay.Decide(work, batch.keys)
	defer t.Relay.Release(round)
	round.Progress = func() relay.Progress { return t.progress(batch.receipt()) }
	if err := t.Relay.Send(work, round); err != nil {
		return false, err
	}
	marks := batch.marks(t.backoffs, time.Now())
	if t.reading != nil {
		t.reading.passedOver = batch.unsentKeys()
	}
	t.reportWaits()
	if err := t.awaitMarks(); err != nil {
		return false, err
	}
	t.mark(work, marks, batch.receipt())
	return true, nil
}

func (t *term) mark(work context.Context, marks []table.Mark, settled receipt) {
	m := &marking{receipt: settled, done: make(chan error, 1)}
	t.marking = m
	go func() {
		m.done <- t.Waits.Until(work, marksWaiter, func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, queryTimeout)
			defer cancel()
			return t.table.Mark(ctx, table.Pending, marks)
		})
	}()
}

func (t *term) awaitMarks() error {
	m := t.marking
	if m == nil {
		return nil
	}
	t.marking = nil
	return <-m.done
}

// clearWaits ends the term's waits. A standby tries none of them again, so it would stay unready.
func (t *term) clearWaits() {
	for _, waiter := range []string{waitingRows, tableWaiter, marksWaiter, lettersWaiter, closedWaiter} {
		t.Waits.Clear(waiter)
	}
	t.Held.Waiting(func(deadletter.Source) bool { return false })
}

func (t *term) reportWaits() {
	if wait, waiting := t.backoffs.worst(); waiting {
		t.Waits.Set(waitingRows, wait)
	} else {
		t.Waits.Clear(waitingRows)
	}
}
