package avro

import "github.com/outboxrouter/outbox-router/schema/strictjson"

const kindCount = strictjson.End + 1

// A node is one compiled Avro type.
type node struct {
	form
	mismatch [kindCount]string // the rule that each kind of token outside takes would break
	read     reader

	base string // the Avro type under any logical type: "long", "record", "union"
	name string // the full name of a named type, else base

	size     int            // fixed
	symbols  map[string]int // enum
	fields   []field        // record
	items    *node          // array, map
	branches []*node        // union
}

// A form is the JSON that a type accepts.
type form struct {
	expected string // completes "expected ..."
	takes    kindSet
	write    writer
}

// A writer encodes the value that starts with first, whose kind is one that its form takes.
type writer func(s *state, first strictjson.Token) fault

type kindSet uint8

const (
	nulls    kindSet = 1 << strictjson.Null
	booleans kindSet = 1 << strictjson.Boolean
	numbers  kindSet = 1 << strictjson.Number
	texts    kindSet = 1 << strictjson.String
	objects  kindSet = 1 << strictjson.Object
	arrays   kindSet = 1 << strictjson.Array
)

func (set kindSet) has(kind strictjson.Kind) bool { return set&(1<<kind) != 0 }

func (n *node) setForm(f form) {
	n.form = f
	for kind := range kindCount {
		if !f.takes.has(kind) {
			n.mismatch[kind] = "expected " + f.expected + ", found " + kind.String()
		}
	}
}
