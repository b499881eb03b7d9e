// Package avro turns plain JSON into Avro binary and back. A schema is compiled into a tree of nodes,
// each of which takes its value's tokens as they are read and writes the value out.
package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"
	"sync"

	twmb "github.com/twmb/avro"

	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/strictjson"
)

// Past these sizes scratch space is given up, so that one huge payload does not pin its memory.
const (
	maxPooledPayload  = 1 << 20
	maxPooledAttempts = 1 << 10
)

// An Encoder writes JSON payloads in one Avro schema, and reads them. It is safe for concurrent use.
type Encoder struct {
	parsed   *twmb.Schema
	root     *node
	rawBytes bool // Confluent's serializer writes a top-level bytes value without its length
	messages []message
	states   sync.Pool
	decoders sync.Pool
}

// Compile parses a schema. The references are those it needs, directly or not, dependencies first.
func Compile(text string, references []schema.Reference) (*Encoder, error) {
	var cache twmb.SchemaCache
	for _, reference := range references {
		if _, err := cache.Parse(reference.Text); err != nil {
			return nil, fmt.Errorf("invalid Avro schema in reference %q: %w", reference.Name, err)
		}
	}
	parsed, err := cache.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("invalid Avro schema: %w", err)
	}
	root, err := compile(parsed.Root())
	if err != nil {
		return nil, fmt.Errorf("invalid Avro schema: %w", err)
	}
	e := &Encoder{parsed: parsed, root: root, rawBytes: root.base == "bytes"}
	e.messages = e.listMessages()
	return e, nil
}

// CheckReads says why a consumer with this schema cannot read what the writer's has written, if so.
func (e *Encoder) CheckReads(writer *Encoder) error {
	err := twmb.CheckCompatibility(writer.parsed, e.parsed)
	clash, ok := errors.AsType[*twmb.CompatibilityError](err)
	switch {
	case !ok:
		return err
	case clash.WriterType == "" || clash.WriterType == clash.ReaderType:
		return fmt.Errorf("%s: %s", clash.Path, clash.Detail)
	}
	return fmt.Errorf("%s: %s (written as %s, read as %s)", clash.Path, clash.Detail, clash.WriterType, clash.ReaderType)
}

// Append implements schema.Codec.
func (e *Encoder) Append(dst, payload []byte) ([]byte, error) {
	s, ok := e.states.Get().(*state)
	if !ok {
		s = new(state)
	}
	if len(payload) <= maxPooledPayload {
		defer e.states.Put(s)
	}
	s.reset(payload)
	if failed := s.encode(e.root, s.in.Next()); failed != 0 {
		return dst, s.payloadError(failed)
	}
	if !s.in.Finish() {
		return dst, &schema.PayloadError{Rule: s.in.Problem()}
	}
	encoded := s.out
	if e.rawBytes {
		_, lengthSize := binary.Varint(encoded)
		encoded = encoded[lengthSize:]
	}
	return append(dst, encoded...), nil
}

// state is everything that changes while one payload is encoded.
type state struct {
	in     strictjson.Reader
	out    []byte
	spans  []span // a stack: the fields of each open record, the keys of each open map
	faults []faultLink
	search

	scratch        []byte // for use between two calls of encode
	given, seen    strictjson.Decimal
	unscaled, word big.Int
}

// A span is the part of state.out that a token led to.
type span struct {
	start, end int
	name       strictjson.Token
}

func (s *state) reset(payload []byte) {
	s.in.Reset(payload)
	s.out, s.spans, s.faults = s.out[:0], s.spans[:0], s.faults[:0]
	if s.attempts == nil || len(s.attempts) > maxPooledAttempts {
		s.attempts = map[place]outcome{}
	}
	clear(s.attempts)
	s.search = search{attempts: s.attempts}
}

// encode writes the value that starts with first, which has just been read.
func (s *state) encode(n *node, first strictjson.Token) fault {
	if !n.takes.has(first.Kind) {
		return s.fail(n.mismatch[first.Kind])
	}
	return n.write(s, first)
}

func (s *state) writeLong(value int64) { s.out = binary.AppendVarint(s.out, value) }

func (s *state) writeBytes(value []byte) { s.out = appendBytes(s.out, value) }

func appendBytes(dst, value []byte) []byte {
	return append(binary.AppendVarint(dst, int64(len(value))), value...)
}
