package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/internal/scan"
	"github.com/outboxrouter/outbox-router/router/debezium"
)

// DefaultRepeatLimit is how many earlier events an instance remembers at most, at about 50 bytes each.
const DefaultRepeatLimit = 2_000_000

// A search starts small, since a repeat's original is usually close by.
const firstLookBack, longestLookBack = 1 << 10, 1 << 15

// dropRepeats marks the events that Debezium has sent before. The proof is an equal event at a lower
// offset, which is settled before this one is: with no proof, the event is delivered.
func (s *Stream) dropRepeats(ctx context.Context, l *lane, events []relay.Event) error {
	h, now := l.history, time.Now()
	elsewhere := s.remembered() - len(h.seen)
	full := func() bool { return elsewhere+len(h.seen) >= s.RepeatLimit }
	for i := range events {
		e := &events[i]
		id, offset := e.Identity, e.Origin.Offset
		if id.Fingerprint == (debezium.Fingerprint{}) {
			continue
		}
		if h.lastSuspect < offset && offset < h.checked {
			continue
		}
		lowest, suspect := h.lowestOriginal(id)
		if h.checked = max(h.checked, offset+1); suspect {
			h.lastSuspect = max(h.lastSuspect, offset)
		}
		for suspect && !h.repeats(id, offset) && h.from > max(lowest, h.floor) && !h.cut {
			if full() {
				// One partition's long search must not take the room that another needs for a short one.
				largest := s.largestHistory()
				if len(largest.seen) <= len(h.seen) {
					break
				}
				largest.shed()
				elsewhere = s.remembered() - len(h.seen)
				continue
			}
			if err := s.Waits.Until(ctx, "repeat filter", func(ctx context.Context) error { return s.lookBack(ctx, l, lowest) }); err != nil {
				return err
			}
			now = time.Now()
		}
		if h.repeats(id, offset) {
			e.Outcome = relay.Duplicate
		} else if suspect && (h.cut || h.from > max(lowest, h.floor)) {
			s.metrics.unchecked.Inc()
		}
		h.advance(id, offset, suspect, now)

		switch {
		case full() && (id.Snapshot || e.Outcome == relay.Duplicate):
			// What is remembered is worth more: the rest of the snapshot may repeat it.
			h.cut = h.cut || e.Outcome != relay.Duplicate
			continue
		case full():
			s.largestHistory().shed()
			elsewhere = s.remembered() - len(h.seen)
		}
		h.add(id.Fingerprint, offset)
	}
	return nil
}

func (s *Stream) remembered() (events int) {
	for _, l := range s.lanes {
		if l.history != nil {
			events += len(l.history.seen)
		}
	}
	return events
}

func (s *Stream) largestHistory() (largest *history) {
	for _, l := range s.lanes {
		if l.history != nil && (largest == nil || len(l.history.seen) > len(largest.seen)) {
			largest = l.history
		}
	}
	return largest
}

// lookBack adds the next older stretch of the raw partition to a lane's history.
func (s *Stream) lookBack(ctx context.Context, l *lane, lowest int64) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s cannot be searched for the originals of repeated events: %w", l, err)
		}
	}()
	h := l.history
	ranges, err := scan.Ranges(ctx, s.Admin, l.topic)
	if err != nil {
		return err
	}
	if int(l.id) >= len(ranges) || l.topicID != [16]byte{} && ranges[l.id].TopicID != l.topicID {
		h.cut = true // the topic has been recreated, which the watch deals with
		return nil
	}
	unread := ranges[l.id]
	h.floor = max(h.floor, unread.From) // retention has taken the rest
	h.lookBack = min(max(2*h.lookBack, firstLookBack), longestLookBack, int64(s.RepeatLimit))
	from := max(h.from-h.lookBack, lowest, h.floor)
	for unread.From, unread.To = from, min(h.from, unread.To); !unread.Done(); {
		records, err := unread.Next(ctx, s.Admin)
		if err != nil {
			return err
		}
		batch := &relay.Batch{Events: l.events(s.spareEvents(), records, time.Time{}), Identify: true}
		s.Relay.Release(s.Relay.Decide(ctx, []*relay.Batch{batch}))
		if batch.Wait != nil { // a record that cannot be read yet may be the original
			return errors.New(cmp.Or(batch.Wait.Why, "the schema of an earlier record is being looked up"))
		}
		for i := range batch.Events {
			if e := &batch.Events[i]; e.Identity.Fingerprint != (debezium.Fingerprint{}) {
				h.add(e.Identity.Fingerprint, e.Origin.Offset)
			}
		}
		s.recycle(batch)
	}
	h.from = min(h.from, from)
	return nil
}
