package jsonschema

import (
	"encoding/json"
	"math/big"
	"slices"

	santhosh "github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/outboxrouter/outbox-router/schema/strictjson"
)

// A bound replaces the library's minimum or maximum, which reduces every number to a fraction first.
// Comparing digits is as exact, at a small part of the cost.
type bound struct {
	limit   strictjson.Decimal
	refused []int // the results of comparing a number with the limit
	failure santhosh.ErrorKind
}

func replaceBounds(s *santhosh.Schema) {
	replace := func(limit **big.Rat, failure santhosh.ErrorKind, refused ...int) {
		if *limit == nil {
			return
		}
		b := &bound{refused: refused, failure: failure}
		places, _ := (*limit).FloatPrec() // exact, since it was written as a decimal
		b.limit.Parse([]byte((*limit).FloatString(places)))
		*limit, s.Extensions = nil, append(s.Extensions, b)
	}
	replace(&s.Minimum, &kind.Minimum{Want: s.Minimum}, -1)
	replace(&s.Maximum, &kind.Maximum{Want: s.Maximum}, 1)
	replace(&s.ExclusiveMinimum, &kind.ExclusiveMinimum{Want: s.ExclusiveMinimum}, -1, 0)
	replace(&s.ExclusiveMaximum, &kind.ExclusiveMaximum{Want: s.ExclusiveMaximum}, 1, 0)
}

// Validate implements santhosh.SchemaExt.
func (b *bound) Validate(ctx *santhosh.ValidatorContext, value any) {
	if text, ok := value.(json.Number); ok {
		var number strictjson.Decimal
		if number.Parse([]byte(text)); slices.Contains(b.refused, number.Compare(&b.limit)) {
			ctx.AddError(b.failure)
		}
	}
}
