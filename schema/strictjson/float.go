package strictjson

import (
	"math"

	"github.com/go-json-experiment/json/jsontext"
)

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
