package protobuf

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/strictjson"
)

const (
	nullValue  = "google.protobuf.NullValue"
	typeMember = "@type"

	// Each Any is gone over once more for every Any around it.
	maxAnyDepth    = 8
	tooManyAnys    = "more than 8 levels of Any"
	unknownAnyType = "names no message of the schema or its imports"
)

// A form is how a message looks in JSON. Only google.protobuf's own are not objects of their fields.
type form int

const (
	objectForm form = iota
	bareForm        // its one field: the wrappers, Struct and ListValue
	textForm        // a string: Timestamp, Duration and FieldMask
	valueForm       // any JSON
	anyForm         // the packed message, and a member that names its type
)

func formOf(descriptor protoreflect.MessageDescriptor) form {
	if linkedFile(descriptor.ParentFile().Path(), "google/protobuf/") == nil {
		return objectForm
	}
	switch descriptor.Name() {
	case "Struct", "ListValue", "BoolValue", "StringValue", "BytesValue", "FloatValue", "DoubleValue",
		"Int32Value", "Int64Value", "UInt32Value", "UInt64Value":
		return bareForm
	case "Timestamp", "Duration", "FieldMask":
		return textForm
	case "Value":
		return valueForm
	case "Any":
		return anyForm
	}
	return objectForm
}

func (m *message) write(s *state, first strictjson.Token) *schema.PayloadError {
	switch {
	case m.form == bareForm:
		return m.fields[0].write(s, first)
	case m.form == textForm:
		return m.writeText(s, first)
	case m.form == valueForm:
		return m.writeValue(s, first)
	case first.Kind != strictjson.Object:
		return s.mismatch("an object", first)
	case m.form == anyForm:
		return m.writeAny(s)
	}
	return m.writeObject(s, false)
}

func (m *message) writeDelimited(s *state, first strictjson.Token) *schema.PayloadError {
	length := s.openLength()
	refusal := m.write(s, first)
	s.closeLength(length)
	return refusal
}

// writeText has a rule of its own, because protojson's error quotes the value.
func (m *message) writeText(s *state, token strictjson.Token) *schema.PayloadError {
	var expected string
	var written bool
	switch isString := token.Kind == strictjson.String; m.Name() {
	case "Timestamp":
		expected, written = "a timestamp of the form YYYY-MM-DDThh:mm:ssZ, or with an offset such as +01:00", isString && s.writeTimestamp(token)
	case "Duration":
		expected, written = "a duration in seconds, of the form 1.5s", isString && s.writeAs(new(durationpb.Duration), token)
	default:
		expected, written = "a field mask of the form a.b,cD", isString && s.writeAs(new(fieldmaskpb.FieldMask), token)
	}
	switch {
	case written:
		return nil
	case token.Kind != strictjson.String:
		return s.mismatch(expected, token)
	}
	return s.fail("not " + expected)
}

func (s *state) writeAs(value proto.Message, token strictjson.Token) bool {
	return protojson.Unmarshal(s.in.Raw(token), value) == nil && s.marshal(value)
}

func (s *state) marshal(value proto.Message) bool {
	var err error
	s.out, err = proto.MarshalOptions{}.MarshalAppend(s.out, value)
	return err == nil
}

// writeTimestamp does without protojson, which would take a quarter of a typical event's time.
func (s *state) writeTimestamp(token strictjson.Token) bool {
	var at time.Time
	text := s.in.Text(token)
	if at.UnmarshalText(text) != nil {
		return false
	}
	// The parser would drop what is finer than a nanosecond.
	if point := bytes.LastIndexAny(text, ".,"); point >= 0 && bytes.IndexAny(text[point:], "Z+-") > len(".999999999") {
		return false
	}
	s.timestamp.Seconds, s.timestamp.Nanos = at.Unix(), int32(at.Nanosecond())
	return s.timestamp.IsValid() && s.marshal(&s.timestamp)
}

func (m *message) writeValue(s *state, first strictjson.Token) *schema.PayloadError {
	f := m.byName[[...]string{
		strictjson.Null: "null_value", strictjson.Boolean: "bool_value", strictjson.Number: "number_value", strictjson.String: "string_value",
		strictjson.Object: "struct_value", strictjson.Array: "list_value", strictjson.End: "",
	}[first.Kind]]
	if f == nil {
		return s.mismatch("a value", first)
	}
	if refusal := f.write(s, first); refusal != nil || first.Kind != strictjson.Number {
		return refusal
	}
	// Whoever declares a double has chosen rounding. Whoever declares free-form JSON has not.
	bits, _ := protowire.ConsumeFixed64(s.out[len(s.out)-protowire.SizeFixed64():])
	s.scratch = strconv.AppendFloat(s.scratch[:0], math.Float64frombits(bits), 'e', -1, 64)
	if s.seen.Parse(s.scratch); s.seen.Compare(&s.given) != 0 {
		return s.fail("more digits than a google.protobuf.Value holds; send it as a string")
	}
	return nil
}

func (t types) byURL(url string) *message {
	return t[protoreflect.FullName(url[strings.LastIndexByte(url, '/')+1:])]
}

func (m *message) writeAny(s *state) *schema.PayloadError {
	if s.anyDepth++; s.anyDepth > maxAnyDepth {
		return s.fail(tooManyAnys)
	}
	defer func() { s.anyDepth-- }()
	start := s.in.Position()
	count, typeAt, valueAt := s.scanAny()
	end, typeStep := s.in.Position(), schema.Step{Kind: schema.Field, Name: typeMember}
	switch {
	case s.in.Problem() != "":
		return s.fail("")
	case count == 0:
		return nil
	case typeAt == 0:
		return s.fail(missingField).Under(typeStep)
	}
	s.in.MoveTo(typeAt)
	url := s.in.Next()
	if refusal := m.byName["type_url"].write(s, url); refusal != nil {
		return refusal.Under(typeStep)
	}
	packed := m.types.byURL(string(s.in.Text(url)))
	if packed == nil {
		return s.fail(unknownAnyType).Under(typeStep)
	}
	s.out = append(s.out, m.byName["value"].tag...)
	defer s.closeLength(s.openLength())
	if packed.form == objectForm {
		s.in.MoveTo(start)
		return packed.writeObject(s, true)
	}
	if count != 2 || valueAt == 0 {
		return s.fail("an Any that holds a " + string(packed.FullName()) + " has the members @type and value, and no others")
	}
	defer s.in.MoveTo(end)
	s.in.MoveTo(valueAt)
	if refusal := packed.write(s, s.in.Next()); refusal != nil {
		return refusal.Under(schema.Step{Kind: schema.Field, Name: "value"})
	}
	return nil
}

// scanAny reads an object to its end. It counts the members, and finds the values of the first
// that names the type and of the one called value.
func (s *state) scanAny() (count, typeAt, valueAt int) {
	for name := s.in.Next(); name.Kind == strictjson.String; name = s.in.Next() {
		if text := s.in.Text(name); string(text) == typeMember && typeAt == 0 {
			typeAt = s.in.Position()
		} else if string(text) == "value" {
			valueAt = s.in.Position()
		}
		s.skip(s.in.Next())
		count++
	}
	return count, typeAt, valueAt
}
