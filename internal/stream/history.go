package stream

import (
	"maps"
	"math"
	"time"

	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/router/debezium"
)

// keepHistory is how long a history that was searched is kept after the last record that needed it.
const keepHistory = 30 * time.Second

// A history is what one raw partition has held, as far back as was needed to tell repeats from
// fresh events. In the steady state that is only the events of the latest sequence.
type history struct {
	bookmark
	seen     map[debezium.Fingerprint]int64 // each event's earliest offset
	from     int64                          // seen holds every event from this offset on
	cut      bool                           // events were left out of seen, for lack of room
	neededAt time.Time
	lookBack int64 // how many offsets the next search reads

	// The events between these offsets were above the mark when first met. A paused lane meets them again.
	lastSuspect, checked int64
}

func newHistory(stored bookmark, next int64) *history {
	return &history{bookmark: stored, seen: map[debezium.Fingerprint]int64{}, from: next}
}

// lowestOriginal gives the lowest offset at which an earlier copy of the event could be.
// It reports false for an event above the mark, which cannot have one.
func (h *history) lowestOriginal(id relay.Identity) (int64, bool) {
	switch sequence := id.Sequence; {
	case id.Snapshot:
		return h.floor, true
	case sequence == debezium.Sequence{}:
		return 0, false
	case sequence == h.mark: // rows of one COPY share a sequence
		return max(h.floor, h.markAt), true
	// The first transaction after a connector's start has no previous commit, and its repeat may have one.
	case sequence.Compare(h.mark) < 0 || h.mark.PreviousCommit == 0 && sequence.LSN <= h.mark.LSN:
		return h.floor, true
	}
	return 0, false
}

func (h *history) repeats(id relay.Identity, offset int64) bool {
	earliest, seen := h.seen[id.Fingerprint]
	return seen && earliest < offset
}

func (h *history) add(id debezium.Fingerprint, offset int64) {
	if earliest, seen := h.seen[id]; !seen || offset < earliest {
		h.seen[id] = offset
	}
}

// advance takes note of an event's sequence. Suspect is whether it could have been a repeat.
func (h *history) advance(id relay.Identity, offset int64, suspect bool, now time.Time) {
	switch {
	case id.Snapshot || suspect && id.Sequence.PreviousCommit == 0 && h.mark.PreviousCommit != 0:
		// The stream may yet bring any transaction that the snapshot has seen, and the repeat of an
		// event that has no previous commit may have any up to its own LSN.
		if covered := (debezium.Sequence{PreviousCommit: id.Sequence.LSN, LSN: math.MaxInt64}); covered.Compare(h.mark) > 0 {
			h.mark, h.markAt = covered, h.floor
		}
		h.neededAt = now
	case suspect && id.Sequence != h.mark:
		h.neededAt = now
	case !suspect:
		if id.Sequence != (debezium.Sequence{}) {
			h.mark, h.markAt = id.Sequence, offset
		}
		if now.Sub(h.neededAt) > keepHistory {
			h.forget(offset)
		}
	}
}

func (h *history) forget(before int64) {
	const small = 8 // clearing costs as much as the map has ever held
	if len(h.seen) > small {
		h.seen = map[debezium.Fingerprint]int64{}
	}
	clear(h.seen)
	h.from, h.cut, h.lookBack = before, false, 0
}

// shed forgets the oldest quarter of the offsets that seen covers.
func (h *history) shed() {
	last := h.from
	for _, offset := range h.seen {
		last = max(last, offset)
	}
	h.from, h.cut = h.from+(last-h.from)/4+1, true
	maps.DeleteFunc(h.seen, func(_ debezium.Fingerprint, offset int64) bool { return offset < h.from })
}
