// Package jsonschema checks JSON payloads against a JSON Schema and passes them on unchanged.
//
// A library reads the schema. Its keywords are applied here, since the library's own validator
// allocates at every value, and takes exponential time on a schema for a tree of several kinds of node.
package jsonschema

import (
	"sync"

	"github.com/outboxrouter/outbox-router/schema"
)

// Past this size scratch space is given up, so that one huge payload does not pin its memory.
const maxPooledPayload = 1 << 20

// An Encoder checks payloads against one JSON Schema. It is safe for concurrent use.
type Encoder struct {
	checkers sync.Pool
}

// Compile parses a schema. A $ref can reach the references and nothing else.
func Compile(text string, references []schema.Reference) (*Encoder, error) {
	source, err := parseSource(text, references)
	if err != nil {
		return nil, err
	}
	compiled, err := source.compile()
	if err != nil {
		return nil, err
	}
	e := new(Encoder)
	e.checkers.New = func() any { return &checker{program: compiled, scope: new(scope)} }
	return e, nil
}

// Append implements schema.Encoder.
func (e *Encoder) Append(dst, payload []byte) ([]byte, error) {
	c := e.checkers.Get().(*checker)
	if len(payload) <= maxPooledPayload {
		defer e.checkers.Put(c)
	}
	if refusal := c.check(payload); refusal != nil {
		markFields(c.source, refusal.Path)
		return dst, refusal
	}
	return append(dst, payload...), nil
}

// AppendJSON implements schema.Codec. A body is the payload itself.
func (e *Encoder) AppendJSON(dst, body []byte) ([]byte, error) { return e.Append(dst, body) }
