package jsonschema

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	santhosh "github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/outboxrouter/outbox-router/schema"
)

// A cause is the one failure that stands for a part of the validator's report.
type cause struct {
	at       []string // the value that failed
	kind     santhosh.ErrorKind
	failures int // how many it stands for
	// wrongShape is the least depth at which a type, const or enum failed; 0 if none did, 1 at the root.
	// In a choice of schemas, such a failure near the top means that another one was meant.
	wrongShape int
}

// explain picks the most useful failure. The report comes in map order, so every choice is by content.
func explain(report *santhosh.ValidationError, payload any) *schema.PayloadError {
	chosen := picker{}.pick(report)
	path := make([]schema.Step, 0, len(chosen.at)+1)
	for _, name := range chosen.at {
		switch value := payload.(type) {
		case []any:
			index, _ := strconv.Atoi(name)
			path, payload = append(path, schema.Step{Kind: schema.Element, Index: index}), value[index]
		case map[string]any:
			path, payload = append(path, schema.Step{Kind: schema.Key, Name: name}), value[name]
		}
	}
	if member, ok := memberAtFault(chosen.kind); ok {
		path = append(path, member)
	}
	return &schema.PayloadError{Path: path, Rule: rule(chosen.kind)}
}

// A picker remembers its choices, because parts of a report can be shared.
type picker map[*santhosh.ValidationError]cause

func (p picker) pick(report *santhosh.ValidationError) cause {
	own := cause{at: report.InstanceLocation, kind: report.ErrorKind, failures: 1}
	switch report.ErrorKind.(type) {
	case *kind.Type, *kind.Const, *kind.Enum, *kind.FalseSchema:
		own.wrongShape = len(own.at) + 1
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		return p.among(report, own, firstOfAll)
	case *kind.AnyOf, *kind.OneOf:
		return p.among(report, own, likeliestChoice)
	}
	return own
}

func (p picker) among(report *santhosh.ValidationError, own cause, choose func(cause, []cause) cause) cause {
	if len(report.Causes) == 0 {
		return own
	}
	if known, ok := p[report]; ok {
		return known
	}
	causes := make([]cause, len(report.Causes))
	for i, inner := range report.Causes {
		causes[i] = p.pick(inner)
	}
	p[report] = choose(own, causes)
	return p[report]
}

// firstOfAll stands for failures that must all be put right.
func firstOfAll(_ cause, causes []cause) cause {
	const plenty = 1 << 20 // shared parts could otherwise overflow the count
	first := slices.MinFunc(causes, byPlace)
	first.failures = 0
	for _, c := range causes {
		first.failures = min(first.failures+c.failures, plenty)
		if c.wrongShape != 0 && (first.wrongShape == 0 || c.wrongShape < first.wrongShape) {
			first.wrongShape = c.wrongShape
		}
	}
	return first
}

// likeliestChoice stands for the alternatives of an anyOf or oneOf, of which one must be put right.
func likeliestChoice(own cause, causes []cause) cause {
	depth := len(own.at) + 1
	// The value itself has the wrong shape: 2. A member has, as a discriminator would: 1.
	misfit := func(c cause) int {
		switch _, isType := c.kind.(*kind.Type); {
		case c.wrongShape == depth:
			return 2
		case c.wrongShape == depth+1 && (!isType || c.failures > 1):
			return 1
		}
		return 0
	}
	best := slices.MinFunc(causes, func(a, b cause) int {
		return cmp.Or(misfit(a)-misfit(b), a.failures-b.failures, len(b.at)-len(a.at))
	})
	if misfit(best) < 2 || len(causes) == 1 {
		return best
	}
	own.wrongShape = depth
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

// byPlace puts outer values before inner ones, elements in their order, and the rest by name.
func byPlace(a, b cause) int {
	if order := slices.CompareFunc(a.at, b.at, func(a, b string) int {
		return cmp.Or(len(a)-len(b), strings.Compare(a, b))
	}); order != 0 {
		return order
	}
	memberA, _ := memberAtFault(a.kind)
	memberB, _ := memberAtFault(b.kind)
	return cmp.Or(cmp.Compare(memberA.Kind, memberB.Kind), strings.Compare(memberA.Name, memberB.Name),
		strings.Compare(rule(a.kind), rule(b.kind)))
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
