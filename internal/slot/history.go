package slot

import (
	"slices"
	"time"
)

// noise is WAL that says nothing about a reader: an idle server still writes a little, and a
// reader without heartbeats has no cause to confirm it.
const noise = 1 << 20

// A history is samples in time order, and is never empty. All but writeRate need the slot in each.
type history []Sample

func (h history) now() Sample { return h[len(h)-1] }

func (h history) age(sample Sample) time.Duration { return h.now().At.Sub(sample.At) }

func (h history) span() time.Duration { return h.age(h[0]) }

func (h history) last(span time.Duration) history {
	return h[slices.IndexFunc(h, func(s Sample) bool { return h.age(s) <= span }):]
}

// waited is how long, at least, there has been WAL after the position. Unlike a count of bytes, it
// means the same at every write rate.
func (h history) waited(position LSN) time.Duration {
	var waited time.Duration
	if i := slices.IndexFunc(h, func(s Sample) bool { return s.Server.Position > position+noise }); i >= 0 {
		waited = h.age(h[i])
	}
	if server := h.now().Server; server.Checkpoint > position+noise {
		waited = max(waited, server.CheckpointAge)
	}
	return waited
}

// held is how long the condition has been seen to hold without a break, up to now.
func (h history) held(condition func(*State) bool) time.Duration {
	var held time.Duration
	for _, sample := range slices.Backward(h) {
		if !condition(sample.Slot) {
			break
		}
		held = h.age(sample)
	}
	return held
}

// writeRate is the server's recent WAL rate. A short history borrows the last checkpoint as an
// earlier sample, and takes the higher rate, so that neither a lull nor a long calm misleads.
func (h history) writeRate() *float64 {
	recent, server := h.last(patience), h.now().Server
	rate := perSecond(int64(server.Position-recent[0].Server.Position), recent.span())
	if h.span() < patience && server.Checkpoint != 0 {
		sinceCheckpoint := perSecond(*server.bytesSince(server.Checkpoint), server.CheckpointAge)
		if rate == nil || sinceCheckpoint != nil && *sinceCheckpoint > *rate {
			return sinceCheckpoint
		}
	}
	return rate
}

// troughGrowth compares the least WAL retained in the first and the last third of the history,
// each of which must be long enough to hold a trough of the sawtooth.
func (h history) troughGrowth() *float64 {
	third := h.span() / 3
	if third < 2*flushInterval {
		return nil
	}
	early := h[:len(h)-len(h.last(2*third))]
	return perSecond(h.last(third).leastRetained()-early.leastRetained(), 2*third)
}

func (h history) leastRetained() int64 {
	least := h[0].Server.Position - h[0].Slot.Restart
	for _, sample := range h {
		least = min(least, sample.Server.Position-sample.Slot.Restart)
	}
	return int64(least)
}

func perSecond(bytes int64, over time.Duration) *float64 {
	if over < 500*time.Millisecond {
		return nil
	}
	return new(float64(bytes) / over.Seconds())
}
