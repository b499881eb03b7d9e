package avro

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"

	"github.com/outboxrouter/outbox-router/schema/strictjson"
)

const expectedDecimal = "a number or numeric string"

// decimalForm is a decimal on a fixed of the given size, or on bytes if that is 0.
func decimalForm(precision, scale, size int) form {
	tooPrecise := fmt.Sprintf("more than %d decimal places", scale)
	if scale == 1 {
		tooPrecise = "more than 1 decimal place"
	}
	tooLarge := fmt.Sprintf("more than %d digits before the decimal point", precision-scale)
	return form{expectedDecimal, numbers | texts, func(s *state, token strictjson.Token) fault {
		n, failed := s.decimal(token)
		switch {
		case failed != 0:
			return failed
		case n.Exponent < -scale:
			return s.fail(tooPrecise)
		case len(n.Digits) > 0 && len(n.Digits)+n.Exponent > precision-scale:
			return s.fail(tooLarge)
		}
		unscaled := s.twosComplement(n, scale)
		if size == 0 {
			s.writeBytes(unscaled)
			return 0
		}
		// The parser has checked that the precision fits the size.
		var sign byte
		if n.Negative {
			sign = 0xff
		}
		for range size - len(unscaled) {
			s.out = append(s.out, sign)
		}
		s.out = append(s.out, unscaled...)
		return 0
	}}
}

// writeBigDecimal writes bytes that hold the unscaled value, as bytes, and then the value's own scale.
func writeBigDecimal(s *state, token strictjson.Token) fault {
	n, failed := s.decimal(token)
	if failed != 0 {
		return failed
	}
	unscaled := s.twosComplement(n, n.Scale)
	s.scratch = binary.AppendVarint(appendBytes(unscaled, unscaled), int64(n.Scale))
	s.writeBytes(s.scratch[len(unscaled):])
	return 0
}

func (s *state) decimal(token strictjson.Token) (*strictjson.Decimal, fault) {
	if token.Kind == strictjson.Number {
		return s.number(token), 0
	}
	text := s.in.Text(token)
	if rule := strictjson.CheckNumber(text); rule != "" {
		return nil, s.fail(rule)
	}
	if !s.given.Parse(text) {
		return nil, s.fail("not a decimal number")
	}
	return &s.given, 0
}

// twosComplement returns n × 10^scale, big-endian in the fewest bytes, at the start of s.scratch.
func (s *state) twosComplement(n *strictjson.Decimal, scale int) []byte {
	if small, fits := n.Scaled(scale); fits {
		size := bits.Len64(uint64(small^small>>63))/8 + 1
		s.scratch = binary.BigEndian.AppendUint64(s.scratch[:0], uint64(small)<<(64-8*size))
		return s.scratch[:size]
	}

	const wordDigits = 9 // fit a word on any platform, which lets big.Int work in place
	s.scratch = append(s.scratch[:0], n.Digits...)
	for range n.Exponent + scale {
		s.scratch = append(s.scratch, '0')
	}
	value := s.unscaled.SetUint64(0)
	for digits := s.scratch; len(digits) > 0; {
		width := (len(digits)-1)%wordDigits + 1 // only the first piece is short
		value.Mul(value, s.word.SetUint64(1e9))
		value.Add(value, s.word.SetUint64(digitsValue(digits[:width])))
		digits = digits[width:]
	}
	if n.Negative { // -x is the complement of x-1
		value.Sub(value, s.word.SetUint64(1))
	}
	size := value.BitLen()/8 + 1
	s.scratch = value.FillBytes(slices.Grow(s.scratch[:0], size)[:size])
	if n.Negative {
		for i := range s.scratch {
			s.scratch[i] ^= 0xff
		}
	}
	return s.scratch
}
