package audit

import (
	"cmp"
	"hash/maphash"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/event"
)

const mostTraced = 100_000

// A link is an event's ids, hashed. Zero is none.
type link struct{ id, cause, correlation uint64 }

// A graph holds the links of all events, so that a chain of any length costs one reading.
type graph struct {
	seed   maphash.Seed
	sought string

	links        []link
	starts       []uint64 // the events that have the sought id as their trace id
	correlations []uint64 // of the events that have it as their own
}

func (g *graph) hash(id []byte) uint64 {
	if len(id) == 0 {
		return 0
	}
	return maphash.Bytes(g.seed, id)
}

func (g *graph) add(record *kgo.Record) {
	id := header(record, event.HeaderID)
	l := link{g.hash(id), g.hash(header(record, event.HeaderCausationID)), g.hash(header(record, event.HeaderCorrelationID))}
	if l.id == 0 {
		return
	}
	// An event that has no cause and is its own correlation is found by its id alone.
	if l.cause != 0 || l.correlation != l.id && l.correlation != 0 {
		g.links = append(g.links, l)
	}
	traceparent := header(record, event.HeaderTraceparent)
	if string(id) == g.sought || string(event.TraceID(traceparent)) == g.sought || string(traceparent) == g.sought {
		g.starts = append(g.starts, l.id)
	}
	if string(id) == g.sought && l.correlation != 0 {
		g.correlations = append(g.correlations, l.correlation)
	}
}

// related gives the hashed ids of the events to show, and whether there were too many.
func (g *graph) related() (related map[uint64]bool, more bool) {
	related = map[uint64]bool{}
	var found []uint64
	add := func(id uint64) {
		if id != 0 && !related[id] {
			if more = len(found) == mostTraced; !more {
				related[id], found = true, append(found, id)
			}
		}
	}
	for _, id := range slices.Concat(g.starts, g.correlations) {
		add(id)
	}
	sought := g.hash([]byte(g.sought))
	for _, l := range g.links {
		if l.correlation == sought || l.cause == sought || slices.Contains(g.correlations, l.correlation) {
			add(l.id)
		}
	}
	// Up to the first causes, and then down from all.
	id, cause := func(l link) uint64 { return l.id }, func(l link) uint64 { return l.cause }
	for _, way := range []struct{ from, to func(link) uint64 }{{id, cause}, {cause, id}} {
		slices.SortFunc(g.links, func(a, b link) int { return cmp.Compare(way.from(a), way.from(b)) })
		for i := 0; i < len(found); i++ {
			at, _ := slices.BinarySearchFunc(g.links, found[i], func(l link, id uint64) int { return cmp.Compare(way.from(l), id) })
			for ; at < len(g.links) && way.from(g.links[at]) == found[i]; at++ {
				add(way.to(g.links[at]))
			}
		}
	}
	return related, more
}

// arrange puts each event after its cause, and the effects of one cause in the order of their time.
// It sets their depth, and marks those that are among their own causes.
func arrange(events []*Traced) []*Traced {
	slices.SortFunc(events, func(a, b *Traced) int {
		return cmp.Or(a.EventTime.Compare(b.EventTime), cmp.Compare(a.EventID, b.EventID))
	})
	byID := map[string]*Traced{}
	for _, e := range events {
		byID[e.EventID] = cmp.Or(byID[e.EventID], e)
	}
	effects := map[*Traced][]*Traced{}
	for _, e := range events {
		effects[byID[e.CausationID]] = append(effects[byID[e.CausationID]], e)
	}

	arranged, placed := make([]*Traced, 0, len(events)), map[*Traced]bool{}
	var place func(e *Traced, depth int)
	place = func(e *Traced, depth int) {
		if !placed[e] {
			placed[e], e.Depth, arranged = true, depth, append(arranged, e)
			for _, effect := range effects[e] {
				place(effect, depth+1)
			}
		}
	}
	for _, root := range effects[nil] {
		place(root, 0)
	}
	// Whatever no root leads to is in a loop, or follows from one.
	for _, e := range events {
		if placed[e] {
			continue
		}
		for passed := map[*Traced]bool{}; !passed[e]; e = byID[e.CausationID] {
			passed[e] = true
		}
		for member := e; !member.InLoop; member = byID[member.CausationID] {
			member.InLoop = true
		}
		place(e, 0)
	}
	return arranged
}
