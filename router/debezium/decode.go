package debezium

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/outboxrouter/outbox-router/router"
	"github.com/outboxrouter/outbox-router/schema"
)

// unavailable is what Debezium writes in place of a large value that an UPDATE left out of the WAL.
const unavailable = "__debezium_unavailable_value"

// A Decoder reads change events and flattened rows: in Avro, or in JSON with or without the
// converter's embedded schema. It serves one goroutine at a time.
type Decoder struct {
	// Schemas are those of raw records in Avro. Decode asks for one that is missing with a *SchemaError.
	Schemas map[int]*router.RawSchema

	layout   Layout
	table    table
	in, key  reader
	fromAvro []byte

	wrappers  []wrapper
	avroTypes map[*schema.Version]columnTypes
}

// NewDecoder returns a decoder for tables of a layout.
func NewDecoder(layout Layout) *Decoder {
	return &Decoder{layout: layout, table: newTable(layout), avroTypes: map[*schema.Version]columnTypes{}}
}

// record is what the members of one JSON object said, in whatever order they came.
type record struct {
	members    int
	op         []byte
	status     []byte // of a transaction marker
	source     []byte
	hasTime    bool
	hasAfter   bool
	hasRow     bool
	hasPayload bool // the payload column, at the top

	schema, payload []byte // of the converter's wrapper
}

// Decode reads a raw record's value. The change borrows from value and from the decoder, until the next call.
func (d *Decoder) Decode(value []byte, change *Change) error {
	if id, body, err := schema.Unframe(value); err == nil {
		return d.decodeAvro(id, body, change)
	}
	if inner, types, ok := d.unwrapKnown(value); ok && d.decodeJSON(inner, types, change) == nil {
		return nil
	}
	return d.decodeJSON(value, nil, change)
}

// DecodeRow reads a row that was taken from the table, written as a change event's after member would be.
func (d *Decoder) DecodeRow(value []byte, change *Change) error {
	*change = Change{}
	if _, err := d.readBareRow(value, change); err != nil {
		return err
	}
	d.fill(change, nil)
	return nil
}

// decodeJSON has no types for a value that is yet to be taken out of its wrapper, if it has one.
func (d *Decoder) decodeJSON(value []byte, types columnTypes, change *Change) error {
	*change = Change{}
	if value == nil || string(value) == "null" {
		change.Skip = Tombstone
		return nil
	}
	var found record
	d.in.start(value)
	d.readEnvelope(change, &found)
	switch err := d.in.finish(); {
	case err != nil:
		return err
	case types == nil && found.members == 2 && found.schema != nil && found.payload != nil:
		return d.decodeJSON(found.payload, d.learnWrapper(found.schema), change)
	case found.hasPayload && !found.hasAfter:
		return d.decodeFlattened(value, types, change)
	}
	return d.classify(&found, types, change)
}

func (d *Decoder) readEnvelope(change *Change, found *record) {
	if !d.in.enter() {
		d.in.value()
		return
	}
	for name, ok := d.in.member(); ok; name, ok = d.in.member() {
		found.members++
		found.hasPayload = found.hasPayload || string(name) == d.layout.Columns.Payload
		switch string(name) {
		case "op":
			if found.op != nil {
				d.in.refuseRepeat(name)
			}
			found.op = d.in.text()
		case "after":
			if found.hasRow {
				d.in.refuseRepeat(name)
			}
			found.hasAfter, found.hasRow = true, d.table.read(&d.in, nil)
		case "source":
			found.source = d.in.value()
			change.noteSource(found.source)
		case "status":
			found.status = d.in.text()
		case "schema":
			found.schema = d.in.value()
		case "payload":
			found.payload = d.in.value()
		default:
			found.hasTime = found.hasTime || string(name) == "ts_ms"
			d.in.value()
		}
	}
}

// noteSource searches a well-formed source object for its two hints, which costs far less than walking
// its many members. A name in quotes cannot occur within a string, where the quotes would be escaped.
func (c *Change) noteSource(source []byte) {
	c.CommittedMs = int64(leadingNumber(valueOnward(source, `"ts_ms"`)))
	if sequence := valueOnward(source, `"sequence"`); bytes.HasPrefix(sequence, []byte(`"[`)) {
		c.Sequence = parseSequence(sequence)
	}
}

// valueOnward gives the rest of a flat object from a member's value on, or nil.
func valueOnward(object []byte, quotedName string) []byte {
	for found := true; found; {
		_, object, found = bytes.Cut(object, []byte(quotedName))
		if value, isName := bytes.CutPrefix(bytes.TrimSpace(object), []byte(":")); isName {
			return bytes.TrimSpace(value)
		}
	}
	return nil
}

func (d *Decoder) classify(found *record, types columnTypes, change *Change) error {
	switch string(found.op) {
	case "c", "r":
		return d.classifyRow(found, types, change)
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

func (d *Decoder) classifyRow(found *record, types columnTypes, change *Change) error {
	if !found.hasRow {
		return errors.New("the change event has no row in its after member")
	}
	if !d.table.couldBeEvent() {
		if change.Skip = controlTable(found.source); change.Skip != "" {
			return nil
		}
	}
	d.fill(change, types)
	switch change.Snapshot = string(found.op) == "r"; {
	case change.Snapshot && d.table.settled() != "":
		change.Skip = d.table.settled()
	case string(change.Row.Payload) == unavailable:
		return errors.New("the payload is Debezium's placeholder for a value that it could not read; insert events, do not update them")
	}
	return nil
}

// controlTable knows Debezium's own tables by their customary names. The row of any other table
// becomes a dead letter, since it may be an event under column names that were not configured.
func controlTable(source []byte) Skip {
	name, _, _ := bytes.Cut(valueOnward(source, `"table"`), []byte(","))
	words := strings.FieldsFunc(strings.ToLower(string(name)), func(r rune) bool { return !unicode.IsLetter(r) })
	switch {
	case slices.Contains(words, "signal") || slices.Contains(words, "signals"):
		return Signal
	case slices.Contains(words, "heartbeat") || slices.Contains(words, "heartbeats"):
		return Heartbeat
	}
	return ""
}

func classifyOther(found *record, change *Change) error {
	switch {
	case found.hasTime && found.members == 1:
		change.Skip = Heartbeat
	case string(found.status) == "BEGIN" || string(found.status) == "END":
		change.Skip = Transaction
	default:
		return errors.New("the record has no op, as a change event does, and no payload column, as a flattened row does; " +
			"check source.columns.payload, and that only the connector writes to the raw topic")
	}
	return nil
}
