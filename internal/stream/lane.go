package stream

import (
	"bytes"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/router/deadletter"
	"github.com/outboxrouter/outbox-router/router/debezium"
)

const retryEvery = 100 * time.Millisecond

// A lane is one raw partition that this instance owns.
type lane struct {
	partition
	topicID      [16]byte
	next         int64    // the offset that the next fetch should start at
	history      *history // nil before the first fetch
	parked       *parked
	unreadableAt time.Time // of the last fetch error, while it is on the board

	// Records below firstFetch.end that are fetched again keep their first time. Otherwise each
	// wait for a slow registry would make its answer too old for the records behind it.
	firstFetch fetchMark
}

type fetchMark struct {
	end int64
	at  time.Time
}

// parked is what a paused lane waits with. It keeps only the events that it must; those after
// them are fetched again, so that a pause costs next to no memory.
type parked struct {
	inputs   []relay.Input
	resume   kgo.EpochOffset // all before this is settled, but for inputs
	since    time.Time
	inFlight bool
}

func (l *lane) events(events []relay.Event, records []*kgo.Record, now time.Time) []relay.Event {
	events = slices.Grow(events, len(records))
	source := deadletter.Source{Topic: l.topic, TopicID: l.topicID, Partition: l.id}
	for _, record := range records {
		if record.Attrs.IsControl() {
			continue
		}
		events = events[:len(events)+1]
		input := &events[len(events)-1].Input
		*input = relay.Input{
			Origin: deadletter.Origin{Source: source, Offset: record.Offset, TimeMs: record.Timestamp.UnixMilli()},
			Format: deadletter.RawRecord, RawKey: record.Key, Value: record.Value, FetchedAt: now,
		}
		if record.Offset < l.firstFetch.end {
			input.FetchedAt = l.firstFetch.at
		}
		if slices.ContainsFunc(record.Headers, func(h kgo.RecordHeader) bool { return h.Key == debezium.OldKeyHeader }) {
			input.Skip = debezium.Update
		}
	}
	return events
}

// retries gives a leg for each parked lane that is due to try again.
func (s *Stream) retries() []leg {
	var legs []leg
	for _, l := range s.lanes {
		if p := l.parked; p != nil && !p.inFlight && time.Since(p.since) >= retryEvery {
			p.inFlight = true
			batch := &relay.Batch{Events: s.spareEvents(), CheckKeys: s.checksKeys(l), Retry: true}
			for _, input := range p.inputs {
				batch.Events = append(batch.Events, relay.Event{Input: input})
			}
			legs = append(legs, leg{lane: l, batch: batch, end: p.resume})
		}
	}
	return legs
}

// parkOrResume pauses a leg's lane if an event of it must wait, and resumes it once none does.
func (s *Stream) parkOrResume(g leg) {
	l := g.lane
	only := func() map[string][]int32 { return map[string][]int32{l.topic: {l.id}} }
	waiting, resume := remainder(g.batch.Events)
	if len(waiting) == 0 {
		if l.parked != nil {
			l.parked = nil
			s.paused.Add(-1)
			s.Waits.Clear(l.String())
			s.client.ResumeFetchPartitions(only())
		}
		return
	}

	if wait := g.batch.Wait; wait.Why != "" {
		s.Waits.Set(l.String(), *wait)
	}
	if l.parked != nil {
		l.parked = &parked{inputs: pending(g.batch.Events), resume: g.end, since: time.Now()}
		return
	}
	for i := range waiting {
		waiting[i].RawKey, waiting[i].Value = bytes.Clone(waiting[i].RawKey), bytes.Clone(waiting[i].Value)
	}
	l.parked = &parked{inputs: waiting, resume: kgo.EpochOffset{Epoch: g.end.Epoch, Offset: resume}, since: time.Now()}
	if l.next = resume; resume > l.firstFetch.end {
		l.firstFetch = fetchMark{g.end.Offset, g.batch.Events[len(g.batch.Events)-1].FetchedAt}
	}
	s.paused.Add(1)
	s.client.PauseFetchPartitions(only())
	s.client.SetOffsets(map[string]map[int32]kgo.EpochOffset{l.topic: {l.id: {Epoch: -1, Offset: resume}}})
}

// remainder gives the pending events that cannot simply be fetched again, and the offset after them:
// the first one, and any that a settled event follows, which a second fetch would send twice.
func remainder(events []relay.Event) (waiting []relay.Input, resume int64) {
	last := slices.IndexFunc(events, func(e relay.Event) bool { return e.Outcome == relay.Pending })
	if last < 0 {
		return nil, 0
	}
	for i := last; i < len(events); i++ {
		if events[i].Outcome != relay.Pending {
			last = i
		}
	}
	return pending(events[:last+1]), events[last].Origin.Offset + 1
}

func pending(events []relay.Event) []relay.Input {
	var inputs []relay.Input
	for i := range events {
		if events[i].Outcome == relay.Pending {
			inputs = append(inputs, events[i].Input)
		}
	}
	return inputs
}
