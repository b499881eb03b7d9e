package debezium

import (
	"bytes"
	"encoding/binary"
	"strconv"

	"github.com/outboxrouter/outbox-router/schema"
)

// KeyHolds reports whether a raw record's key is the partition key of its change and nothing else.
// Only then do all events of that key share a raw partition.
func (d *Decoder) KeyHolds(rawKey []byte, change *Change) bool {
	is := func(value []byte) bool {
		return bytes.Equal(value, change.Row.PartitionKey) || len(value) > 0 && bytes.Equal(value, change.writtenKey)
	}
	if is(rawKey) {
		return true
	}
	if fields, ok := bytes.CutPrefix(rawKey, []byte("Struct{")); ok { // StringConverter: Struct{partition_key=ord-1}
		_, value, _ := bytes.Cut(fields, []byte("="))
		return is(bytes.TrimSuffix(value, []byte("}")))
	}
	if _, body, err := schema.Unframe(rawKey); err == nil {
		// A column that may be null, or has a default, comes after the index of its union's branch.
		return avroIs(body, change.Row.PartitionKey) || len(body) > 1 && body[0] <= 2 && avroIs(body[1:], change.Row.PartitionKey)
	}
	d.key.start(rawKey)
	value := d.key.soleValue(true)
	return d.key.finish() == nil && value != nil && is(value)
}

// avroIs reports whether a body is just the key, as an Avro string or integer. That needs no schema.
func avroIs(body, key []byte) bool {
	number, size := binary.Varint(body)
	if size <= 0 {
		return false
	}
	if size == len(body) {
		return strconv.FormatInt(number, 10) == string(key)
	}
	return number == int64(len(key)) && bytes.Equal(body[size:], key)
}

// soleValue reads a scalar, or an object with one, under the converter's schema wrapper or not.
func (r *reader) soleValue(outermost bool) []byte {
	if !r.enter() {
		return r.text()
	}
	var value []byte
	members := 0
	for name, ok := r.member(); ok; name, ok = r.member() {
		switch {
		case outermost && string(name) == "schema":
			r.value()
			continue
		case outermost && string(name) == "payload":
			value = r.soleValue(false)
		default:
			value = r.text()
		}
		members++
	}
	if members != 1 {
		return nil
	}
	return value
}
