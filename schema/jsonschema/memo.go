package jsonschema

import (
	"reflect"
	"slices"

	santhosh "github.com/santhosh-tekuri/jsonschema/v6"
)

// A memo keeps the verdict of each subschema on each object and array of one payload. Without it
// the library takes exponential time where the choices of an anyOf or oneOf each recur, as they do
// in any schema for a tree of several kinds of node.
type memo struct {
	verdicts map[visit]*cause // nil for valid
	// Under $dynamicRef and $recursiveRef a verdict depends on the way there and cannot be
	// reused, so the work is limited instead. A visit costs its depth, as its failures do.
	dynamic  bool
	workLeft int
}

const (
	workForAnyPayload = 1_000_000
	workPerByte       = 16
)

type visit struct {
	schema *santhosh.Schema
	value  uintptr
}

func (m *memo) reset(payloadSize int) {
	m.verdicts, m.workLeft = map[visit]*cause{}, workForAnyPayload+workPerByte*payloadSize
}

func (m *memo) exhausted() bool { return m.workLeft < 0 }

// installMemo puts a memo on each way from a value to its members and elements. There a verdict
// stands alone, even under unevaluatedProperties.
func installMemo(root *santhosh.Schema) *memo {
	m := new(memo)
	compiler := santhosh.NewCompiler()
	_ = compiler.AddResource(rootURL, false) // the compiler is empty, so the URL is free
	blank := compiler.MustCompile(rootURL)
	for _, s := range reachable([]*santhosh.Schema{root}, allSubschemas) {
		m.dynamic = m.dynamic || isDynamic(s)
		replaceChildren(s, func(child *santhosh.Schema) *santhosh.Schema {
			if child == nil {
				return nil
			}
			gate := *blank // only the library can set a schema's private fields
			gate.Bool, gate.Extensions = nil, []santhosh.SchemaExt{remembered{m, child}}
			return &gate
		})
	}
	return m
}

// remembered applies a schema through a memo.
type remembered struct {
	memo   *memo
	schema *santhosh.Schema
}

// Validate implements santhosh.SchemaExt.
func (r remembered) Validate(ctx *santhosh.ValidatorContext, value any) {
	if m := r.memo; m.dynamic {
		if m.workLeft -= len(ctx.ValueLocation()); !m.exhausted() {
			ctx.AddErr(ctx.Validate(r.schema, value, nil))
		}
	} else if verdict := m.verdict(r.schema, value); verdict != nil {
		ctx.AddError(&below{cause: verdict})
	}
}

// verdict validates a value by itself, which also keeps each failure from copying a deep path.
func (m *memo) verdict(s *santhosh.Schema, value any) *cause {
	var here visit
	if v := reflect.ValueOf(value); (v.Kind() == reflect.Map || v.Kind() == reflect.Slice) && v.Len() > 0 {
		here = visit{s, v.Pointer()}
	}
	verdict, known := m.verdicts[here]
	if known {
		return verdict
	}
	if failure := report(s.Validate(value)); failure != nil {
		verdict = new(pick(failure))
	}
	if here.schema != nil {
		m.verdicts[here] = verdict
	}
	return verdict
}

func isDynamic(s *santhosh.Schema) bool { return s.DynamicRef != nil || s.RecursiveRef != nil }

func isRecursive(root *santhosh.Schema) bool {
	open := map[*santhosh.Schema]bool{nil: false} // true while its subschemas are being searched
	var search func(*santhosh.Schema) bool
	search = func(s *santhosh.Schema) bool {
		if isOpen, seen := open[s]; seen {
			return isOpen
		}
		open[s] = true
		found := isDynamic(s) || slices.ContainsFunc(allSubschemas(s), search)
		open[s] = false
		return found
	}
	return search(root)
}
