// Package jsonschema checks JSON payloads against a JSON Schema and passes them on unchanged.
package jsonschema

import (
	"errors"
	"sync"

	santhosh "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/outboxrouter/outbox-router/schema"
)

// Past this size scratch space is given up, so that one huge payload does not pin its memory.
const maxPooledPayload = 1 << 20

// An Encoder checks payloads against one JSON Schema. It is safe for concurrent use.
type Encoder struct {
	root    *santhosh.Schema
	parsers sync.Pool
}

// Compile parses a schema. A $ref can reach the references and nothing else.
func Compile(text string, references []schema.Reference) (*Encoder, error) {
	root, err := compile(text, references)
	if err != nil {
		return nil, err
	}
	return &Encoder{root: root}, nil
}

// Append implements schema.Encoder.
func (e *Encoder) Append(dst, payload []byte) ([]byte, error) {
	p, ok := e.parsers.Get().(*parser)
	if !ok {
		p = new(parser)
	}
	if len(payload) <= maxPooledPayload {
		defer e.parsers.Put(p)
	}
	value, refusal := p.parse(payload)
	if refusal == nil {
		if invalid, ok := errors.AsType[*santhosh.ValidationError](e.root.Validate(value)); ok {
			refusal = explain(invalid, value)
		}
	}
	if refusal != nil {
		markFields(e.root, refusal.Path)
		return dst, refusal
	}
	return append(dst, payload...), nil
}
