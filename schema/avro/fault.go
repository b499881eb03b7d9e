package avro

import (
	"cmp"

	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/strictjson"
)

// A fault says why a value was refused: it is a position in state.faults, counted from 1, and 0 is
// success. Unions try branches that fail, so a fault must cost no allocation until it is reported.
type fault int

// A faultLink is a broken rule, or one step of the path that leads to it.
type faultLink struct {
	rule  string
	inner fault
	step  schema.Step
	key   strictjson.Token // names a step of kind schema.Key
}

func (s *state) link(link faultLink) fault {
	s.faults = append(s.faults, link)
	return fault(len(s.faults))
}

// fail refuses the current value. Broken JSON is the better explanation where there is some.
func (s *state) fail(rule string) fault {
	return s.link(faultLink{rule: cmp.Or(s.in.Problem(), rule)})
}

func (s *state) inField(name string, inner fault) fault {
	return s.link(faultLink{inner: inner, step: schema.Step{Kind: schema.Field, Name: name}})
}

func (s *state) inKey(key strictjson.Token, inner fault) fault {
	return s.link(faultLink{inner: inner, step: schema.Step{Kind: schema.Key}, key: key})
}

func (s *state) inElement(index int, inner fault) fault {
	return s.link(faultLink{inner: inner, step: schema.Step{Kind: schema.Element, Index: index}})
}

func (s *state) payloadError(failed fault) *schema.PayloadError {
	var path []schema.Step
	link := s.faults[failed-1]
	for ; link.inner != 0; link = s.faults[link.inner-1] {
		if link.step.Kind == schema.Key {
			link.step.Name = string(s.in.Text(link.key))
		}
		path = append(path, link.step)
	}
	return &schema.PayloadError{Path: path, Rule: link.rule}
}
