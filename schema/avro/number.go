package avro

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"

	"github.com/outboxrouter/outbox-router/schema/strictjson"
)

// A number is exactly digits × 10^exponent. Its digits have no zero at either end; zero has none.
type number struct {
	negative bool
	digits   []byte
	exponent int
	scale    int // the decimal places as written, less the written exponent
}

// parse reads text that is within strictjson's limits, and keeps the digits in n's own space.
// Beyond JSON's numbers it takes "+1", "01", ".5" and "5.", which occur in strings.
func (n *number) parse(text []byte) bool {
	n.negative = len(text) > 0 && text[0] == '-'
	if n.negative || len(text) > 0 && text[0] == '+' {
		text = text[1:]
	}
	digits, written, point := n.digits[:0], 0, -1
	for ; len(text) > 0; text = text[1:] {
		if char := text[0]; char-'0' <= 9 {
			if written++; char != '0' || len(digits) > 0 {
				digits = append(digits, char)
			}
		} else if char == '.' && point < 0 {
			point = written
		} else {
			break
		}
	}
	n.scale = 0
	if point >= 0 {
		n.scale = written - point
	}
	if len(text) > 0 {
		if text[0] != 'e' && text[0] != 'E' {
			return false
		}
		exponent, err := strconv.Atoi(string(text[1:]))
		if err != nil {
			return false
		}
		n.scale -= exponent
	}
	for n.exponent = -n.scale; len(digits) > 0 && digits[len(digits)-1] == '0'; n.exponent++ {
		digits = digits[:len(digits)-1]
	}
	if n.digits = digits; len(digits) == 0 {
		n.negative, n.exponent = false, 0
	}
	return written > 0
}

// number reads a Number token. The result is valid until the next call.
func (s *state) number(token strictjson.Token) *number {
	s.given.parse(s.in.Raw(token))
	return &s.given
}

// scaled returns n × 10^places, which must be whole, if that fits an int64.
func (n *number) scaled(places int) (int64, bool) {
	const longestInt64 = 19
	zeros := n.exponent + places
	if len(n.digits) == 0 {
		return 0, true
	}
	if len(n.digits)+zeros > longestInt64 {
		return 0, false
	}
	magnitude := digitsValue(n.digits)
	for range zeros {
		magnitude *= 10
	}
	if n.negative {
		return -int64(magnitude), magnitude <= -math.MinInt64
	}
	return int64(magnitude), magnitude <= math.MaxInt64
}

func integerForm(least, most int64, outOfRange string) form {
	return form{"a whole number", numbers, func(s *state, token strictjson.Token) fault {
		n := s.number(token)
		if n.exponent < 0 {
			return s.fail("not a whole number")
		}
		value, fits := n.scaled(0)
		if !fits || value < least || value > most {
			return s.fail(outOfRange)
		}
		s.writeLong(value)
		return 0
	}}
}

func floatForm(bits int) form {
	name, rounded := "a double", roundedToDouble
	if bits == 32 {
		name, rounded = "a float", roundedToFloat
	}
	tooLarge, tooSmall := "too large for "+name, "too close to zero for "+name
	return form{"a number", numbers, func(s *state, token strictjson.Token) fault {
		value, err := strconv.ParseFloat(string(s.in.Raw(token)), bits)
		switch {
		case err != nil:
			return s.fail(tooLarge)
		case value == 0 && len(s.number(token).digits) > 0:
			return s.fail(tooSmall)
		case s.trials > 0 && !s.readsBack(s.number(token), value, bits):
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
func (s *state) readsBack(given *number, value float64, bits int) bool {
	if given.exponent >= 0 {
		s.scratch = strconv.AppendFloat(s.scratch[:0], value, 'f', 0, bits)
	} else {
		s.scratch = strconv.AppendFloat(s.scratch[:0], value, 'e', -1, bits)
	}
	s.seen.parse(s.scratch)
	return s.seen.exponent == given.exponent && bytes.Equal(s.seen.digits, given.digits)
}
