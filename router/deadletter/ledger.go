package deadletter

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// A Ledger knows which of one pipeline's letters are open, and which keys they hold. It keeps about
// 100 bytes for each and none of their content. It is safe for concurrent use.
type Ledger struct {
	count atomic.Int64 // lets the usual case, no open letter, pass without the lock

	mu      sync.Mutex
	sources map[Source]*Source // shared by all letters of a source
	open    map[position]entry
	queues  map[hold]*queue
}

// position is a compact Origin.
type position struct {
	source *Source
	offset int64
	timeMs int64
}

func (p position) origin() Origin { return Origin{*p.source, p.offset, p.timeMs} }

func (p position) compare(other position) int { return p.origin().Compare(other.origin()) }

type entry struct {
	queue     *queue // nil if the letter holds nothing
	partition int32  // of the dead-letter topic
}

type hold struct{ topic, key string }

// A queue is the open letters of one topic and key, earliest first.
type queue struct {
	hold    hold
	letters []position
}

// NewLedger returns an empty ledger.
func NewLedger() *Ledger {
	return &Ledger{sources: map[Source]*Source{}, open: map[position]entry{}, queues: map[hold]*queue{}}
}

// Len is the number of open letters.
func (l *Ledger) Len() int { return int(l.count.Load()) }

// Open records a letter, kept in the given partition of the dead-letter topic, in place of any earlier state.
func (l *Ledger) Open(letter *Letter, partition int32) {
	l.mu.Lock()
	defer l.mu.Unlock()
	source := l.sources[letter.Origin.Source]
	if source == nil {
		source = &Source{strings.Clone(letter.Origin.Topic), letter.Origin.TopicID, letter.Origin.Partition}
		l.sources[*source] = source
	}
	at := position{source, letter.Origin.Offset, letter.Origin.TimeMs}
	var q *queue
	if letter.Holds {
		q = l.queues[hold{letter.TargetTopic, string(letter.Key)}]
	}
	if old, known := l.open[at]; known && q != nil && old.queue == q {
		l.open[at] = entry{q, partition}
		return
	}
	l.remove(at)
	if letter.Holds {
		if q == nil {
			q = &queue{hold: hold{letter.TargetTopic, string(letter.Key)}}
			l.queues[q.hold] = q
		}
		q.insert(at)
	}
	l.open[at] = entry{q, partition}
	l.count.Store(int64(len(l.open)))
}

// Close forgets a letter, if it is open.
func (l *Ledger) Close(origin Origin) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.remove(position{l.sources[origin.Source], origin.Offset, origin.TimeMs})
	l.count.Store(int64(len(l.open)))
}

// Clear forgets every letter.
func (l *Ledger) Clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.open)
	clear(l.queues)
	l.count.Store(0)
}

// Find gives the partition of the dead-letter topic that keeps an event's open letter, if it has one.
func (l *Ledger) Find(origin Origin) (partition int32, open bool) {
	if l.Len() == 0 {
		return 0, false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	found, open := l.open[position{l.sources[origin.Source], origin.Offset, origin.TimeMs}]
	return found.partition, open
}

// Blocker gives the open letter that an event must wait behind, if any. An event that is read a
// second time is not held by its own letter, or by those of later events.
func (l *Ledger) Blocker(topic string, key []byte, origin Origin) (Origin, bool) {
	if l.Len() == 0 {
		return Origin{}, false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	q := l.queues[hold{topic, string(key)}]
	if q == nil {
		return Origin{}, false
	}
	first := q.letters[0].origin()
	return first, first.Source != origin.Source || first.Compare(origin) < 0
}

func (l *Ledger) remove(at position) {
	q := l.open[at].queue
	delete(l.open, at)
	if q == nil {
		return
	}
	if i := slices.Index(q.letters, at); i == 0 {
		q.letters = q.letters[1:]
	} else {
		q.letters = slices.Delete(q.letters, i, i+1)
	}
	if len(q.letters) == 0 {
		delete(l.queues, q.hold)
	}
}

func (q *queue) insert(at position) {
	i := len(q.letters)
	if i > 0 && q.letters[i-1].compare(at) > 0 {
		i, _ = slices.BinarySearchFunc(q.letters, at, position.compare)
	}
	q.letters = slices.Insert(q.letters, i, at)
}
