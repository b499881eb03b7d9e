package avro

import (
	"cmp"
	"slices"
	"strings"

	"github.com/outboxrouter/outbox-router/schema/strictjson"
)

type field struct {
	name string
	node *node

	hasDefault      bool
	declaredDefault any

	resolved bool
	optional bool
	fallback []byte // encoded; stands in for an optional field that is missing
}

// A record writes its members as they come, and puts them into the schema's order at the end.
type record struct {
	fields  []field
	byName  map[string]int
	unknown string

	// jsonbNext[i+1] is the field that jsonb prints after field i, and jsonbNext[0] its first.
	// Guessing a member from the one before saves hashing its name.
	jsonbNext []int
}

func recordForm(n *node) form {
	r := &record{
		fields:    n.fields,
		byName:    make(map[string]int, len(n.fields)),
		unknown:   "not a field of " + n.name,
		jsonbNext: make([]int, len(n.fields)+1),
	}
	names := make([]string, len(n.fields))
	for i := range n.fields {
		names[i], r.byName[n.fields[i].name] = n.fields[i].name, i
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	previous := -1
	for _, name := range names {
		r.jsonbNext[previous+1] = r.byName[name]
		previous = r.byName[name]
	}
	return form{"an object", objects, triedOnce(n, r.write)}
}

func (r *record) write(s *state, _ strictjson.Token) fault {
	base := len(s.spans)
	s.spans = slices.Grow(s.spans, len(r.fields))[:base+len(r.fields)]
	clear(s.spans[base:])
	start, previous, inOrder := len(s.out), -1, true
	for name := s.in.Next(); name.Kind != strictjson.End; name = s.in.Next() {
		if name.Kind == strictjson.Invalid {
			return s.fail(s.in.Problem())
		}
		index, known := r.find(s, name, previous)
		if !known {
			return s.inKey(name, s.fail(r.unknown))
		}
		field, from := &r.fields[index], len(s.out)
		if s.spans[base+index].name.Kind != strictjson.Invalid {
			return s.inField(field.name, s.fail(strictjson.RepeatedMember))
		}
		if failed := s.encode(field.node, s.in.Next()); failed != 0 {
			return s.inField(field.name, failed)
		}
		s.spans[base+index] = span{from, len(s.out), name}
		inOrder, previous = inOrder && index == previous+1, index
	}
	spans := s.spans[base:]
	s.spans = s.spans[:base]
	if inOrder && previous == len(r.fields)-1 {
		return 0
	}
	return r.arrange(s, start, spans)
}

func (r *record) find(s *state, name strictjson.Token, previous int) (int, bool) {
	quoted := s.in.Raw(name)
	for _, guess := range [...]int{r.jsonbNext[previous+1], previous + 1} {
		if guess < len(r.fields) && string(quoted[1:len(quoted)-1]) == r.fields[guess].name {
			return guess, true
		}
	}
	index, known := r.byName[string(s.in.Text(name))]
	return index, known
}

// arrange rewrites the output from start on in the schema's order, and fills in the missing fields.
func (r *record) arrange(s *state, start int, spans []span) fault {
	arranged := s.scratch[:0]
	for i, written := range spans {
		switch field := &r.fields[i]; {
		case written.name.Kind != strictjson.Invalid:
			arranged = append(arranged, s.out[written.start:written.end]...)
		case field.optional:
			arranged = append(arranged, field.fallback...)
		default:
			return s.inField(field.name, s.fail("required field is missing"))
		}
	}
	s.out, s.scratch = append(s.out[:start], arranged...), arranged
	return 0
}
