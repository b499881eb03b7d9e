package deadletter

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/outboxrouter/outbox-router/event"
)

// A Place is where a letter's latest record is in the dead-letter topic.
type Place struct {
	Partition int32
	Offset    int64 // Unread until the record has been read back
}

// Unread is the offset of a letter that this process has written and not yet read.
const Unread = -1

func (p Place) compare(other Place) int {
	return cmp.Or(cmp.Compare(p.Partition, other.Partition), cmp.Compare(p.Offset, other.Offset))
}

// A Hold stands for one topic and key within one Ledger. Zero is none.
type Hold uint64

// An Entry is all that a ledger knows of an open letter.
type Entry struct {
	Origin Origin
	Place  Place
	Hold   Hold
	Holds  bool // later events of its topic and key wait behind it
	Held   bool // it is a letter only because of an earlier one
}

// A Ledger knows which of one pipeline's letters are open, and which keys they hold. It keeps about
// 100 bytes for each and none of their content. It is safe for concurrent use.
type Ledger struct {
	seed  maphash.Seed
	count atomic.Int64 // lets the usual case, no open letter, pass without the lock

	mu        sync.Mutex
	sources   []Source
	sourceIDs map[Source]int32
	nodes     nodes
	index     map[uint64]link // by a hash of the origin
	chains    map[Hold]chain
	released  map[Hold]Version // chains that start with a held letter, and since when
	version   Version
}

// NewLedger returns an empty ledger.
func NewLedger() *Ledger {
	l := &Ledger{seed: maphash.MakeSeed()}
	l.Clear()
	return l
}

// Clear forgets every letter.
func (l *Ledger) Clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sources, l.sourceIDs, l.nodes = nil, map[Source]int32{}, nodes{}
	l.index, l.chains, l.released = map[uint64]link{}, map[Hold]chain{}, map[Hold]Version{}
	l.count.Store(0)
}

// Len is the number of open letters.
func (l *Ledger) Len() int { return int(l.count.Load()) }

// Entry describes an open letter whose record is at the given place.
func (l *Ledger) Entry(letter *Letter, at Place) Entry {
	entry := Entry{Origin: letter.Origin, Place: at, Holds: letter.Holds, Held: letter.Reason == event.Held}
	if letter.Holds || len(letter.Key) > 0 {
		entry.Hold = l.hold(letter.TargetTopic, letter.Key)
	}
	return entry
}

func (l *Ledger) hold(topic string, key []byte) Hold {
	return Hold(max(maphash.Comparable(l.seed, [2]uint64{maphash.String(l.seed, topic), maphash.Bytes(l.seed, key)}), 1))
}

// Open records a letter, in place of any earlier state of it, and gives that state.
func (l *Ledger) Open(entry Entry) (before Entry, wasOpen bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, at := l.find(entry.Origin); at != 0 {
		before, wasOpen = l.entry(at), true
	}
	l.open(entry)
	return before, wasOpen
}

// TakeBack undoes the Open of a letter that was not written; before is nil if it replaced nothing.
// What has been read from the topic since then stands: another instance may have written the same letter.
func (l *Ledger) TakeBack(origin Origin, before *Entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch _, at := l.find(origin); {
	case at == 0 || l.nodes.at(at).placeOffset != Unread:
	case before != nil:
		l.open(*before)
	default:
		l.close(origin)
	}
}

func (l *Ledger) open(entry Entry) {
	source, known := l.sourceIDs[entry.Origin.Source]
	if !known {
		kept := entry.Origin.Source
		kept.Topic = strings.Clone(kept.Topic)
		source = int32(len(l.sources))
		l.sources, l.sourceIDs[kept] = append(l.sources, kept), source
	}
	id := l.identify(source, entry.Origin)
	at := l.index[id]
	if at == 0 {
		at = l.nodes.add(node{source: source, offset: entry.Origin.Offset, timeMs: entry.Origin.TimeMs})
		l.index[id] = at
		l.count.Add(1)
	}
	n := l.nodes.at(at)
	n.partition, n.placeOffset = int16(entry.Place.Partition), entry.Place.Offset
	if n.hold != entry.Hold || n.holds != entry.Holds || n.held != entry.Held {
		l.unchain(at)
		n.hold, n.holds, n.held = entry.Hold, entry.Holds, entry.Held
		l.enchain(at)
	}
}

