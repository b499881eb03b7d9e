package jsonschema

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/strictjson"
)

// A document is one JSON text as a tree, in space that serves again for the next. Parsing is strict
// because the payload's own bytes are forwarded: a consumer must not be able to read them as
// anything but what was checked.
type document struct {
	in     strictjson.Reader
	chars  []byte  // a copy of the text, with each string unescaped where it stands
	values []value // the children of each object and array, side by side
	open   []value // a stack: the children of those that are still being read
	number strictjson.Decimal
}

type value struct {
	kind       strictjson.Kind
	name, text span // in chars; only a member has a name
	children   span // in values; members are in the order of byName
}

type span struct{ start, end uint32 }

func (d *document) name(v *value) []byte      { return d.chars[v.name.start:v.name.end] }
func (d *document) text(v *value) []byte      { return d.chars[v.text.start:v.text.end] }
func (d *document) children(v *value) []value { return d.values[v.children.start:v.children.end] }

// decimal is valid until the next call.
func (d *document) decimal(v *value) *strictjson.Decimal {
	d.number.Parse(d.text(v))
	return &d.number
}

// byName is the order of PostgreSQL's jsonb, so most payloads are sorted already.
func byName(a, b []byte) int {
	if len(a) != len(b) {
		return len(a) - len(b)
	}
	return bytes.Compare(a, b)
}

func (d *document) has(object *value, name []byte) bool {
	_, found := slices.BinarySearchFunc(d.children(object), name, func(member value, name []byte) int { return byName(d.name(&member), name) })
	return found
}

// parse gives every member on an error's path the kind schema.Key.
func (d *document) parse(text []byte) (*value, *schema.PayloadError) {
	d.in.Reset(text)
	d.chars, d.values, d.open = append(d.chars[:0], text...), d.values[:0], d.open[:0]
	if refusal := d.read(span{}, d.in.Next()); refusal != nil {
		return nil, refusal
	}
	if !d.in.Finish() {
		return nil, &schema.PayloadError{Rule: d.in.Problem()}
	}
	return &d.open[0], nil
}

// read adds the value that starts with first to the stack.
func (d *document) read(name span, first strictjson.Token) (refusal *schema.PayloadError) {
	v, base := value{kind: first.Kind, name: name, text: span{first.Start, first.End}}, len(d.open)
	switch first.Kind {
	case strictjson.Invalid:
		return &schema.PayloadError{Rule: d.in.Problem()}
	case strictjson.String:
		v.text = d.unescape(first)
	case strictjson.Object:
		refusal = d.readMembers()
	case strictjson.Array:
		refusal = d.readElements()
	}
	if len(d.open) > base {
		v.children = span{uint32(len(d.values)), uint32(len(d.values) + len(d.open) - base)}
		d.values = append(d.values, d.open[base:]...)
	}
	d.open = append(d.open[:base], v)
	return refusal
}

func (d *document) unescape(token strictjson.Token) span {
	text, start := d.in.Text(token), token.Start+1
	end := start + uint32(len(text))
	if end < token.End-1 { // every escape is longer than what it stands for
		copy(d.chars[start:], text)
	}
	return span{start, end}
}

func (d *document) readElements() *schema.PayloadError {
	for index, token := 0, d.in.Next(); token.Kind != strictjson.End; index, token = index+1, d.in.Next() {
		if refusal := d.read(span{}, token); refusal != nil {
			return refusal.Under(schema.Step{Kind: schema.Element, Index: index})
		}
	}
	return nil
}

func (d *document) readMembers() *schema.PayloadError {
	base := len(d.open)
	for token := d.in.Next(); token.Kind != strictjson.End; token = d.in.Next() {
		if token.Kind == strictjson.Invalid {
			return &schema.PayloadError{Rule: d.in.Problem()}
		}
		member := value{name: d.unescape(token)}
		if refusal := d.read(member.name, d.in.Next()); refusal != nil {
			return refusal.Under(d.key(&member))
		}
	}
	members := d.open[base:]
	slices.SortFunc(members, func(a, b value) int { return byName(d.name(&a), d.name(&b)) })
	for i := 1; i < len(members); i++ {
		if bytes.Equal(d.name(&members[i-1]), d.name(&members[i])) {
			return &schema.PayloadError{Path: []schema.Step{d.key(&members[i])}, Rule: strictjson.RepeatedMember}
		}
	}
	return nil
}

func (d *document) key(member *value) schema.Step {
	return schema.Step{Kind: schema.Key, Name: string(d.name(member))}
}

// appendIdentity adds bytes that two values share only if they are equal, as 1 and 1.0 are.
func (d *document) appendIdentity(dst []byte, v *value) []byte {
	sized := func(dst, text []byte) []byte { return append(binary.AppendUvarint(dst, uint64(len(text))), text...) }
	dst = append(dst, byte(v.kind))
	switch v.kind {
	case strictjson.Number:
		n := d.decimal(v)
		if n.Negative {
			dst[len(dst)-1] = '-'
		}
		return sized(binary.AppendVarint(dst, int64(n.Exponent)), n.Digits)
	case strictjson.Object, strictjson.Array:
		children := d.children(v)
		dst = binary.AppendUvarint(dst, uint64(len(children)))
		for i := range children {
			dst = d.appendIdentity(sized(dst, d.name(&children[i])), &children[i])
		}
		return dst
	}
	return sized(dst, d.text(v))
}
