package avro

import (
	"encoding/binary"
	"math"
	"strconv"

	"github.com/outboxrouter/outbox-router/schema/strictjson"
)

// number reads a Number token. The result is valid until the next call.
func (s *state) number(token strictjson.Token) *strictjson.Decimal {
	s.given.Parse(s.in.Raw(token))
	return &s.given
}

func integerForm(least, most int64, outOfRange string) form {
	return form{"a whole number", numbers, func(s *state, token strictjson.Token) fault {
		n := s.number(token)
		if n.Exponent < 0 {
			return s.fail("not a whole number")
		}
		value, fits := n.Scaled(0)
		if !fits || value < least || value > most {
			return s.fail(outOfRange)
		}
		s.writeLong(value)
		return 0
	}}
}

func floatForm(bits int) form {
	rounded := roundedToDouble
	if bits == 32 {
		rounded = roundedToFloat
	}
	return form{"a number", numbers, func(s *state, token strictjson.Token) fault {
		value, rule := strictjson.ParseFloat(s.in.Raw(token), bits)
		if rule != "" {
			return s.fail(rule)
		}
		if s.trials > 0 && !s.readsBack(s.number(token), value, bits) {
			s.loss = max(s.loss, rounded)
		}
		if bits == 32 {
			s.out = binary.LittleEndian.AppendUint32(s.out, math.Float32bits(float32(value)))
		} else {
			s.out = binary.LittleEndian.AppendUint64(s.out, math.Float64bits(value))
		}
		return 0
	}}
}

// readsBack reports whether a consumer of value sees the number given: a whole number exactly,
// and a fraction when it prints the value in the usual, shortest way.
func (s *state) readsBack(given *strictjson.Decimal, value float64, bits int) bool {
	if given.Exponent >= 0 {
		s.scratch = strconv.AppendFloat(s.scratch[:0], value, 'f', 0, bits)
	} else {
		s.scratch = strconv.AppendFloat(s.scratch[:0], value, 'e', -1, bits)
	}
	s.seen.Parse(s.scratch)
	return s.seen.Compare(given) == 0
}
