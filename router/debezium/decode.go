package debezium

import (
	"errors"
	"fmt"
	"strconv"
)

// unavailable is what Debezium writes in place of a large value that an UPDATE left out of the WAL.
const unavailable = "__debezium_unavailable_value"

// A Decoder reads JSON change events, with or without the converter's embedded schema.
// The zero value is ready. It serves one goroutine at a time.
type Decoder struct {
	in reader
}

// envelope is what the members of one JSON object said, in whatever order they came.
type envelope struct {
	members  int
	op       []byte
	status   []byte // of a transaction marker
	hasTime  bool
	hasRow   bool
	rowState []byte // the row's status column
	flatRow  bool
}

// Decode reads a raw record's value. The change borrows from value and from the decoder, until the next call.
func (d *Decoder) Decode(value []byte, change *Change) error {
	*change = Change{}
	if value == nil || string(value) == "null" {
		change.Skip = Tombstone
		return nil
	}
	d.in.start(value)
	var found envelope
	if d.in.enter() {
		found = d.envelope(change, true)
	} else {
		d.in.value()
	}
	if err := d.in.finish(); err != nil {
		return err
	}
	return classify(&found, change)
}

// DecodeRow reads a row that was taken from the table, written as a change event's after member would be.
func (d *Decoder) DecodeRow(value []byte, change *Change) error {
	*change = Change{}
	d.in.start(value)
	d.row(change, new(envelope))
	return d.in.finish()
}

func (d *Decoder) envelope(change *Change, outermost bool) envelope {
	var found, wrapped envelope
	var hasSchema, wraps, wrapsNull bool
	for name, ok := d.in.member(); ok; name, ok = d.in.member() {
		found.members++
		switch string(name) {
		case "op":
			d.once(&found.op, name)
		case "after":
			d.row(change, &found)
		case "source":
			d.source(change)
		case "status":
			found.status = d.in.text()
		case "payload":
			if outermost && d.in.enter() {
				wrapped, wraps = d.envelope(change, false), true
			} else {
				wrapsNull = string(d.in.value()) == "null"
			}
		default:
			hasSchema = hasSchema || string(name) == "schema"
			found.hasTime = found.hasTime || string(name) == "ts_ms"
			found.flatRow = found.flatRow || string(name) == "event_type"
			d.in.value()
		}
	}
	isWrapper := outermost && hasSchema && found.members == 2
	switch {
	case isWrapper && wraps:
		return wrapped
	case isWrapper && wrapsNull:
		change.Skip = Tombstone
	case wraps:
		return envelope{flatRow: found.flatRow}
	}
	return found
}

func (d *Decoder) row(change *Change, found *envelope) {
	if !d.in.enter() {
		d.in.value()
		return
	}
	found.hasRow = true
	row := &change.Row
	for name, ok := d.in.member(); ok; name, ok = d.in.member() {
		switch string(name) {
		case "id":
			d.once(&row.ID, name)
		case "aggregate_type":
			d.once(&row.AggregateType, name)
		case "aggregate_id":
			d.once(&row.AggregateID, name)
		case "event_type":
			d.once(&row.EventType, name)
		case "event_version":
			d.once(&row.EventVersion, name)
		case "topic":
			d.once(&row.Topic, name)
		case "partition_key":
			d.once(&row.PartitionKey, name)
		case "payload":
			d.once(&row.Payload, name)
		case "headers":
			d.once(&row.Headers, name)
		case "created_at":
			d.once(&row.CreatedAt, name)
		case "status":
			d.once(&found.rowState, name)
		default:
			d.in.value()
		}
	}
}

func (d *Decoder) once(text *[]byte, name []byte) {
	if *text != nil {
		d.in.refuse(fmt.Errorf("the record has %s twice", name))
	}
	*text = d.in.text()
}

func (d *Decoder) source(change *Change) {
	if !d.in.enter() {
		d.in.value()
		return
	}
	for name, ok := d.in.member(); ok; name, ok = d.in.member() {
		switch value := d.in.value(); string(name) {
		case "ts_ms":
			change.CommittedMs, _ = strconv.ParseInt(string(value), 10, 64) // only a metric needs it
		case "sequence":
			change.Sequence = parseSequence(value)
		}
	}
}

func classify(found *envelope, change *Change) error {
	switch string(found.op) {
	case "c", "r":
		return classifyRow(found, change)
	case "u":
		change.Skip = Update
	case "d":
		change.Skip = Delete
	case "t":
		change.Skip = Truncate
	case "m":
		change.Skip = Message
	case "":
		return classifyOther(found, change)
	default:
		return errors.New("the change event's op is none of c, r, u, d, t and m")
	}
	return nil
}

func classifyRow(found *envelope, change *Change) error {
	change.Snapshot = string(found.op) == "r"
	switch {
	case !found.hasRow:
		return errors.New("the change event has no row in its after member")
	case change.Snapshot && string(found.rowState) == "PUBLISHED":
		change.Skip = Published
	case string(change.Row.Payload) == unavailable:
		return errors.New("the payload is Debezium's placeholder for a value that it could not read; insert events, do not update them")
	}
	return nil
}

func classifyOther(found *envelope, change *Change) error {
	switch {
	case change.Skip != "":
	case found.flatRow:
		return errors.New("the record is a bare row, not a change event; remove the ExtractNewRecordState transform from the connector")
	case found.hasTime && found.members == 1:
		change.Skip = Heartbeat
	case string(found.status) == "BEGIN" || string(found.status) == "END":
		change.Skip = Transaction
	default:
		return errors.New("the record is not a Debezium change event: it has no op; only the connector should write to the raw topic")
	}
	return nil
}
