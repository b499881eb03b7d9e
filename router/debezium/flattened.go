package debezium

import "errors"

// decodeFlattened reads a row that ExtractNewRecordState has taken out of its change event.
func (d *Decoder) decodeFlattened(value []byte, types columnTypes, change *Change) error {
	*change = Change{}
	op, err := d.readBareRow(value, change)
	if err != nil {
		return err
	}
	if op != nil {
		return d.classify(&record{op: op, hasRow: true}, types, change)
	}
	// With no op, only what an insert cannot hold shows that this is an update or an old row.
	d.fill(change, types)
	if change.Skip = d.table.settled(); string(change.Row.Payload) == unavailable {
		change.Skip = Update
	}
	return nil
}

// readBareRow reads a row with the members that the transform's add.fields puts beside its columns.
func (d *Decoder) readBareRow(value []byte, change *Change) (op []byte, err error) {
	deleted := false
	d.in.start(value)
	isRow := d.table.read(&d.in, func(name, value []byte) {
		switch {
		case string(name) == "__source_ts_ms":
			change.CommittedMs = int64(leadingNumber(value))
		case string(name) == "__source_sequence":
			change.Sequence = parseSequence(value)
		case string(name) == "__op":
			op = d.in.textOf(value)
		case string(name) == "__deleted":
			deleted = string(d.in.textOf(value)) == "true"
		case string(name) == BinaryMember && string(value) == "true":
			d.table.encoding = Base64
		case string(name) == BinaryMember:
			d.table.encoding = Text
		}
	})
	if err = d.in.finish(); err == nil && !isRow {
		err = errors.New("the row is not a JSON object")
	}
	if deleted {
		op = []byte("d")
	}
	return op, err
}
