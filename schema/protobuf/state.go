package protobuf

import (
	"cmp"
	"encoding/binary"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/strictjson"
)

const missingField = "required field is missing"

// state is everything that changes while one payload is encoded.
type state struct {
	in       strictjson.Reader
	out      []byte
	spans    []span // a stack: the fields of each open message, the entries of each open map
	anyDepth int

	scratch     []byte
	oneofsSet   []bool
	timestamp   timestamppb.Timestamp
	given, seen strictjson.Decimal
}

// A span is the part of state.out that a member led to.
type span struct {
	start, end int
	field      *field // in a message

	name    strictjson.Token // in a map
	keyAt   int
	keySize int
}

// fail refuses the current value. Broken JSON is the better explanation where there is some.
func (s *state) fail(rule string) *schema.PayloadError {
	return &schema.PayloadError{Rule: cmp.Or(s.in.Problem(), rule)}
}

func (s *state) mismatch(expected string, found strictjson.Token) *schema.PayloadError {
	return s.fail("expected " + expected + ", found " + found.Kind.String())
}

func (s *state) key(name strictjson.Token) schema.Step {
	return schema.Step{Kind: schema.Key, Name: string(s.in.Text(name))}
}

// arrange rewrites the output from start on in the spans' order, so that the bytes do not depend
// on the order of the members.
func (s *state) arrange(start int, spans []span) {
	if slices.IsSortedFunc(spans, func(a, b span) int { return a.start - b.start }) {
		return
	}
	s.scratch = s.scratch[:0]
	for _, written := range spans {
		s.scratch = append(s.scratch, s.out[written.start:written.end]...)
	}
	s.out = append(s.out[:start], s.scratch...)
}

// openLength leaves one byte for a length that is known only later, and says where.
func (s *state) openLength() int {
	s.out = append(s.out, 0)
	return len(s.out) - 1
}

// closeLength fills in a length, and says how far that moved what follows it.
func (s *state) closeLength(at int) (moved int) {
	var varint [binary.MaxVarintLen64]byte
	size := binary.PutUvarint(varint[:], uint64(len(s.out)-at-1))
	if s.out[at] = varint[0]; size > 1 {
		s.out = slices.Insert(s.out, at+1, varint[1:size]...)
	}
	return size - 1
}

// skip passes the rest of the value that starts with first.
func (s *state) skip(first strictjson.Token) {
	for token, depth := first, 0; token.Kind != strictjson.Invalid; token = s.in.Next() {
		switch token.Kind {
		case strictjson.Object, strictjson.Array:
			depth++
		case strictjson.End:
			depth--
		}
		if depth == 0 {
			return
		}
	}
}
