package strictjson

import (
	"bytes"
	"cmp"
	"math"
	"math/bits"
	"strconv"
)

// A Decimal is exactly Digits × 10^Exponent. Its digits have no zero at either end; zero has none.
type Decimal struct {
	Negative bool
	Digits   []byte
	Exponent int
	Scale    int // the decimal places as written, less the written exponent
}

// Parse reads text that is within the limits, and keeps the digits in n's own space.
// Beyond JSON's numbers it takes "+1", "01", ".5" and "5.", which occur in strings.
func (n *Decimal) Parse(text []byte) bool {
	n.Negative = len(text) > 0 && text[0] == '-'
	if n.Negative || len(text) > 0 && text[0] == '+' {
		text = text[1:]
	}
	digits, written, point := n.Digits[:0], 0, -1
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
	n.Scale = 0
	if point >= 0 {
		n.Scale = written - point
	}
	if len(text) > 0 {
		if text[0] != 'e' && text[0] != 'E' {
			return false
		}
		exponent, err := strconv.Atoi(string(text[1:]))
		if err != nil {
			return false
		}
		n.Scale -= exponent
	}
	for n.Exponent = -n.Scale; len(digits) > 0 && digits[len(digits)-1] == '0'; n.Exponent++ {
		digits = digits[:len(digits)-1]
	}
	if n.Digits = digits; len(digits) == 0 {
		n.Negative, n.Exponent = false, 0
	}
	return written > 0
}

// Compare orders two decimals by value, as cmp.Compare does.
func (n *Decimal) Compare(other *Decimal) int {
	return cmp.Or(cmp.Compare(n.sign(), other.sign()), n.sign()*cmp.Or(
		cmp.Compare(len(n.Digits)+n.Exponent, len(other.Digits)+other.Exponent), bytes.Compare(n.Digits, other.Digits)))
}

func (n *Decimal) sign() int {
	if n.Negative {
		return -1
	}
	return min(1, len(n.Digits))
}

// Scaled returns n × 10^places, which must be whole, if that fits an int64.
func (n *Decimal) Scaled(places int) (int64, bool) {
	magnitude, fits := n.Magnitude(places)
	if n.Negative {
		return -int64(magnitude), fits && magnitude <= -math.MinInt64
	}
	return int64(magnitude), fits && magnitude <= math.MaxInt64
}

// Magnitude is Scaled without the sign, if that fits a uint64.
func (n *Decimal) Magnitude(places int) (magnitude uint64, fits bool) {
	for i := range len(n.Digits) + n.Exponent + places {
		var digit uint64
		if i < len(n.Digits) {
			digit = uint64(n.Digits[i] - '0')
		}
		high, low := bits.Mul64(magnitude, 10)
		if magnitude = low + digit; high != 0 || magnitude < low {
			return 0, false
		}
	}
	return magnitude, true
}
