package deadletter

import "container/heap"

// A chain is the open letters of one topic and key, earliest first.
type chain struct{ first, last link }

// A Version is a moment in a ledger's history.
type Version uint64

// Blocker gives the open letter that an event must wait behind, if any. An event that is read a
// second time is not held by its own letter, or by those of later events.
func (l *Ledger) Blocker(topic string, key []byte, origin Origin) (Origin, bool) {
	if l.Len() == 0 {
		return Origin{}, false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	c, held := l.chains[l.hold(topic, key)]
	if !held {
		return Origin{}, false
	}
	first := l.origin(c.first)
	return first, first.Source != origin.Source || first.Compare(origin) < 0
}

// HeldBehind counts the held letters that would follow an open letter if it were closed in its turn.
// It is zero for a letter that is itself held.
func (l *Ledger) HeldBehind(origin Origin) (count int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, at := l.find(origin)
	if at == 0 || l.nodes.at(at).held {
		return 0
	}
	for at = l.nodes.at(at).next; at != 0 && l.nodes.at(at).held; at = l.nodes.at(at).next {
		count++
	}
	return count
}

// Version is the present moment.
func (l *Ledger) Version() Version {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.version
}

// ReleasedHolds lists the keys whose earliest letter is a held one: what blocked it has been closed.
func (l *Ledger) ReleasedHolds() map[Hold]bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	holds := make(map[Hold]bool, len(l.released))
	for hold := range l.released {
		holds[hold] = true
	}
	return holds
}

// Released lists up to limit wanted letters that nothing holds back any more, among the keys that
// were already released at the given version. Each key's come in their order, and all together
// about in the topic's, so that reading them is one pass.
func (l *Ledger) Released(by Version, wanted func(Entry) bool, limit int) []Place {
	l.mu.Lock()
	defer l.mu.Unlock()
	free := func(at link) bool {
		return at != 0 && l.nodes.at(at).held && l.nodes.at(at).placeOffset != Unread && wanted(l.entry(at))
	}
	fronts := &fronts{nodes: &l.nodes}
	for hold, since := range l.released {
		if first := l.chains[hold].first; since <= by && free(first) {
			fronts.links = append(fronts.links, first)
		}
	}
	heap.Init(fronts)
	var places []Place
	for fronts.Len() > 0 && len(places) < limit {
		n := l.nodes.at(fronts.links[0])
		places = append(places, n.place())
		if fronts.links[0] = n.next; free(n.next) {
			heap.Fix(fronts, 0)
		} else {
			heap.Pop(fronts)
		}
	}
	return places
}

// fronts is a heap of each chain's next letter, by place.
type fronts struct {
	nodes *nodes
	links []link
}

func (f *fronts) Len() int      { return len(f.links) }
func (f *fronts) Swap(i, j int) { f.links[i], f.links[j] = f.links[j], f.links[i] }
func (f *fronts) Push(l any)    { f.links = append(f.links, l.(link)) }
func (f *fronts) Pop() any      { f.links = f.links[:len(f.links)-1]; return nil }
func (f *fronts) Less(i, j int) bool {
	return f.nodes.at(f.links[i]).place().compare(f.nodes.at(f.links[j]).place()) < 0
}

func (l *Ledger) enchain(at link) {
	n := l.nodes.at(at)
	if !n.holds {
		return
	}
	c, origin := l.chains[n.hold], l.origin(at)
	// Letters nearly always come last; a first one that was written again comes first.
	before := c.last
	if before != 0 && origin.Compare(l.origin(c.first)) < 0 {
		before = 0
	}
	for before != 0 && origin.Compare(l.origin(before)) < 0 {
		before = l.nodes.at(before).previous
	}
	after := c.first
	if before != 0 {
		after = l.nodes.at(before).next
	}
	l.join(n.hold, before, at)
	l.join(n.hold, at, after)
}

func (l *Ledger) unchain(at link) {
	if n := l.nodes.at(at); n.holds {
		l.join(n.hold, n.previous, n.next)
		n.previous, n.next = 0, 0
	}
}

// join makes two nodes neighbours. Zero stands for either end of the chain.
func (l *Ledger) join(hold Hold, before, after link) {
	c := l.chains[hold]
	if after == 0 {
		c.last = before
	} else {
		l.nodes.at(after).previous = before
	}
	if before != 0 {
		l.nodes.at(before).next = after
		l.chains[hold] = c
		return
	}
	c.first = after
	l.chains[hold] = c
	switch {
	case after == 0:
		delete(l.chains, hold)
		delete(l.released, hold)
	case l.nodes.at(after).held:
		l.version++
		l.released[hold] = l.version
	default:
		delete(l.released, hold)
	}
}
