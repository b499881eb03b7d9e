package protobuf

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/strictjson"
)

// types holds every message of a schema and of its imports.
type types map[protoreflect.FullName]*message

// A message is one compiled message type.
type message struct {
	protoreflect.MessageDescriptor
	types    types
	form     form
	fields   []*field
	byName   map[string]*field // by the declared name and by the JSON name
	required []*field
	oneofs   int
}

func compileMessages(root protoreflect.FileDescriptor) (types, error) {
	all := types{}
	all.addFile(root, map[string]bool{})
	for _, m := range all {
		if m.IsMapEntry() && !isKeyAndValue(m.Fields()) {
			return nil, fmt.Errorf("%s has the option map_entry, but is not a map's key and value", m.FullName())
		}
		for i := range m.Fields().Len() {
			f := compileField(m.Fields().Get(i), all)
			m.fields, m.byName[f.JSONName()] = append(m.fields, f), f
			if f.Cardinality() == protoreflect.Required {
				m.required = append(m.required, f)
			}
		}
		for _, f := range m.fields {
			m.byName[string(f.Name())] = f
		}
	}
	return all, nil
}

// isKeyAndValue checks what the compiler does not, in a map entry that the text spells out.
func isKeyAndValue(fields protoreflect.FieldDescriptors) bool {
	key, value := fields.ByNumber(1), fields.ByNumber(2)
	if fields.Len() != 2 || key == nil || value == nil || key.Name() != "key" || value.Name() != "value" {
		return false
	}
	notKeys := []protoreflect.Kind{
		protoreflect.FloatKind, protoreflect.DoubleKind, protoreflect.BytesKind, protoreflect.EnumKind, protoreflect.MessageKind, protoreflect.GroupKind,
	}
	return key.Cardinality() == protoreflect.Optional && value.Cardinality() == protoreflect.Optional && !slices.Contains(notKeys, key.Kind())
}

func (t types) addFile(file protoreflect.FileDescriptor, seen map[string]bool) {
	if seen[file.Path()] {
		return
	}
	seen[file.Path()] = true
	t.addMessages(file.Messages())
	for i := range file.Imports().Len() {
		t.addFile(file.Imports().Get(i).FileDescriptor, seen)
	}
}

func (t types) addMessages(messages protoreflect.MessageDescriptors) {
	for i := range messages.Len() {
		descriptor := messages.Get(i)
		t[descriptor.FullName()] = &message{MessageDescriptor: descriptor, types: t, form: formOf(descriptor), oneofs: descriptor.Oneofs().Len(), byName: map[string]*field{}}
		t.addMessages(descriptor.Messages())
	}
}

// writeObject writes an ordinary message from the members of an object that has just been opened.
// Within an Any it passes over the member that names the type.
func (m *message) writeObject(s *state, inAny bool) *schema.PayloadError {
	start, base := len(s.out), len(s.spans)
	for name := s.in.Next(); name.Kind != strictjson.End; name = s.in.Next() {
		if name.Kind == strictjson.Invalid {
			return s.fail("")
		}
		f := m.byName[string(s.in.Text(name))]
		if f == nil && inAny && string(s.in.Text(name)) == typeMember {
			s.in.Next()
			inAny = false
			continue
		}
		if f == nil {
			return s.fail("not a field of " + string(m.FullName())).Under(s.key(name))
		}
		from, value := len(s.out), s.in.Next()
		if value.Kind != strictjson.Null || f.takesNull {
			if refusal := f.write(s, value); refusal != nil {
				return refusal.Under(f.step())
			}
		}
		s.spans = append(s.spans, span{start: from, end: len(s.out), field: f})
	}
	spans := s.spans[base:]
	s.spans = s.spans[:base]
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.field.number, b.field.number) })
	if refusal := m.checkMembers(s, spans); refusal != nil {
		return refusal
	}
	s.arrange(start, spans)
	return nil
}

// checkMembers takes the members in the order of their numbers. One that was null wrote nothing.
func (m *message) checkMembers(s *state, spans []span) *schema.PayloadError {
	s.oneofsSet = append(s.oneofsSet[:0], make([]bool, m.oneofs)...)
	for i, given := range spans {
		if i > 0 && given.field == spans[i-1].field {
			return s.fail(strictjson.RepeatedMember).Under(given.field.step())
		}
		if oneof := given.field.oneof; oneof >= 0 && given.end > given.start {
			if s.oneofsSet[oneof] {
				return s.fail("another field of the oneof " + string(given.field.ContainingOneof().Name()) + " is set").Under(given.field.step())
			}
			s.oneofsSet[oneof] = true
		}
	}
	for _, f := range m.required {
		i, given := slices.BinarySearchFunc(spans, f.number, func(a span, number protowire.Number) int { return cmp.Compare(a.field.number, number) })
		if !given || spans[i].end == spans[i].start {
			return s.fail(missingField).Under(f.step())
		}
	}
	return nil
}
