package jsonschema

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/strictjson"
)

// A fault is one broken rule, worded from the schema's side alone.
type fault struct {
	rule   string
	member *schema.Step // that a fault of a whole object is about

	// With these the value is not even of the sort that the schema is for.
	types    []string // that were expected; there is then no rule
	found    strictjson.Kind
	constant bool // const or enum
	never    bool // the schema is false
}

func (f *fault) words() string {
	if f.types == nil {
		return f.rule
	}
	wanted := make([]string, len(f.types))
	for i, name := range f.types {
		wanted[i] = withArticle(name)
	}
	return "expected " + strings.Join(wanted, " or ") + ", found " + f.found.String()
}

// A failure is the one fault that stands for all of a value's under a schema. It never changes.
type failure struct {
	*fault
	way    *way // to the value that has the fault; nil for this one
	depth  int  // the length of that way
	faults int  // how many it stands for

	// The least depths at which a type, and a const or enum, failed. In a choice of schemas, such
	// a failure near the top means that another one was meant.
	wrongType, wrongConstant int
}

type way struct {
	child  int
	onward *way
}

const nowhere = math.MaxInt32 / 2

func newFailure(broken fault) *failure {
	f := &failure{fault: new(broken), faults: 1, wrongType: nowhere, wrongConstant: nowhere}
	if broken.types != nil || broken.never {
		f.wrongType = 0
	}
	if broken.constant {
		f.wrongConstant = 0
	}
	return f
}

// under is a child's failure as its parent's.
func (f *failure) under(child int) *failure {
	return &failure{f.fault, &way{child, f.way}, f.depth + 1, f.faults, f.wrongType + 1, f.wrongConstant + 1}
}

func (f *failure) explain(d *document, v *value) *schema.PayloadError {
	refusal := &schema.PayloadError{Rule: f.words()}
	for w := f.way; w != nil; w = w.onward {
		step, child := schema.Step{Kind: schema.Element, Index: w.child}, &d.children(v)[w.child]
		if v.kind == strictjson.Object {
			step = d.key(child)
		}
		refusal.Path, v = append(refusal.Path, step), child
	}
	if f.member != nil {
		refusal.Path = append(refusal.Path, *f.member)
	}
	return refusal
}

// both stands for two failures that must each be put right.
func both(a, b *failure) *failure {
	const plenty = 1 << 20 // remembered verdicts are counted at each use, which could overflow
	first := *a
	if byUsefulness(b, a) < 0 {
		first = *b
	}
	first.faults = min(a.faults+b.faults, plenty)
	first.wrongType, first.wrongConstant = min(a.wrongType, b.wrongType), min(a.wrongConstant, b.wrongConstant)
	return &first
}

// likeliest stands for the alternatives of an anyOf or oneOf, of which one must be put right.
func likeliest(choices []*failure, rule string) *failure {
	const wrongValue, wrongDiscriminator = 2, 1
	misfit := func(f *failure) int {
		switch {
		case min(f.wrongType, f.wrongConstant) == 0:
			return wrongValue
		case f.wrongConstant == 1:
			return wrongDiscriminator
		}
		return 0
	}
	best := slices.MinFunc(choices, func(a, b *failure) int { return cmp.Or(misfit(a)-misfit(b), a.faults-b.faults) })
	if misfit(best) != wrongValue || len(choices) == 1 {
		return best
	}
	none := &failure{fault: &fault{rule: rule}, faults: 1, wrongType: best.wrongType, wrongConstant: best.wrongConstant}
	var types []string
	for _, choice := range choices {
		if choice.types == nil || choice.way != nil {
			return none
		}
		types = append(types, choice.types...)
	}
	slices.Sort(types)
	none.fault = &fault{types: slices.Compact(types), found: best.found}
	return none
}

// byUsefulness orders failures by place. Those from a false schema come last, and deepest first,
// because unevaluatedProperties also refuses each member that failed for a reason of its own.
func byUsefulness(a, b *failure) int {
	rank := func(f *failure) int {
		if f.never {
			return nowhere - f.depth
		}
		return 0
	}
	if order := cmp.Or(rank(a)-rank(b), byPlace(a.way, b.way)); order != 0 {
		return order
	}
	memberA, memberB := cmp.Or(a.member, &schema.Step{}), cmp.Or(b.member, &schema.Step{})
	return cmp.Or(cmp.Compare(memberA.Kind, memberB.Kind), strings.Compare(memberA.Name, memberB.Name), strings.Compare(a.words(), b.words()))
}

// byPlace puts outer values before inner ones, and children in their order.
func byPlace(a, b *way) int {
	switch {
	case a == b:
		return 0
	case a == nil:
		return -1
	case b == nil:
		return 1
	case a.child != b.child:
		return a.child - b.child
	}
	return byPlace(a.onward, b.onward)
}
