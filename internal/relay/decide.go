package relay

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/internal/waits"
	"github.com/outboxrouter/outbox-router/router"
	"github.com/outboxrouter/outbox-router/router/deadletter"
	"github.com/outboxrouter/outbox-router/router/debezium"
)

const (
	// A round lingers this long for look-ups. A slower one parks its batch, and the others go on.
	lookUpLinger = 500 * time.Millisecond
	// Work is shared out in about so many raw bytes at a time.
	chunkBytes = 128 << 10
)

// A worker is the memory that one goroutine decides with.
type worker struct {
	decoder *debezium.Decoder
	change  debezium.Change
	space   router.Workspace
}

// A slot is an event within its batch.
type slot struct {
	batch *Batch
	index int
}

func (s slot) event() *Event { return &s.batch.Events[s.index] }

// Decide decodes, routes and encodes the events on all cores, and looks up what that needs.
// It does not consult held keys: those depend on the round before, so Send applies them.
func (r *Relay) Decide(ctx context.Context, batches []*Batch) *Round {
	round := &Round{Batches: batches, router: r.router.Load(), view: r.facts.view()}
	for _, batch := range batches {
		batch.cut, batch.Wait = len(batch.Events), nil
	}
	slots := round.slots()
	r.decideAll(round, slots)

	deadline := time.Now().Add(lookUpLinger)
	for {
		if slots = doubtful(slots); len(slots) == 0 {
			return round
		}
		r.lookUp(ctx, slots, deadline)
		before := round.view
		round.view = r.facts.view()
		var answered []slot
		for _, s := range slots {
			if e := s.event(); e.doubt != misKeyed && round.view.newer(before, e.Decision.Basis) {
				answered = append(answered, s)
			}
		}
		if len(answered) == 0 {
			break
		}
		r.decideAll(round, answered)
	}
	for _, s := range slots {
		if s.index < s.batch.cut {
			s.batch.stop(s.index, r.waitFor(s.event()))
		}
	}
	return round
}

// slots lists the events that may still be sent, each batch's in order.
func (round *Round) slots() []slot {
	count := 0
	for _, batch := range round.Batches {
		count += batch.cut
	}
	slots := make([]slot, 0, count)
	for _, batch := range round.Batches {
		for i := range batch.cut {
			slots = append(slots, slot{batch, i})
		}
	}
	return slots
}

func doubtful(slots []slot) []slot {
	kept := slots[:0]
	for _, s := range slots {
		if s.event().doubt != certain {
			kept = append(kept, s)
		}
	}
	return kept
}

// decideAll shares the slots out in chunks, so that one busy partition also uses every core.
func (r *Relay) decideAll(round *Round, slots []slot) {
	size := 1
	for _, s := range slots {
		size += len(s.event().Value)
	}
	chunkEvents := max(1, min(len(slots), len(slots)*chunkBytes/size))
	var taken atomic.Int64
	work := func(w *worker) {
		for {
			end := int(taken.Add(int64(chunkEvents)))
			if end-chunkEvents >= len(slots) {
				return
			}
			for _, s := range slots[end-chunkEvents : min(end, len(slots))] {
				r.decide(w, round, s)
			}
		}
	}
	count := max(1, min(runtime.GOMAXPROCS(0), len(slots)/chunkEvents))
	for len(round.workers) < count {
		round.workers = append(round.workers, r.workers.Get().(*worker))
	}
	var helpers sync.WaitGroup
	for _, w := range round.workers[1:count] {
		helpers.Go(func() { work(w) })
	}
	work(round.workers[0])
	helpers.Wait()
}

func (r *Relay) decide(w *worker, round *Round, s slot) {
	e := s.event()
	if e.Skip != "" {
		return
	}
	e.doubt = certain
	if err := r.decode(w, round.view, &e.Input); err != nil {
		e.Decision = router.Decision{}
		e.Decision.Refuse(event.Undecodable, err)
		if missing, ok := errors.AsType[*debezium.SchemaError](err); ok {
			if e.Decision.Basis = missing.Basis; missing.Absence == "" || round.view.readAt(missing.Basis).Before(e.FetchedAt) {
				e.Decision.Action, e.doubt = router.LookUp, unread
			}
		}
		return
	}
	if e.Skip = w.change.Skip; e.Skip != "" {
		return
	}
	e.Identity = Identity{r.prints.Of(&w.change.Row), w.change.Sequence, w.change.Snapshot}
	if s.batch.Identify {
		return
	}
	e.committedMs = w.change.CommittedMs
	e.Decision = round.router.Decide(&w.change.Row, round.view.Facts, &w.space)

	if s.batch.CheckKeys && len(e.Decision.Key) > 0 && !w.decoder.KeyHolds(e.RawKey, &w.change) {
		e.doubt = misKeyed
		return
	}
	r.weigh(round, e)
}

