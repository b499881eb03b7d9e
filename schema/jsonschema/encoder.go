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
	root       *santhosh.Schema
	validators sync.Pool
}

// A validator serves one payload at a time.
type validator struct {
	parser parser
	root   *santhosh.Schema
	memo   *memo // for a recursive schema
}

// Compile parses a schema. A $ref can reach the references and nothing else.
func Compile(text string, references []schema.Reference) (*Encoder, error) {
	source, err := parseSource(text, references)
	if err != nil {
		return nil, err
	}
	root, err := source.compile()
	if err != nil {
		return nil, err
	}
	e := &Encoder{root: root}
	recursive := isRecursive(root)
	e.validators.New = func() any {
		v := &validator{root: root}
		if recursive {
			// A memo is built into a compiled schema, so each validator needs a copy of its own.
			v.root, _ = source.compile() // it has compiled before
			v.memo = installMemo(v.root)
		}
		return v
	}
	return e, nil
}

// Append implements schema.Codec.
func (e *Encoder) Append(dst, payload []byte) ([]byte, error) {
	v := e.validators.Get().(*validator)
	if len(payload) <= maxPooledPayload {
		defer e.validators.Put(v)
	}
	if refusal := v.check(payload); refusal != nil {
		markFields(e.root, refusal.Path)
		return dst, refusal
	}
	return append(dst, payload...), nil
}

// AppendJSON implements schema.Codec. A body is the payload itself.
func (e *Encoder) AppendJSON(dst, body []byte) ([]byte, error) { return e.Append(dst, body) }

func (v *validator) check(payload []byte) *schema.PayloadError {
	value, refusal := v.parser.parse(payload)
	if refusal != nil {
		return refusal
	}
	if v.memo != nil {
		v.memo.reset(len(payload))
	}
	failure := report(v.root.Validate(value))
	if v.memo != nil && v.memo.exhausted() {
		return &schema.PayloadError{Rule: "nested too deeply for the choices in this schema's dynamic references"}
	}
	if failure != nil {
		return explain(failure, value)
	}
	return nil
}

// report is the error of a validation, which has no other type, or nil.
func report(err error) *santhosh.ValidationError {
	failure, _ := errors.AsType[*santhosh.ValidationError](err)
	return failure
}
