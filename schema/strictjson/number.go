package strictjson

import (
	"bytes"
	"fmt"
)

// The limits on a number. Both are above what a double or a PostgreSQL numeric(1000) needs.
const (
	MaxNumberLength = 1024
	MaxExponent     = 1024
)

// CheckNumber returns the limit that a number passes, or "".
// Within the limits, exact arithmetic on it is cheap.
func CheckNumber(number []byte) string {
	if len(number) > MaxNumberLength {
		return fmt.Sprintf("number is longer than %d characters", MaxNumberLength)
	}
	for at, char := range number {
		if char != 'e' && char != 'E' {
			continue
		}
		exponent := 0
		for _, digit := range bytes.TrimLeft(number[at+1:], "+-") {
			if digit < '0' || digit > '9' {
				break
			}
			if exponent = exponent*10 + int(digit-'0'); exponent > MaxExponent {
				return fmt.Sprintf("number has an exponent beyond ±%d", MaxExponent)
			}
		}
		break
	}
	return ""
}
