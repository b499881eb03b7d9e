package avro

import (
	"slices"
	"strings"

	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/strictjson"
)

type union struct {
	plain  [kindCount][]option // the branches that take each kind of token, in the schema's order
	tagged map[string]option
	noFit  string

	notObject string // for an object that is neither a branch's plain value nor tagged
}

// An option is one way to read a union's value.
type option struct {
	index  int
	node   *node
	tagged bool // as {"branch name": value}
}

// unionForm numbers the branches from firstIndex on.
func unionForm(branches []*node, firstIndex int) form {
	u := &union{tagged: map[string]option{}}
	takes := objects
	var names, expectations []string
	for i, branch := range branches {
		index := firstIndex + i
		takes |= branch.takes
		for kind := range kindCount {
			if branch.takes.has(kind) {
				u.plain[kind] = append(u.plain[kind], option{index: index, node: branch})
			}
		}
		if branch.base != "null" { // Avro writes null bare
			u.tagged[branch.name] = option{index: index, node: branch, tagged: true}
		}
		names = append(names, branch.name)
		if !slices.Contains(expectations, branch.expected) {
			expectations = append(expectations, branch.expected)
		}
	}
	expected := strings.Join(expectations, " or ")
	u.noFit = "fits no branch of the union: " + schema.Listed(names)
	u.notObject = "expected " + expected + ", found " + strictjson.Object.String()
	return form{expected, takes, u.write}
}

func (u *union) write(s *state, first strictjson.Token) fault {
	plain := u.plain[first.Kind]
	tagged := u.tagAhead(s, first)
	switch {
	case len(plain) == 1 && !tagged.tagged:
		return plain[0].write(s, first)
	case len(plain) > 0:
		return s.choose(u, first, tagged)
	case tagged.tagged:
		return tagged.write(s, first)
	}
	return s.fail(u.notObject)
}

// tagAhead returns the branch that an object's first member names, or the zero option.
func (u *union) tagAhead(s *state, first strictjson.Token) option {
	if first.Kind != strictjson.Object {
		return option{}
	}
	defer s.in.MoveTo(s.in.Position())
	if name := s.in.Next(); name.Kind == strictjson.String {
		return u.tagged[string(s.in.Text(name))]
	}
	return option{}
}

func (o option) write(s *state, first strictjson.Token) fault {
	s.writeLong(int64(o.index))
	if !o.tagged {
		return o.node.write(s, first)
	}
	s.in.Next() // the tag
	if failed := s.encode(o.node, s.in.Next()); failed != 0 {
		return s.inField(o.node.name, failed)
	}
	if s.in.Next().Kind != strictjson.End {
		return s.fail("a tagged union value must have exactly one member")
	}
	return 0
}
