package audit

import (
	"context"
	"hash/maphash"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/internal/letters"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

// A Traced is one event of a trace.
type Traced struct {
	EventID       string    `json:"event_id"`
	EventType     string    `json:"event_type"`
	EventTime     time.Time `json:"event_time,omitzero"`
	CorrelationID string    `json:"correlation_id,omitempty"`
	CausationID   string    `json:"causation_id,omitempty"`
	Depth         int       `json:"depth"` // 0 if its cause is not among the events
	InLoop        bool      `json:"in_loop"`

	Records []Place `json:"records"`
	Letter  *Letter `json:"dead_letter,omitempty"`
}

// A Place is where a record is.
type Place struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

// A Letter is an event's open or discarded letter.
type Letter struct {
	Place
	Reason    event.Reason `json:"reason"`
	Error     string       `json:"error,omitempty"`
	Discarded bool         `json:"discarded"`
}

// A Trace lists related events, each after its cause.
type Trace struct {
	Events []*Traced `json:"events"`
	More   bool      `json:"more"` // it was cut short
}

// Trace finds the events with this event, correlation or trace id, those of the event's correlation,
// their causes, and all that follows from any of them. It reads the topics twice, and keeps 24 bytes
// for each event with a cause or a correlation in between.
func (t *Topology) Trace(ctx context.Context, id string, since time.Time) (Trace, error) {
	topics, err := t.businessTopics(ctx)
	if err != nil {
		return Trace{}, err
	}
	readAll := func(visit func(*kgo.Record)) (err error) {
		for _, topic := range slices.Concat([]string{t.DeadLetterTopic}, topics) {
			if err = t.readSince(ctx, topic, since, eachRecord(visit)); err != nil {
				break
			}
		}
		return err
	}
	g := graph{seed: maphash.MakeSeed(), sought: id}
	if err := readAll(g.add); err != nil {
		return Trace{}, err
	}
	related, more := g.related()
	if len(related) == 0 {
		return Trace{Events: []*Traced{}}, nil
	}
	c := collection{pipeline: t.Pipeline, events: map[identity]*Traced{}, letters: map[string]*Traced{}}
	err = readAll(func(record *kgo.Record) {
		wanted := related[g.hash(header(record, event.HeaderID))]
		if record.Topic == t.DeadLetterTopic {
			c.addLetter(record, wanted)
		} else if wanted {
			traced := c.event(record)
			traced.Records = append(traced.Records, placeOf(record))
		}
	})
	return Trace{Events: arrange(c.found()), More: more}, err
}

// A collection gathers what the records say of the related events.
type collection struct {
	pipeline string
	events   map[identity]*Traced
	letters  map[string]*Traced // by the letter's key
}

func placeOf(record *kgo.Record) Place { return Place{record.Topic, record.Partition, record.Offset} }

func (c *collection) event(record *kgo.Record) *Traced {
	row := ofRecord(record)
	if c.events[row] == nil {
		text := func(name string) string { return string(header(record, name)) }
		c.events[row] = &Traced{
			EventID: row.id, EventType: text(event.HeaderType),
			CorrelationID: text(event.HeaderCorrelationID), CausationID: text(event.HeaderCausationID), Records: []Place{},
		}
		c.events[row].EventTime, _ = time.Parse(time.RFC3339, text(event.HeaderTime)) // it may have none
	}
	return c.events[row]
}

func (c *collection) addLetter(record *kgo.Record, wanted bool) {
	if before := c.letters[string(record.Key)]; before != nil {
		before.Letter = nil
	}
	if letter, ok := letters.Parse(record); wanted && ok && letter.Pipeline == c.pipeline {
		traced := c.event(record)
		traced.Letter = &Letter{placeOf(record), letter.Reason, letter.Error, letter.Format == deadletter.Discarded}
		c.letters[string(record.Key)] = traced
	}
}

func (c *collection) found() (events []*Traced) {
	for _, traced := range c.events {
		events = append(events, traced)
	}
	return events
}
