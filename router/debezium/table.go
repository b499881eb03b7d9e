package debezium

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/outboxrouter/outbox-router/router"
)

// A table holds one row's value for each column that the layout names.
type table struct {
	names []string
	cells []cell // by name; one more at the end stays empty, for the parts that have no column

	id, aggregateType, aggregateID, eventType, eventVersion, topic *cell
	key, payload, headers, tracing, createdAt, status              *cell
	placed                                                         []*cell

	needsTopic bool

	width        int      // how many columns this row has
	encoding     Encoding // of this row's payload, if the row itself says
	placedValues []router.Placed
}

type cell struct {
	index   int
	written []byte // as JSON; nil if the row lacks the column
	text    []byte // nil for NULL too
}

func newTable(layout Layout) table {
	c := layout.Columns
	t := table{names: layout.ColumnsRead()}
	t.cells = make([]cell, len(t.names)+1)
	of := func(name string) *cell {
		index, found := slices.BinarySearch(t.names, name)
		if !found {
			index = len(t.names)
		}
		t.cells[index].index = index
		return &t.cells[index]
	}
	t.id, t.aggregateType, t.aggregateID, t.eventType = of(c.ID), of(c.AggregateType), of(c.AggregateID), of(c.EventType)
	t.eventVersion, t.topic, t.key, t.payload = of(c.EventVersion), of(c.Topic), of(c.PartitionKey), of(c.Payload)
	t.headers, t.tracing, t.createdAt, t.status = of(c.Headers), of(c.Tracing), of(c.CreatedAt), of(c.Status)
	// Only the usual column is optional. Under a misspelt name every row would take its type's first route.
	t.needsTopic = c.Topic != "" && c.Topic != EventOutbox().Columns.Topic &&
		(layout.TopicTemplate == "" || strings.Contains(layout.TopicTemplate, TopicPlaceholder))
	for _, placement := range layout.Placements {
		t.placed = append(t.placed, of(placement.Column))
	}
	return t
}

// read takes the next value as a row, if it is an object. Other sees the members that are not the layout's.
func (t *table) read(in *reader, other func(name, value []byte)) bool {
	if !in.enter() {
		in.value()
		return false
	}
	t.width, t.encoding = 0, ""
	for i := range t.cells {
		t.cells[i].written, t.cells[i].text = nil, nil
	}
	for name, ok := in.member(); ok; name, ok = in.member() {
		t.width++
		switch value, c := in.value(), t.find(name); {
		case c == nil && other != nil:
			other(name, value)
		case c == nil:
		case c.written != nil:
			in.refuseRepeat(name)
		default:
			c.written, c.text = value, in.textOf(value)
		}
	}
	return true
}

func (t *table) find(name []byte) *cell {
	for i, known := range t.names {
		if known == string(name) {
			return &t.cells[i]
		}
	}
	return nil
}

// couldBeEvent is false for a row as narrow as those of Debezium's own tables, with no payload.
func (t *table) couldBeEvent() bool { return t.payload.written != nil || t.width > 3 }

// settled says why an old row is not sent again, if its status is final.
func (t *table) settled() Skip {
	switch string(t.status.text) {
	case "PUBLISHED":
		return Published
	case "DISCARDED":
		return Discarded
	}
	return ""
}

// fill turns the row that was just read into an event. What cannot be read becomes the row's Flaw,
// so that its letter still has a key to hold.
func (d *Decoder) fill(change *Change, types columnTypes) {
	t, row := &d.table, &change.Row
	scalar := func(c *cell) []byte { return scalarText(c, types.of(c)) }
	row.ID, row.PartitionKey, change.writtenKey = scalar(t.id), scalar(t.key), t.key.text
	row.BareKey = len(t.key.text) > 0 && t.key.written[0] != '"'
	row.AggregateType, row.AggregateID = scalar(t.aggregateType), scalar(t.aggregateID)
	row.EventType, row.EventVersion = scalar(t.eventType), scalar(t.eventVersion)
	row.Topic, row.Headers = d.topic(scalar(t.topic)), t.headers.text
	if t.tracing.text != nil {
		row.Traceparent, row.Tracestate = d.traceContext(t.tracing.text)
	}
	var topicErr, payloadErr, timeErr, placedErr error
	if t.needsTopic && t.topic.written == nil {
		topicErr = fmt.Errorf("the row has no column %s; correct source.columns.topic, or set it to none", d.layout.Columns.Topic)
	}
	encoding := cmp.Or(t.encoding, types.of(t.payload).encoding, d.layout.Payload)
	row.Payload, payloadErr = d.payload(encoding)
	row.NullPayload, row.BinaryPayload = string(t.payload.written) == "null", encoding != "" && encoding != Text
	row.CreatedAt, timeErr = d.time(t.createdAt.text, types.of(t.createdAt))

	t.placedValues = t.placedValues[:0]
	for i, c := range t.placed {
		placement := d.layout.Placements[i]
		if c.written == nil {
			placedErr = fmt.Errorf("the row has no column %s, which source.placements names", placement.Column)
			continue
		}
		t.placedValues = append(t.placedValues, router.Placed{Name: placement.Name, Envelope: placement.Envelope, Text: scalar(c), JSON: c.written})
	}
	row.Placed, row.Flaw = t.placedValues, cmp.Or(topicErr, payloadErr, timeErr, placedErr)
}

func (d *Decoder) topic(column []byte) []byte {
	template := d.layout.TopicTemplate
	if template == "" || template == TopicPlaceholder {
		return column
	}
	before, after, usesColumn := strings.Cut(template, TopicPlaceholder)
	switch {
	case !usesColumn:
		column = nil
	case len(column) == 0:
		return nil
	}
	return d.in.keep(append(append(append(d.in.scratch, before...), column...), after...))
}
