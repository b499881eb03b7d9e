package jsonschema

import (
	"encoding/json"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	santhosh "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/outboxrouter/outbox-router/schema/strictjson"
)

func (n *node) addGates(s *santhosh.Schema) {
	if s.Bool != nil && !*s.Bool {
		n.gates = append(n.gates, func(c *checker, _ *value) { c.fail(fault{rule: notAllowed, never: true}) })
	}
	if s.Types != nil {
		n.gates = append(n.gates, ofTypes(s.Types.ToStrings()))
	}
	if s.Const != nil {
		n.gates = append(n.gates, among([]any{*s.Const}, "must be "+quoted(*s.Const)))
	}
	if s.Enum != nil {
		n.gates = append(n.gates, among(s.Enum.Values, "must be one of "+quoted(s.Enum.Values)))
	}
	if format := s.Format; format != nil {
		rule := "not a valid " + format.Name
		n.gates = append(n.gates, func(c *checker, v *value) {
			if v.kind == strictjson.String && format.Validate(string(c.text(v))) != nil {
				c.fail(fault{rule: rule})
			}
		})
	}
}

func ofTypes(names []string) keyword {
	var takes [strictjson.End]bool
	for kind := range takes {
		takes[kind] = slices.ContainsFunc(names, func(name string) bool { return withArticle(name) == strictjson.Kind(kind).String() })
	}
	integers := slices.Contains(names, "integer")
	return func(c *checker, v *value) {
		if !takes[v.kind] && (!integers || v.kind != strictjson.Number || c.decimal(v).Exponent < 0) {
			c.fail(fault{types: names, found: v.kind})
		}
	}
}

func among(constants []any, rule string) keyword {
	var d document
	var kinds [strictjson.End]bool
	identities := make(map[string]bool, len(constants))
	for _, constant := range constants {
		text, _ := json.Marshal(constant) // it was parsed from JSON, under the same limits
		v, _ := d.parse(text)
		kinds[v.kind], identities[string(d.appendIdentity(nil, v))] = true, true
	}
	return func(c *checker, v *value) {
		if kinds[v.kind] {
			if c.scratch = c.appendIdentity(c.scratch[:0], v); identities[string(c.scratch)] {
				return
			}
		}
		c.fail(fault{rule: rule, constant: true})
	}
}

func (n *node) addStringKeywords(s *santhosh.Schema) {
	n.limitCount(strictjson.String, s.MinLength, s.MaxLength, "character", func(c *checker, v *value) int { return utf8.RuneCount(c.text(v)) })
	if pattern := s.Pattern; pattern != nil {
		n.require(strictjson.String, "does not match the pattern "+shortened(pattern.String()), func(c *checker, v *value) bool {
			return matches(pattern, c.text(v))
		})
	}
}

func matches(pattern santhosh.Regexp, text []byte) bool {
	return pattern.(*regexp.Regexp).Match(text) // the library's default engine
}

func (n *node) addNumberKeywords(s *santhosh.Schema) {
	bound := func(by *big.Rat, rule string, holds func(order int) bool) {
		if by != nil {
			limit, text := decimalOf(by)
			n.require(strictjson.Number, rule+text, func(c *checker, v *value) bool { return holds(c.decimal(v).Compare(limit)) })
		}
	}
	bound(s.Minimum, "must be at least ", func(order int) bool { return order >= 0 })
	bound(s.Maximum, "must be at most ", func(order int) bool { return order <= 0 })
	bound(s.ExclusiveMinimum, "must be more than ", func(order int) bool { return order > 0 })
	bound(s.ExclusiveMaximum, "must be less than ", func(order int) bool { return order < 0 })
	if s.MultipleOf != nil {
		factor, text := decimalOf(s.MultipleOf)
		n.require(strictjson.Number, "must be a multiple of "+text, func(c *checker, v *value) bool { return isMultiple(c.decimal(v), factor) })
	}
}

func decimalOf(number *big.Rat) (exact *strictjson.Decimal, forRule string) {
	places, _ := number.FloatPrec() // exact, since it was written as a decimal
	text := number.FloatString(places)
	exact = new(strictjson.Decimal)
	exact.Parse([]byte(text))
	return exact, shortened(text)
}

func isMultiple(number, factor *strictjson.Decimal) bool {
	shift := number.Exponent - factor.Exponent
	switch {
	case len(number.Digits) == 0:
		return true
	case shift < 0: // its last digit lies beyond the factor's
		return false
	case string(factor.Digits) == "1":
		return true
	}
	dividend, _ := new(big.Int).SetString(string(number.Digits)+strings.Repeat("0", shift), 10)
	divisor, _ := new(big.Int).SetString(string(factor.Digits), 10)
	return dividend.Rem(dividend, divisor).Sign() == 0
}
