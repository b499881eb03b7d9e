package debezium

import "bytes"

// KeyHolds reports whether a raw record's key is the partition key and nothing else. Only then do
// all events of that key share a raw partition. It reuses the memory of the last Decode.
func (d *Decoder) KeyHolds(rawKey, partitionKey []byte) bool {
	if bytes.Equal(rawKey, partitionKey) {
		return true
	}
	if fields, ok := bytes.CutPrefix(rawKey, []byte("Struct{")); ok { // StringConverter: Struct{partition_key=ord-1}
		_, value, _ := bytes.Cut(fields, []byte("="))
		return bytes.Equal(bytes.TrimSuffix(value, []byte("}")), partitionKey)
	}
	d.in.start(rawKey)
	value := d.soleValue(true)
	return d.in.finish() == nil && value != nil && bytes.Equal(value, partitionKey)
}

// soleValue reads a scalar, or an object with one, under the converter's schema wrapper or not.
func (d *Decoder) soleValue(outermost bool) []byte {
	if !d.in.enter() {
		return d.in.text()
	}
	var value []byte
	members := 0
	for name, ok := d.in.member(); ok; name, ok = d.in.member() {
		switch {
		case outermost && string(name) == "schema":
			d.in.value()
			continue
		case outermost && string(name) == "payload":
			value = d.soleValue(false)
		default:
			value = d.in.text()
		}
		members++
	}
	if members != 1 {
		return nil
	}
	return value
}
