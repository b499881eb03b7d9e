package strictjson

import (
	"bytes"
	"math"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// ParseFloat gives the nearest float of 32 or 64 bits to a well-formed number, or else the rule
// that it breaks by becoming infinite or zero.
func ParseFloat(number []byte, bits int) (value float64, rule string) {
	tooLarge, tooSmall := "too large for a double", "too close to zero for a double"
	if bits == 32 {
		tooLarge, tooSmall = "too large for a float", "too close to zero for a float"
	}
	value, err := strconv.ParseFloat(string(number), bits)
	if err != nil {
		return 0, tooLarge
	}
	if value == 0 {
		if rest := bytes.TrimLeft(number, "+-0."); len(rest) > 0 && rest[0] != 'e' && rest[0] != 'E' {
			return 0, tooSmall
		}
	}
	return value, ""
}

// AppendFloat adds the shortest JSON that reads back as value. What JSON has no number for becomes
// the string "NaN", "Infinity" or "-Infinity".
func AppendFloat(dst []byte, value float64, bits int) []byte {
	switch {
	case math.IsNaN(value):
		return append(dst, `"NaN"`...)
	case math.IsInf(value, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(value, -1):
		return append(dst, `"-Infinity"`...)
	}
	return jsontext.AppendFloat(dst, value, bits)
}
