package protobuf

import (
	"bytes"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/strictjson"
)

// A writer encodes the value that starts with first, which has just been read.
type writer func(s *state, first strictjson.Token) *schema.PayloadError

// A field is one compiled field. It keeps what is asked of its descriptor for every value.
type field struct {
	protoreflect.FieldDescriptor
	number    protowire.Number
	oneof     int  // its index in the message, or -1
	takesNull bool // otherwise null stands for absence
	tag       []byte
	value     writer // one value, without its tag
	write     writer // all of the field
}

func compileField(descriptor protoreflect.FieldDescriptor, all types) *field {
	f := &field{FieldDescriptor: descriptor, number: descriptor.Number(), oneof: -1}
	if oneof := f.ContainingOneof(); oneof != nil {
		f.oneof = oneof.Index()
	}
	wireType := protowire.BytesType
	switch f.Kind() {
	case protoreflect.MessageKind:
		inner := all[f.Message().FullName()]
		f.value, f.takesNull = inner.writeDelimited, inner.form == valueForm
	case protoreflect.GroupKind:
		inner := all[f.Message().FullName()]
		wireType, f.value = protowire.StartGroupType, func(s *state, first strictjson.Token) *schema.PayloadError {
			refusal := inner.write(s, first)
			s.out = protowire.AppendTag(s.out, f.number, protowire.EndGroupType)
			return refusal
		}
	case protoreflect.EnumKind:
		wireType, f.value, f.takesNull = protowire.VarintType, enumWriter(f.Enum()), f.Enum().FullName() == nullValue
	default:
		wireType, f.value = scalarWriter(f.Kind())
	}
	switch {
	case f.IsMap():
		entry := all[f.Message().FullName()]
		f.write = func(s *state, first strictjson.Token) *schema.PayloadError { return f.writeMap(s, first, entry) }
	case f.IsList() && f.IsPacked():
		wireType, f.write, f.takesNull = protowire.BytesType, f.writePacked, false
	case f.IsList():
		f.takesNull = false
		f.write = func(s *state, first strictjson.Token) *schema.PayloadError { return s.list(first, f.writeTagged) }
	case f.HasPresence():
		f.write = f.writeTagged
	default:
		f.write = f.writeUnlessZero
	}
	f.tag = protowire.AppendTag(nil, f.number, wireType)
	return f
}

func (f *field) step() schema.Step { return schema.Step{Kind: schema.Field, Name: string(f.Name())} }

func (f *field) writeTagged(s *state, first strictjson.Token) *schema.PayloadError {
	s.out = append(s.out, f.tag...)
	return f.value(s, first)
}

// writeUnlessZero leaves out what a reader assumes anyway. In every type that is all zero bytes.
func (f *field) writeUnlessZero(s *state, first strictjson.Token) *schema.PayloadError {
	start := len(s.out)
	refusal := f.writeTagged(s, first)
	if !slices.ContainsFunc(s.out[start+len(f.tag):], func(b byte) bool { return b != 0 }) {
		s.out = s.out[:start]
	}
	return refusal
}

func (f *field) writePacked(s *state, first strictjson.Token) *schema.PayloadError {
	start := len(s.out)
	s.out = append(s.out, f.tag...)
	length := s.openLength()
	refusal := s.list(first, f.value)
	if s.closeLength(length); len(s.out) == length+1 {
		s.out = s.out[:start]
	}
	return refusal
}

func (s *state) list(first strictjson.Token, element writer) *schema.PayloadError {
	if first.Kind != strictjson.Array {
		return s.mismatch("an array", first)
	}
	for index, item := 0, s.in.Next(); item.Kind != strictjson.End; index, item = index+1, s.in.Next() {
		if refusal := element(s, item); refusal != nil {
			return refusal.Under(schema.Step{Kind: schema.Element, Index: index})
		}
	}
	return nil
}

func (f *field) writeMap(s *state, first strictjson.Token, entry *message) *schema.PayloadError {
	if first.Kind != strictjson.Object {
		return s.mismatch("an object", first)
	}
	key, value := entry.byName["key"], entry.byName["value"]
	start, base := len(s.out), len(s.spans)
	for name := s.in.Next(); name.Kind != strictjson.End; name = s.in.Next() {
		if name.Kind == strictjson.Invalid {
			return s.fail("")
		}
		from := len(s.out)
		s.out = append(s.out, f.tag...)
		length := s.openLength()
		refusal := key.writeTagged(s, asKey(s, key, name))
		keySize := len(s.out) - length - 1
		if refusal == nil {
			refusal = value.writeTagged(s, s.in.Next())
		}
		if refusal != nil {
			return refusal.Under(s.key(name))
		}
		keyAt := length + 1 + s.closeLength(length)
		s.spans = append(s.spans, span{start: from, end: len(s.out), name: name, keyAt: keyAt, keySize: keySize})
	}
	entries := s.spans[base:]
	s.spans = s.spans[:base]
	compare := func(a, b span) int { return bytes.Compare(s.out[a.keyAt:][:a.keySize], s.out[b.keyAt:][:b.keySize]) }
	slices.SortFunc(entries, compare)
	for i := 1; i < len(entries); i++ {
		if compare(entries[i-1], entries[i]) == 0 {
			return s.fail(strictjson.RepeatedMember).Under(s.key(entries[i].name))
		}
	}
	s.arrange(start, entries)
	return nil
}

// asKey takes the quotes off a boolean key. The other key types accept strings as they are.
func asKey(s *state, key *field, name strictjson.Token) strictjson.Token {
	if quoted := s.in.Raw(name); key.Kind() == protoreflect.BoolKind && (string(quoted) == `"true"` || string(quoted) == `"false"`) {
		return strictjson.Token{Kind: strictjson.Boolean, Start: name.Start + 1, End: name.End - 1}
	}
	return name
}
