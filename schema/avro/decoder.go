package avro

import (
	"encoding/binary"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/strictjson"
)

// AppendJSON implements schema.Codec.
func (e *Encoder) AppendJSON(dst, body []byte) ([]byte, error) {
	d, ok := e.decoders.Get().(*decoder)
	if !ok {
		d = new(decoder)
	}
	defer func() {
		*d = decoder{}
		e.decoders.Put(d)
	}()
	d.in, d.out, d.limit = body, dst, len(dst)+schema.MaxJSON(body)
	if e.rawBytes {
		d.in = appendBytes(nil, body)
	}
	if e.root.read(d); len(d.in) > 0 {
		d.fail(schema.TrailingBytes)
	}
	if d.refusal != nil {
		return dst, d.refusal
	}
	return d.out, nil
}

// A reader turns the next Avro value into JSON.
type reader func(d *decoder)

// A decoder keeps its first failure. From then on it reads zeros, so only loops need to check.
type decoder struct {
	in      []byte
	out     []byte
	limit   int // on the length of out
	depth   int
	refusal *schema.PayloadError
}

func (d *decoder) fail(rule string) {
	if d.refusal == nil {
		d.in, d.refusal = nil, &schema.PayloadError{Rule: rule}
	}
}

func (d *decoder) long() int64 {
	value, size := binary.Varint(d.in)
	switch {
	case size == 0:
		d.fail(schema.Truncated)
	case size < 0:
		d.fail("a number is longer than 64 bits")
	default:
		d.in = d.in[size:]
	}
	return value
}

func (d *decoder) int() int64 {
	value := d.long()
	if value != int64(int32(value)) {
		d.fail("out of range for a 32-bit int")
	}
	return value
}

// take returns the next bytes, if there are that many.
func (d *decoder) take(size int64) (taken []byte, ok bool) {
	switch {
	case size < 0:
		d.fail("a length is negative")
	case size > int64(len(d.in)):
		d.fail(schema.Truncated)
	default:
		taken, d.in = d.in[:size], d.in[size:]
	}
	return taken, d.refusal == nil
}

func (d *decoder) bytes() []byte {
	taken, _ := d.take(d.long())
	return taken
}

// index reads a position among count symbols or branches.
func (d *decoder) index(count int, outOfRange string) (int, bool) {
	index := d.long()
	if index < 0 || index >= int64(count) {
		d.fail(outOfRange)
	}
	return int(index), d.refusal == nil
}

func (d *decoder) printLong(value int64) { d.out = strconv.AppendInt(d.out, value, 10) }

func (d *decoder) printString(text []byte) {
	var err error
	if d.out, err = jsontext.AppendQuote(d.out, text); err != nil {
		d.fail(schema.NotUTF8)
	}
}

func (d *decoder) open(bracket byte) bool {
	if d.depth++; d.depth > strictjson.MaxDepth {
		d.fail(strictjson.TooDeep)
	}
	d.out = append(d.out, bracket)
	return d.refusal == nil
}

func (d *decoder) close(bracket byte) {
	d.depth--
	d.out = append(d.out, bracket)
}

// inner reads a member or an element, and reports whether all is still well.
func (d *decoder) inner(n *node) bool {
	if n.read(d); len(d.out) > d.limit {
		d.fail(schema.TooMuchJSON)
	}
	return d.refusal == nil
}

func recordReader(fields []field) reader {
	labels := make([][]byte, len(fields))
	for i := range fields {
		if i > 0 {
			labels[i] = []byte{','}
		}
		labels[i], _ = jsontext.AppendQuote(labels[i], fields[i].name)
		labels[i] = append(labels[i], ':')
	}
	return func(d *decoder) {
		if !d.open('{') {
			return
		}
		for i := range fields {
			if d.out = append(d.out, labels[i]...); !d.inner(fields[i].node) {
				d.refusal = d.refusal.Under(schema.Step{Kind: schema.Field, Name: fields[i].name})
				return
			}
		}
		d.close('}')
	}
}

func (n *node) readUnion(d *decoder) {
	if index, ok := d.index(len(n.branches), "the union has no such branch"); ok {
		n.branches[index].read(d)
	}
}

func (n *node) readArray(d *decoder) {
	d.blocks('[', ']', func(index int) {
		if !d.inner(n.items) {
			d.refusal = d.refusal.Under(schema.Step{Kind: schema.Element, Index: index})
		}
	})
}

func (n *node) readMap(d *decoder) {
	seen := map[string]bool{}
	d.blocks('{', '}', func(int) {
		key := d.bytes()
		if d.printString(key); d.refusal != nil {
			return
		}
		name := string(key)
		if seen[name] {
			d.fail(strictjson.RepeatedMember)
		}
		seen[name] = true
		if d.out = append(d.out, ':'); !d.inner(n.items) {
			d.refusal = d.refusal.Under(schema.Step{Kind: schema.Key, Name: name})
		}
	})
}

// blocks reads the items of an array or a map. A block with a negative count also gives its size.
func (d *decoder) blocks(opening, closing byte, item func(index int)) {
	d.open(opening)
	index := 0
	for count := d.long(); count != 0 && d.refusal == nil; count = d.long() {
		sized, after := count < 0, int64(0)
		if sized {
			size := d.long()
			count, after = -count, int64(len(d.in))-size
		}
		for ; count != 0 && d.refusal == nil; count-- {
			if index > 0 {
				d.out = append(d.out, ',')
			}
			item(index)
			index++
		}
		if sized && int64(len(d.in)) != after {
			d.fail("a block is not of its stated size")
		}
	}
	d.close(closing)
}
