package protobuf

import (
	"bytes"
	"encoding/base64"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/strictjson"
)

func scalarWriter(kind protoreflect.Kind) (protowire.Type, writer) {
	zigzag := func(dst []byte, value uint64) []byte {
		return protowire.AppendVarint(dst, protowire.EncodeZigZag(int64(value)))
	}
	fixed32 := func(dst []byte, value uint64) []byte { return protowire.AppendFixed32(dst, uint32(value)) }
	int32s, int64s := bounds{kind, -math.MinInt32, math.MaxInt32}, bounds{kind, -math.MinInt64, math.MaxInt64}
	uint32s, uint64s := bounds{kind, 0, math.MaxUint32}, bounds{kind, 0, math.MaxUint64}
	switch kind {
	case protoreflect.BoolKind:
		return protowire.VarintType, writeBool
	case protoreflect.Int32Kind:
		return protowire.VarintType, int32s.writer(protowire.AppendVarint)
	case protoreflect.Int64Kind:
		return protowire.VarintType, int64s.writer(protowire.AppendVarint)
	case protoreflect.Uint32Kind:
		return protowire.VarintType, uint32s.writer(protowire.AppendVarint)
	case protoreflect.Uint64Kind:
		return protowire.VarintType, uint64s.writer(protowire.AppendVarint)
	case protoreflect.Sint32Kind:
		return protowire.VarintType, int32s.writer(zigzag)
	case protoreflect.Sint64Kind:
		return protowire.VarintType, int64s.writer(zigzag)
	case protoreflect.Sfixed32Kind:
		return protowire.Fixed32Type, int32s.writer(fixed32)
	case protoreflect.Sfixed64Kind:
		return protowire.Fixed64Type, int64s.writer(protowire.AppendFixed64)
	case protoreflect.Fixed32Kind:
		return protowire.Fixed32Type, uint32s.writer(fixed32)
	case protoreflect.Fixed64Kind:
		return protowire.Fixed64Type, uint64s.writer(protowire.AppendFixed64)
	case protoreflect.FloatKind:
		return protowire.Fixed32Type, writeFloat
	case protoreflect.DoubleKind:
		return protowire.Fixed64Type, writeDouble
	case protoreflect.StringKind:
		return protowire.BytesType, writeString
	}
	return protowire.BytesType, writeBytes
}

func writeBool(s *state, token strictjson.Token) *schema.PayloadError {
	if token.Kind != strictjson.Boolean {
		return s.mismatch("a boolean", token)
	}
	s.out = protowire.AppendVarint(s.out, protowire.EncodeBool(s.in.Raw(token)[0] == 't'))
	return nil
}

func writeString(s *state, token strictjson.Token) *schema.PayloadError {
	if token.Kind != strictjson.String {
		return s.mismatch("a string", token)
	}
	s.out = protowire.AppendBytes(s.out, s.in.Text(token))
	return nil
}

// writeBytes takes either alphabet, with or without padding, as the JSON mapping says.
func writeBytes(s *state, token strictjson.Token) *schema.PayloadError {
	if token.Kind != strictjson.String {
		return s.mismatch("a base64 string", token)
	}
	text, encoding := bytes.TrimRight(s.in.Text(token), "="), base64.RawStdEncoding
	if bytes.ContainsAny(text, "-_") {
		encoding = base64.RawURLEncoding
	}
	var err error
	if s.scratch, err = encoding.Strict().AppendDecode(s.scratch[:0], text); err != nil {
		return s.fail("not base64")
	}
	s.out = protowire.AppendBytes(s.out, s.scratch)
	return nil
}

// number reads a number, which the JSON mapping allows in quotes, into s.given, and returns its text.
func (s *state) number(token strictjson.Token, expected string) ([]byte, *schema.PayloadError) {
	var text []byte
	switch token.Kind {
	case strictjson.Number:
		text = s.in.Raw(token)
	case strictjson.String:
		text = s.in.Text(token)
		if rule := strictjson.CheckNumber(text); rule != "" {
			return nil, s.fail(rule)
		}
	}
	if !s.given.Parse(text) {
		return nil, s.mismatch(expected, token)
	}
	return text, nil
}

// bounds are how far an integer type reaches below and above zero.
type bounds struct {
	kind         protoreflect.Kind
	below, above uint64
}

// read returns a whole number in two's complement.
func (b bounds) read(s *state, token strictjson.Token) (uint64, *schema.PayloadError) {
	if _, refusal := s.number(token, "a whole number"); refusal != nil {
		return 0, refusal
	}
	if s.given.Exponent < 0 {
		return 0, s.fail("not a whole number")
	}
	switch magnitude, fits := s.given.Magnitude(0); {
	case fits && s.given.Negative && magnitude <= b.below:
		return -magnitude, nil
	case fits && !s.given.Negative && magnitude <= b.above:
		return magnitude, nil
	}
	return 0, s.fail("out of range for " + b.kind.String())
}

func (b bounds) writer(encode func(dst []byte, value uint64) []byte) writer {
	return func(s *state, token strictjson.Token) *schema.PayloadError {
		value, refusal := b.read(s, token)
		s.out = encode(s.out, value)
		return refusal
	}
}

func (s *state) float(token strictjson.Token, bits int) (float64, *schema.PayloadError) {
	switch string(s.in.Raw(token)) {
	case `"NaN"`:
		return math.NaN(), nil
	case `"Infinity"`:
		return math.Inf(1), nil
	case `"-Infinity"`:
		return math.Inf(-1), nil
	}
	text, refusal := s.number(token, "a number")
	if refusal != nil {
		return 0, refusal
	}
	value, rule := strictjson.ParseFloat(text, bits)
	if rule != "" {
		return 0, s.fail(rule)
	}
	return value, nil
}

func writeFloat(s *state, token strictjson.Token) *schema.PayloadError {
	value, refusal := s.float(token, 32)
	s.out = protowire.AppendFixed32(s.out, math.Float32bits(float32(value)))
	return refusal
}

func writeDouble(s *state, token strictjson.Token) *schema.PayloadError {
	value, refusal := s.float(token, 64)
	s.out = protowire.AppendFixed64(s.out, math.Float64bits(value))
	return refusal
}

// enumWriter takes only declared values, even for an open enum: the schema gives no other a meaning.
func enumWriter(enum protoreflect.EnumDescriptor) writer {
	var names []string
	byName, declared := map[string]uint64{}, map[uint64]bool{}
	for i := range enum.Values().Len() {
		value := enum.Values().Get(i)
		name, number := string(value.Name()), uint64(value.Number())
		names, byName[name], declared[number] = append(names, name), number, true
	}
	expected, isNull := "a value of "+string(enum.FullName()), enum.FullName() == nullValue
	unknown := "not " + expected + ": " + schema.Listed(names)
	return func(s *state, token strictjson.Token) *schema.PayloadError {
		number, known := uint64(0), true
		switch {
		case token.Kind == strictjson.String:
			number, known = byName[string(s.in.Text(token))]
		case token.Kind == strictjson.Number:
			value, refusal := bounds{protoreflect.EnumKind, -math.MinInt32, math.MaxInt32}.read(s, token)
			number, known = value, refusal == nil && declared[value]
		case token.Kind != strictjson.Null || !isNull:
			return s.mismatch(expected, token)
		}
		if !known {
			return s.fail(unknown)
		}
		s.out = protowire.AppendVarint(s.out, number)
		return nil
	}
}
