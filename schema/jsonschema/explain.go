package jsonschema

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	santhosh "github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/outboxrouter/outbox-router/schema"
)

// A cause is the one failure that stands for a part of the validator's report.
type cause struct {
	at       []string // the way to the value that failed
	onward   *cause   // the rest of the way, where a memo validated a value by itself
	depth    int      // the length of the whole way
	kind     santhosh.ErrorKind
	failures int // how many it stands for

	// The least depths at which a type, and a const or enum, failed. In a choice of schemas, such
	// a failure near the top means that another one was meant.
	wrongType, wrongConstant int
}

const nowhere = math.MaxInt32

// below is the failure of a value that was validated by itself.
type below struct {
	kind.Group
	cause *cause
}

// explain picks the most useful failure. The report comes in map order, so every choice is by content.
func explain(report *santhosh.ValidationError, payload any) *schema.PayloadError {
	chosen := pick(report)
	var names []string
	for part := &chosen; part != nil; part = part.onward {
		names = append(names, part.at...)
	}
	path := make([]schema.Step, 0, len(names)+1)
	for _, name := range names {
		switch value := payload.(type) {
		case []any:
			index, _ := strconv.Atoi(name)
			path, payload = append(path, schema.Step{Kind: schema.Element, Index: index}), nil
			if index >= 0 && index < len(value) { // see propertyNames, which a $dynamicRef can get around
				payload = value[index]
			}
		case map[string]any:
			path, payload = append(path, schema.Step{Kind: schema.Key, Name: name}), value[name]
		}
	}
	if member, ok := memberAtFault(chosen.kind); ok {
		path = append(path, member)
	}
	return &schema.PayloadError{Path: path, Rule: rule(chosen.kind)}
}

func pick(report *santhosh.ValidationError) cause {
	depth := len(report.InstanceLocation)
	own := cause{
		at: report.InstanceLocation, depth: depth, kind: report.ErrorKind,
		failures: 1, wrongType: nowhere, wrongConstant: nowhere,
	}
	switch k := report.ErrorKind.(type) {
	case *kind.Type, *kind.FalseSchema:
		own.wrongType = depth
	case *kind.Const, *kind.Enum:
		own.wrongConstant = depth
	case *below:
		own.onward, own.kind, own.failures = k.cause, k.cause.kind, k.cause.failures
		own.depth += k.cause.depth
		own.wrongType = min(k.cause.wrongType, nowhere-depth) + depth
		own.wrongConstant = min(k.cause.wrongConstant, nowhere-depth) + depth
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		return firstOfAll(pickEach(report.Causes))
	case *kind.AnyOf, *kind.OneOf:
		if len(report.Causes) > 0 {
			return likeliestChoice(own, pickEach(report.Causes))
		}
	}
	return own
}

func pickEach(reports []*santhosh.ValidationError) []cause {
	causes := make([]cause, len(reports))
	for i, report := range reports {
		causes[i] = pick(report)
	}
	return causes
}

// firstOfAll stands for failures that must all be put right.
func firstOfAll(causes []cause) cause {
	const plenty = 1 << 20 // a memo's verdicts are counted at each use, which could overflow
	first := slices.MinFunc(causes, byUsefulness)
	first.failures = 0
	for _, c := range causes {
		first.failures = min(first.failures+c.failures, plenty)
		first.wrongType, first.wrongConstant = min(first.wrongType, c.wrongType), min(first.wrongConstant, c.wrongConstant)
	}
	return first
}

// likeliestChoice stands for the alternatives of an anyOf or oneOf, of which one must be put right.
func likeliestChoice(own cause, causes []cause) cause {
	const wrongValue, wrongDiscriminator = 2, 1
	depth := own.depth
	misfit := func(c cause) int {
		switch {
		case min(c.wrongType, c.wrongConstant) == depth:
			return wrongValue
		case c.wrongConstant == depth+1:
			return wrongDiscriminator
		}
		return 0
	}
	best := slices.MinFunc(causes, func(a, b cause) int { return cmp.Or(misfit(a)-misfit(b), a.failures-b.failures) })
	if misfit(best) != wrongValue || len(causes) == 1 {
		return best
	}
	own.wrongType, own.wrongConstant = best.wrongType, best.wrongConstant
	var merged kind.Type
	for _, c := range causes {
		wrongType, ok := c.kind.(*kind.Type)
		if !ok {
			return own
		}
		merged.Got, merged.Want = wrongType.Got, append(merged.Want, wrongType.Want...)
	}
	slices.Sort(merged.Want)
	merged.Want = slices.Compact(merged.Want)
	own.kind = &merged
	return own
}

// byUsefulness orders causes by place. Those from a false schema come last, and deepest first,
// because unevaluatedProperties also refuses each member that failed for a reason of its own.
func byUsefulness(a, b cause) int {
	rank := func(c cause) int {
		if _, isFalse := c.kind.(*kind.FalseSchema); isFalse {
			return nowhere - c.depth
		}
		return 0
	}
	if order := cmp.Or(rank(a)-rank(b), byPlace(&a, &b)); order != 0 {
		return order
	}
	memberA, _ := memberAtFault(a.kind)
	memberB, _ := memberAtFault(b.kind)
	return cmp.Or(cmp.Compare(memberA.Kind, memberB.Kind), strings.Compare(memberA.Name, memberB.Name),
		strings.Compare(rule(a.kind), rule(b.kind)))
}

// byPlace puts outer values before inner ones, elements in their order and members in jsonb's.
func byPlace(a, b *cause) int {
	switch {
	case a == b:
		return 0
	case a == nil:
		return -1
	case b == nil:
		return 1
	}
	byName := func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }
	if order := slices.CompareFunc(a.at, b.at, byName); order != 0 {
		return order
	}
	return byPlace(a.onward, b.onward)
}

// memberAtFault is the member that a failure of a whole object is about.
func memberAtFault(failure santhosh.ErrorKind) (schema.Step, bool) {
	switch k := failure.(type) {
	case *kind.Required:
		return schema.Step{Kind: schema.Field, Name: k.Missing[0]}, true
	case *kind.Dependency:
		return schema.Step{Kind: schema.Field, Name: k.Missing[0]}, true
	case *kind.DependentRequired:
		return schema.Step{Kind: schema.Field, Name: k.Missing[0]}, true
	case *kind.AdditionalProperties:
		return schema.Step{Kind: schema.Key, Name: slices.Min(k.Properties)}, true
	case *kind.PropertyNames:
		return schema.Step{Kind: schema.Key, Name: k.Property}, true
	}
	return schema.Step{}, false
}