// weigh sets an event's doubt, by how well the facts that its decision rests on are known.
func (r *Relay) weigh(round *Round, e *Event) {
	switch d := &e.Decision; {
	case d.Action == router.Publish && d.GuessedFor != "":
		// A type that is new to us may have a message that was registered a moment ago.
		subject := router.Basis{Kind: router.KindSubject, Name: d.Subject.Name}
		if round.view.readAt(subject).Before(r.facts.firstMet(subject, d.GuessedFor, e.FetchedAt)) && r.facts.outage(subject) == nil {
			d.Basis, e.doubt = subject, unread
		}
	case d.Action == router.Publish || d.Basis.Kind == "":
		e.doubt = certain
	case d.Action == router.LookUp || round.view.readAt(d.Basis).Before(e.FetchedAt):
		e.doubt = unread
	case d.Basis.Configured && (round.view.absent(d.Basis) || d.MissingVersion != 0) &&
		round.view.readAt(d.Basis).Sub(r.facts.neededSince(d.Basis, d.MissingVersion)) < r.patience:
		e.doubt = awaited
	default:
		e.doubt = certain
	}
}

func (r *Relay) decode(w *worker, known *view, input *Input) (err error) {
	if w.decoder == nil {
		w.decoder = debezium.NewDecoder(r.layout)
	}
	w.decoder.Schemas = known.Schemas
	switch input.Format {
	case deadletter.RawRecord:
		err = w.decoder.Decode(input.Value, &w.change)
	case deadletter.TableRow:
		err = w.decoder.DecodeRow(input.Value, &w.change)
	default:
		return fmt.Errorf("format %q is not known to this release; use a newer one", input.Format)
	}
	if replay, row := input.Replay, &w.change.Row; replay != nil {
		if row.ReplayCount = max(replay.Attempts, 1); replay.Payload != nil {
			row.Payload, row.Edited = replay.Payload, true
		}
	}
	return err
}

// Payload gives an input's payload, or nil if it cannot be read.
func (r *Relay) Payload(ctx context.Context, input Input) []byte {
	var w worker
	err := r.decode(&w, r.facts.view(), &input)
	if missing, ok := errors.AsType[*debezium.SchemaError](err); ok {
		r.readAll(ctx, []router.Basis{missing.Basis})
		err = r.decode(&w, r.facts.view(), &input)
	}
	if err != nil {
		return nil
	}
	return w.change.Row.Payload
}

// lookUp starts one read of each fact that the events need, and lingers for those of new events.
func (r *Relay) lookUp(ctx context.Context, slots []slot, deadline time.Time) {
	reads := map[router.Basis]<-chan struct{}{}
	for _, s := range slots {
		switch e := s.event(); {
		case e.doubt == awaited:
			r.facts.refresh(e.Decision.Basis, awaitedMaxAge)
		case e.doubt == unread && s.batch.Retry:
			r.facts.refresh(e.Decision.Basis, 0)
		case e.doubt == unread && reads[e.Decision.Basis] == nil:
			reads[e.Decision.Basis] = r.facts.refresh(e.Decision.Basis, 0)
		}
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	for _, done := range reads {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}

func (r *Relay) waitFor(e *Event) waits.Wait {
	if e.doubt == misKeyed {
		return waits.Wait{Unready: true, Why: fmt.Sprintf("raw topic %[1]s has several partitions and its records are not keyed by %[2]s, "+
			"so their order is lost before the router sees them. Set the connector's message.key.columns to <schema>.<table>:%[2]s. "+
			"To drain the records already there, run with `source.ordering: none` until the lag is zero, then remove that setting", e.Origin.Topic, r.layout.Columns.PartitionKey)}
	}
	if err := r.facts.outage(e.Decision.Basis); err != nil {
		return waits.Wait{Unready: true, Why: err.Error()}
	}
	if e.doubt == awaited {
		return r.patientWait(e.Decision.Err)
	}
	return waits.Wait{}
}

func (r *Relay) patientWait(absence error) waits.Wait {
	return waits.Wait{Why: fmt.Sprintf("%v. Its events wait for up to %s, then become dead letters", absence, r.patience)}
}