// Close forgets a letter, if it is open.
func (l *Ledger) Close(origin Origin) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.close(origin)
}

func (l *Ledger) close(origin Origin) {
	if id, at := l.find(origin); at != 0 {
		l.unchain(at)
		l.nodes.remove(at)
		delete(l.index, id)
		l.count.Add(-1)
	}
}

// Find gives an event's open letter, if it has one.
func (l *Ledger) Find(origin Origin) (Entry, bool) {
	if l.Len() == 0 {
		return Entry{}, false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, at := l.find(origin); at != 0 {
		return l.entry(at), true
	}
	return Entry{}, false
}

// Places lists where the wanted letters are, in the topic's order.
func (l *Ledger) Places(wanted func(Entry) bool) []Place {
	l.mu.Lock()
	defer l.mu.Unlock()
	places := make([]Place, 0, len(l.index))
	for _, at := range l.index {
		if entry := l.entry(at); entry.Place.Offset != Unread && wanted(entry) {
			places = append(places, entry.Place)
		}
	}
	slices.SortFunc(places, Place.compare)
	return places
}

// PlacesToReplay is Places, but those letters of a key that hold nothing come in the order of their
// events. No chain keeps that order for them, and one that fails again moves to the topic's end.
// The places make as few passes over the topic as that allows.
func (l *Ledger) PlacesToReplay(wanted func(Entry) bool) []Place {
	l.mu.Lock()
	defer l.mu.Unlock()
	type turn struct {
		place Place
		key   Hold // zero if it needs no ordering here
		at    link
		pass  int32
	}
	turns := make([]turn, 0, len(l.index))
	for _, at := range l.index {
		if entry := l.entry(at); entry.Place.Offset != Unread && wanted(entry) {
			if entry.Holds {
				entry.Hold = 0
			}
			turns = append(turns, turn{place: entry.Place, key: entry.Hold, at: at})
		}
	}
	slices.SortFunc(turns, func(a, b turn) int {
		if a.key != b.key || a.key == 0 {
			return cmp.Compare(a.key, b.key)
		}
		return l.origin(a.at).Compare(l.origin(b.at))
	})
	for i := 1; i < len(turns); i++ {
		if before, this := turns[i-1], &turns[i]; this.key != 0 && this.key == before.key {
			if this.pass = before.pass; this.place.compare(before.place) < 0 {
				this.pass++
			}
		}
	}
	slices.SortFunc(turns, func(a, b turn) int { return cmp.Or(cmp.Compare(a.pass, b.pass), a.place.compare(b.place)) })
	places := make([]Place, len(turns))
	for i := range turns {
		places[i] = turns[i].place
	}
	return places
}

func (l *Ledger) identify(source int32, origin Origin) uint64 {
	return maphash.Comparable(l.seed, [3]int64{int64(source), origin.Offset, origin.TimeMs})
}

func (l *Ledger) find(origin Origin) (id uint64, at link) {
	source, known := l.sourceIDs[origin.Source]
	if !known {
		return 0, 0
	}
	id = l.identify(source, origin)
	if at = l.index[id]; at == 0 || l.nodes.at(at).offset != origin.Offset {
		return 0, 0
	}
	return id, at
}

func (l *Ledger) origin(at link) Origin {
	n := l.nodes.at(at)
	return Origin{l.sources[n.source], n.offset, n.timeMs}
}

func (l *Ledger) entry(at link) Entry {
	n := l.nodes.at(at)
	return Entry{l.origin(at), n.place(), n.hold, n.holds, n.held}
}
