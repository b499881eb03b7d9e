package jsonschema_test

import (
	"fmt"
	"math/big"
	"testing"
)

func TestBoundsAreExact(t *testing.T) {
	numbers := []string{"0", "-0.0", "1", "1.0", "10e-1", "-1", "0.1", "0.10000000000000001", "-0.11", "-0.2", "9", "10", "12", "1.2e1", "120",
		"9007199254740992", "9007199254740993", "1e-1024", "-1e1024"}
	for _, limit := range numbers {
		for keyword, passes := range map[string][3]bool{ // below, at and above the limit
			"minimum": {false, true, true}, "exclusiveMinimum": {false, false, true},
			"maximum": {true, true, false}, "exclusiveMaximum": {true, false, false},
		} {
			encoder := compile(t, fmt.Sprintf(`{"not":{"not":{%q:%s}}}`, keyword, limit))
			for _, number := range numbers {
				a, _ := new(big.Rat).SetString(number)
				b, _ := new(big.Rat).SetString(limit)
				if got := check(t, encoder, number); (got == "") != passes[a.Cmp(b)+1] {
					t.Errorf("%s under %s %s: %q", number, keyword, limit, got)
				}
			}
		}
	}
}
