package debezium

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/outboxrouter/outbox-router/schema/strictjson"
)

// A reader walks one JSON text. After the first error it reads nothing more, so callers check once, at the end.
type reader struct {
	input   []byte
	source  bytes.Buffer
	decoder jsontext.Decoder
	scratch []byte // text that is not in the input as it stands
	err     error
}

func (r *reader) start(input []byte) {
	r.input, r.source, r.scratch, r.err = input, *bytes.NewBuffer(input), r.scratch[:0], nil
	r.decoder.Reset(&r.source, jsontext.AllowDuplicateNames(true))
}

func (r *reader) finish() error {
	if r.err == nil && (r.decoder.InputOffset() < int64(len(r.input)) || r.decoder.StackDepth() > 0) {
		if _, err := r.decoder.ReadToken(); !errors.Is(err, io.EOF) {
			r.fail(err)
		}
	}
	return r.err
}

// fail words a syntax error itself, since the library's message quotes the input.
func (r *reader) fail(err error) {
	offset := r.decoder.InputOffset()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset = syntax.ByteOffset
	}
	r.refuse(fmt.Errorf("the record is not well-formed UTF-8 JSON at byte %d of %d; the connector's value.converter must be JsonConverter or AvroConverter", offset, len(r.input)))
}

func (r *reader) refuse(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *reader) refuseRepeat(name []byte) { r.refuse(fmt.Errorf("the record has %s twice", name)) }

// enter steps into the next value if it is an object, and otherwise leaves it unread.
func (r *reader) enter() bool {
	if r.err != nil || r.decoder.PeekKind() != '{' {
		return false
	}
	r.token()
	return r.err == nil
}

func (r *reader) token() {
	if _, err := r.decoder.ReadToken(); err != nil {
		r.fail(err)
	}
}

// member gives the next member's name, or leaves the object.
func (r *reader) member() (name []byte, ok bool) {
	if r.err == nil && r.decoder.PeekKind() == '}' {
		r.token()
		return nil, false
	}
	name = r.text()
	return name, r.err == nil
}

// value gives the next value as it is written, or nil after an error.
func (r *reader) value() []byte {
	if r.err != nil {
		return nil
	}
	value, err := r.decoder.ReadValue()
	if err != nil {
		r.fail(err)
		return nil
	}
	// The decoder's slice is only good until its next call.
	end := int(r.decoder.InputOffset())
	return r.input[end-len(value) : end]
}

// text gives a string's content, nil for null, and any other value as it is written.
func (r *reader) text() []byte { return r.textOf(r.value()) }

func (r *reader) textOf(value []byte) []byte {
	switch {
	case value == nil || value[0] == 'n':
		return nil
	case value[0] != '"':
		return value
	}
	return strictjson.Unquote(&r.scratch, value)
}

// keep takes scratch with something appended to it, and gives that part.
func (r *reader) keep(grown []byte) []byte {
	start := len(r.scratch)
	r.scratch = grown
	return grown[start:len(grown):len(grown)]
}
