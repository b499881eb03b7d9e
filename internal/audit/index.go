package audit

import (
	"cmp"
	"hash/maphash"
	"slices"
)

// evidence is where a row has been seen.
type evidence uint16

const (
	onTopic      evidence = 1 << iota // a committed record on its target topic
	onTopicAgain                      // more than one
	inLetter                          // an open letter
	inDiscard                         // the mark of a discard
	queued                            // a raw record that the group had not settled, or a pending row of a polled table
	settled                           // an older raw record
	passedOver                        // a snapshot's record of it as PUBLISHED
	leftSlot                          // the slot is known not to hold it
	late                              // its record is a replay or a repair
	onFormer                          // a committed record on a topic that may have been its target before
	byType                            // it names no topic, and the routes choose one
	overtaken                         // its topic may be compacted, and has been sent a later event of its key
	rivalled                          // or one of about its time, which may be later

	// With none of these, a row needs a closer look.
	explained    = onTopic | inLetter | inDiscard | queued
	evidenceBits = 13
)

// An entry is all that is kept of a row: 16 bytes, of which 12 are a hash of its identity.
type entry struct {
	high  uint64 // of the id alone
	low   uint32
	state uint32 // the number of its target topic, then its evidence
}

func (e *entry) has(some evidence) bool { return evidence(e.state)&some != 0 }
func (e *entry) add(found evidence)     { e.state |= uint32(found) }
func (e *entry) remove(found evidence)  { e.state &^= uint32(found) }
func (e *entry) topic() int             { return int(e.state >> evidenceBits) }

func compareIDs(a, b entry) int { return cmp.Compare(a.high, b.high) }

func compareEntries(a, b entry) int {
	if a.high != b.high {
		return cmp.Compare(a.high, b.high)
	}
	return cmp.Compare(a.low, b.low)
}

// An index holds the rows under audit. Add them all, seal it, and only then find them.
type index struct {
	seeds   [2]maphash.Seed
	entries []entry
	topics  []string // by number
	numbers map[string]int
}

func newIndex(rows int) *index {
	return &index{seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}, entries: make([]entry, 0, rows), numbers: map[string]int{}}
}

func (x *index) hash(row identity) entry {
	return entry{high: maphash.String(x.seeds[0], row.id), low: uint32(maphash.Comparable(x.seeds[1], row))}
}

func (x *index) add(row identity, topic string, found evidence) {
	number, known := x.numbers[topic]
	if !known {
		number = len(x.topics)
		x.topics, x.numbers[topic] = append(x.topics, topic), number
	}
	e := x.hash(row)
	e.state = uint32(number)<<evidenceBits | uint32(found)
	x.entries = append(x.entries, e)
}

func (x *index) seal() { slices.SortFunc(x.entries, compareEntries) }

// find gives nil for a row that is not under audit.
func (x *index) find(row identity) *entry {
	compare := compareEntries
	if row.millis == anyTime {
		compare = compareIDs
	}
	if i, found := slices.BinarySearchFunc(x.entries, x.hash(row), compare); found {
		return &x.entries[i]
	}
	return nil
}

func (x *index) note(row identity, found evidence) {
	if e := x.find(row); e != nil {
		e.add(found)
	}
}

// lacking counts the rows that have none of the evidence.
func (x *index) lacking(some evidence) (rows int) {
	for i := range x.entries {
		if !x.entries[i].has(some) {
			rows++
		}
	}
	return rows
}

// unexplained gives the numbers of the topics of such rows, and whether any of them names none itself.
func (x *index) unexplained() (topics map[int]bool, anyByType bool) {
	topics = map[int]bool{}
	for i := range x.entries {
		if e := &x.entries[i]; !e.has(explained) {
			topics[e.topic()], anyByType = true, anyByType || e.has(byType)
		}
	}
	return topics, anyByType
}
