package protobuf

import (
	"encoding/base64"
	"maps"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/strictjson"
)

func unmarshal(m *message, encoded []byte) (protoreflect.Message, *schema.PayloadError) {
	const messagesPerLevel = 3 // a Value, its Struct and that one's entry
	options := proto.UnmarshalOptions{AllowPartial: true, Resolver: new(protoregistry.Types), RecursionLimit: messagesPerLevel * strictjson.MaxDepth}
	value := dynamicpb.NewMessage(m.MessageDescriptor)
	if options.Unmarshal(encoded, value) != nil {
		return nil, &schema.PayloadError{Rule: "not a well-formed " + string(m.FullName())}
	}
	return value, nil
}

// A printer writes plain JSON. Unlike protojson it keeps 64-bit integers as numbers, which is what
// a consumer's own types expect, and it refuses a field that it would have to drop.
type printer struct {
	out             []byte
	limit           int // on the length of out
	types           types
	depth, anyDepth int
}

func (p *printer) message(value protoreflect.Message) *schema.PayloadError {
	m := p.types[value.Descriptor().FullName()]
	if m.form == objectForm {
		return p.nested('{', '}', func() *schema.PayloadError { return p.members(m, value) })
	}
	if refusal := checkKnown(value); refusal != nil {
		return refusal
	}
	switch m.form {
	case bareForm:
		return p.field(m.fields[0].FieldDescriptor, value.Get(m.fields[0].FieldDescriptor))
	case anyForm:
		return p.nested('{', '}', func() *schema.PayloadError { return p.packed(m, value) })
	case valueForm:
		if set := value.WhichOneof(m.Oneofs().Get(0)); set != nil {
			return p.single(set, value.Get(set))
		}
	default:
		if text, err := protojson.Marshal(value.Interface()); err == nil {
			p.out = append(p.out, text...)
			return nil
		}
	}
	return &schema.PayloadError{Rule: "not a valid " + string(m.FullName())}
}

func checkKnown(value protoreflect.Message) *schema.PayloadError {
	if len(value.GetUnknown()) > 0 {
		return &schema.PayloadError{Rule: "holds a field that " + string(value.Descriptor().FullName()) + " does not declare, or not with that type"}
	}
	return nil
}

func (p *printer) nested(opening, closing byte, content func() *schema.PayloadError) *schema.PayloadError {
	if p.depth++; p.depth > strictjson.MaxDepth {
		return &schema.PayloadError{Rule: strictjson.TooDeep}
	}
	p.out = append(p.out, opening)
	refusal := content()
	p.out = append(p.out, closing)
	p.depth--
	return refusal
}

// separate starts an element or a member.
func (p *printer) separate() {
	if last := p.out[len(p.out)-1]; last != '{' && last != '[' {
		p.out = append(p.out, ',')
	}
}

func (p *printer) member(name string, value func() *schema.PayloadError) *schema.PayloadError {
	p.separate()
	if refusal := p.string(name); refusal != nil {
		return refusal
	}
	p.out = append(p.out, ':')
	return value()
}

func (p *printer) members(m *message, value protoreflect.Message) *schema.PayloadError {
	for _, f := range m.fields {
		var refusal *schema.PayloadError
		switch descriptor := f.FieldDescriptor; {
		case value.Has(descriptor) || !f.HasPresence():
			refusal = p.member(string(f.Name()), func() *schema.PayloadError { return p.field(descriptor, value.Get(descriptor)) })
		case f.Cardinality() == protoreflect.Required:
			refusal = &schema.PayloadError{Rule: missingField}
		}
		if refusal != nil {
			return refusal.Under(f.step())
		}
	}
	return checkKnown(value)
}

func (p *printer) packed(m *message, value protoreflect.Message) *schema.PayloadError {
	url, encoded := value.Get(m.byName["type_url"].FieldDescriptor).String(), value.Get(m.byName["value"].FieldDescriptor).Bytes()
	inner := p.types.byURL(url)
	switch {
	case url == "" && len(encoded) == 0:
		return nil
	case inner == nil:
		return &schema.PayloadError{Path: []schema.Step{{Kind: schema.Field, Name: typeMember}}, Rule: unknownAnyType}
	case p.anyDepth == maxAnyDepth:
		return &schema.PayloadError{Rule: tooManyAnys}
	}
	p.anyDepth++
	defer func() { p.anyDepth-- }()
	content, refusal := unmarshal(inner, encoded)
	if refusal == nil {
		refusal = p.member(typeMember, func() *schema.PayloadError { return p.string(url) })
	}
	switch {
	case refusal != nil:
		return refusal
	case inner.form == objectForm:
		return p.members(inner, content)
	}
	return p.member("value", func() *schema.PayloadError { return p.message(content) })
}

func (p *printer) field(f protoreflect.FieldDescriptor, value protoreflect.Value) *schema.PayloadError {
	switch {
	case f.IsMap():
		return p.nested('{', '}', func() *schema.PayloadError { return p.entries(f.MapValue(), value.Map()) })
	case f.IsList():
		return p.nested('[', ']', func() *schema.PayloadError { return p.elements(f, value.List()) })
	}
	return p.single(f, value)
}

func (p *printer) elements(f protoreflect.FieldDescriptor, list protoreflect.List) *schema.PayloadError {
	for i := range list.Len() {
		p.separate()
		if refusal := p.single(f, list.Get(i)); refusal != nil {
			return refusal.Under(schema.Step{Kind: schema.Element, Index: i})
		}
	}
	return nil
}

func (p *printer) entries(f protoreflect.FieldDescriptor, entries protoreflect.Map) *schema.PayloadError {
	byName := make(map[string]protoreflect.Value, entries.Len())
	for key, value := range entries.Range {
		byName[key.String()] = value
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if refusal := p.member(name, func() *schema.PayloadError { return p.single(f, byName[name]) }); refusal != nil {
			return refusal.Under(schema.Step{Kind: schema.Key, Name: name})
		}
	}
	return nil
}

func (p *printer) single(f protoreflect.FieldDescriptor, value protoreflect.Value) *schema.PayloadError {
	if len(p.out) > p.limit {
		return &schema.PayloadError{Rule: schema.TooMuchJSON}
	}
	switch content := value.Interface().(type) {
	case protoreflect.Message:
		return p.message(content)
	case protoreflect.EnumNumber:
		return p.enum(f.Enum(), content)
	case string:
		return p.string(content)
	case []byte:
		p.out = append(base64.StdEncoding.AppendEncode(append(p.out, '"'), content), '"')
	case float32:
		p.out = strictjson.AppendFloat(p.out, float64(content), 32)
	case float64:
		p.out = strictjson.AppendFloat(p.out, content, 64)
	default: // a boolean or an integer
		p.out = append(p.out, value.String()...)
	}
	return nil
}

func (p *printer) enum(enum protoreflect.EnumDescriptor, number protoreflect.EnumNumber) *schema.PayloadError {
	switch declared := enum.Values().ByNumber(number); {
	case declared != nil && enum.FullName() == nullValue:
		p.out = append(p.out, "null"...)
	case declared != nil:
		return p.string(string(declared.Name()))
	case enum.IsClosed():
		return &schema.PayloadError{Rule: "not a value of " + string(enum.FullName())}
	default:
		p.out = strconv.AppendInt(p.out, int64(number), 10)
	}
	return nil
}

func (p *printer) string(text string) *schema.PayloadError {
	var err error
	if p.out, err = jsontext.AppendQuote(p.out, text); err != nil {
		return &schema.PayloadError{Rule: schema.NotUTF8}
	}
	return nil
}
