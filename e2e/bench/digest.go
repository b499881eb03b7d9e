package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A digest sums up records, so that millions can be compared without being kept. Two digests are
// equal if each key of each route has the same records in the same order.
type digest struct {
	Records                    int
	IDs, Headers, Values, Ties uint64
}

// An entry is what counts of one record. Its parts are hashes.
type entry struct{ place, id, headers, value uint64 }

func newEntry(route string, key, id []byte, headers uint64, value []byte) entry {
	return entry{mix(xxhash.Sum64String(route), xxhash.Sum64(key)), xxhash.Sum64(id), headers, xxhash.Sum64(value)}
}

func mix(a, b uint64) uint64 {
	var both [16]byte
	binary.LittleEndian.PutUint64(both[:], a)
	binary.LittleEndian.PutUint64(both[8:], b)
	return xxhash.Sum64(both[:])
}

// hashHeaders ignores their order, and the trailing zeros of event_time.
func hashHeaders(headers []kgo.RecordHeader) (sum uint64) {
	for _, h := range headers {
		if h.Key == "event_time" && bytes.ContainsRune(h.Value, '.') {
			h.Value = bytes.TrimSuffix(bytes.TrimRight(h.Value, "Z0"), []byte("."))
		} else if h.Key == "event_time" {
			h.Value = bytes.TrimSuffix(h.Value, []byte("Z"))
		}
		sum += mix(xxhash.Sum64String(h.Key), xxhash.Sum64(h.Value))
	}
	return sum
}

// A tally makes a digest. Different keys may be added from different goroutines.
type tally struct {
	digest

	mu    sync.Mutex
	ranks map[uint64]uint64 // by place: how many records it has had
}

func (t *tally) add(e entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ranks == nil {
		t.ranks = map[uint64]uint64{}
	}
	t.ranks[e.place]++
	t.Records++
	t.IDs += e.id
	t.Headers += mix(e.id, e.headers)
	t.Values += mix(e.id, e.value)
	t.Ties += mix(e.id, mix(e.place, t.ranks[e.place]))
}

// differsFrom says in what a digest is not the wanted one, or returns nil.
func (d digest) differsFrom(want digest) error {
	if d.Records != want.Records {
		return fmt.Errorf("there are %d records, not %d", d.Records, want.Records)
	}
	if d.IDs != want.IDs {
		return fmt.Errorf("the %d records have other ids than the events", d.Records)
	}
	var wrong []string
	if d.Headers != want.Headers {
		wrong = append(wrong, "headers")
	}
	if d.Values != want.Values {
		wrong = append(wrong, "values")
	}
	if d.Ties != want.Ties {
		wrong = append(wrong, "keys, topics or order")
	}
	if len(wrong) > 0 {
		return fmt.Errorf("some records have wrong %s", strings.Join(wrong, " and wrong "))
	}
	return nil
}
