package jsonschema

import (
	"encoding/json"
	"slices"

	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/strictjson"
)

// A parser builds the tree that the validator works on. It is strict because the payload's own
// bytes are forwarded: a consumer must not be able to read them as anything but what was checked.
type parser struct {
	in   strictjson.Reader
	text string // one copy of the input, which the tree's strings share

	// The last tree's small objects serve again, so a tree is valid until the next parse.
	objects, spare []map[string]any
}

// parse gives every member on an error's path the kind schema.Key.
func (p *parser) parse(text []byte) (any, *schema.PayloadError) {
	p.in.Reset(text)
	p.text = string(text)
	p.recycle()
	value, refusal := p.value(p.in.Next())
	if refusal != nil {
		slices.Reverse(refusal.Path)
		return nil, refusal
	}
	if !p.in.Finish() {
		return nil, &schema.PayloadError{Rule: p.in.Problem()}
	}
	return value, nil
}

func (p *parser) value(first strictjson.Token) (any, *schema.PayloadError) {
	switch first.Kind {
	case strictjson.Null:
		return nil, nil
	case strictjson.Boolean:
		return p.text[first.Start] == 't', nil
	case strictjson.Number:
		return json.Number(p.text[first.Start:first.End]), nil
	case strictjson.String:
		return p.string(first), nil
	case strictjson.Object:
		return p.object()
	case strictjson.Array:
		return p.array()
	default:
		return nil, &schema.PayloadError{Rule: p.in.Problem()}
	}
}

func (p *parser) string(token strictjson.Token) string {
	written, value := p.text[token.Start+1:token.End-1], p.in.Text(token)
	if len(value) == len(written) { // every escape is longer than what it stands for
		return written
	}
	return string(value)
}

func (p *parser) object() (any, *schema.PayloadError) {
	members := p.newObject()
	for token := p.in.Next(); token.Kind != strictjson.End; token = p.in.Next() {
		if token.Kind == strictjson.Invalid {
			return nil, &schema.PayloadError{Rule: p.in.Problem()}
		}
		name, count := p.string(token), len(members)
		value, refusal := p.value(p.in.Next())
		if members[name] = value; refusal == nil && len(members) == count {
			refusal = &schema.PayloadError{Rule: strictjson.RepeatedMember}
		}
		if refusal != nil {
			refusal.Path = append(refusal.Path, schema.Step{Kind: schema.Key, Name: name})
			return nil, refusal
		}
	}
	return members, nil
}

func (p *parser) array() (any, *schema.PayloadError) {
	items := []any{}
	for token := p.in.Next(); token.Kind != strictjson.End; token = p.in.Next() {
		item, refusal := p.value(token)
		if refusal != nil {
			refusal.Path = append(refusal.Path, schema.Step{Kind: schema.Element, Index: len(items)})
			return nil, refusal
		}
		items = append(items, item)
	}
	return items, nil
}

func (p *parser) newObject() map[string]any {
	var members map[string]any
	if last := len(p.spare) - 1; last >= 0 {
		members, p.spare = p.spare[last], p.spare[:last]
	} else {
		members = map[string]any{}
	}
	const mostKept = 256
	if len(p.objects) < mostKept {
		p.objects = append(p.objects, members)
	}
	return members
}

func (p *parser) recycle() {
	const largest = 64 // clearing and ranging over a map cost as much as it has ever held
	for _, members := range p.objects {
		if len(members) <= largest {
			clear(members)
			p.spare = append(p.spare, members)
		}
	}
	clear(p.objects)
	p.objects = p.objects[:0]
}
