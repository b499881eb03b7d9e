package avro

import (
	"strings"

	"github.com/outboxrouter/outbox-router/schema"
)

// A message is a record that a schema holds at its top: the schema itself, or a branch of its union.
// Two events often have the same fields, so a payload alone cannot say which branch is meant.
type message struct {
	name  string
	codec *Encoder
}

func (e *Encoder) listMessages() []message {
	if e.root.base == "record" {
		return []message{{e.root.name, e}}
	}
	var messages []message
	for index, branch := range e.root.branches {
		if branch.base == "record" {
			messages = append(messages, message{branch.name, &Encoder{parsed: e.parsed, root: onlyBranch(index, branch)}})
		}
	}
	return messages
}

// onlyBranch is a union that writes and reads just this one of its branches.
func onlyBranch(index int, branch *node) *node {
	n := &node{base: "union", name: "union"}
	n.setForm(unionForm([]*node{branch}, index))
	n.read = func(d *decoder) {
		if d.long() != int64(index) {
			d.fail("expected a " + branch.name + ", found another branch of the union")
			return
		}
		branch.read(d)
	}
	return n
}

// find gives the message with this full name, or else one of those whose names end so, and their number.
func (e *Encoder) find(name string) (found *Encoder, count int) {
	for _, m := range e.messages {
		switch namespace, ends := strings.CutSuffix(m.name, name); {
		case ends && namespace == "":
			return m.codec, 1
		case ends && strings.HasSuffix(namespace, "."):
			found, count = m.codec, count+1
		}
	}
	return found, count
}

// Message implements schema.Messages.
func (e *Encoder) Message(name string) (schema.Codec, bool) {
	if found, count := e.find(name); count == 1 {
		return found, true
	}
	return nil, false
}

// Declares implements schema.Messages.
func (e *Encoder) Declares(name string) bool {
	_, count := e.find(name)
	return count > 0
}

// IsUnion reports whether the schema is a union at its top.
func (e *Encoder) IsUnion() bool { return e.root.base == "union" }
