package schema

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A PayloadError says where a payload breaks its schema and by which rule. It never holds a value.
type PayloadError struct {
	Path []Step // from the root down
	Rule string
}

// A Step leads from a JSON value to one of its members or elements.
type Step struct {
	Kind  StepKind
	Name  string
	Index int
}

// StepKind says who chose a step's name, which decides whether a log may show it.
type StepKind uint8

// The kinds of step.
const (
	Field   StepKind = iota // a member that the schema declares
	Key                     // a member that only the payload names: a map key or an unknown field
	Element                 // a position in an array
)

// Under puts a step before the path, as the error leaves a member or an element.
func (e *PayloadError) Under(step Step) *PayloadError {
	e.Path = slices.Insert(e.Path, 0, step)
	return e
}

// Listed joins names for a rule, which must stay short.
func Listed(names []string) string {
	const most = 10
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

const maxStepRunes = 64

// Error gives the whole path, as in `$.lines[2].unit_price: more than 2 decimal places`.
func (e *PayloadError) Error() string { return e.describe(true) }

// Masked is Error with * for each name that the payload chose, since a map key can be personal data.
func (e *PayloadError) Masked() string { return e.describe(false) }

func (e *PayloadError) describe(showKeys bool) string {
	var text strings.Builder
	text.WriteByte('$')
	for _, step := range e.Path {
		switch {
		case step.Kind == Element:
			text.WriteString("[" + strconv.Itoa(step.Index) + "]")
		case step.Kind == Key && !showKeys:
			text.WriteString(".*")
		default:
			text.WriteString(member(step.Name))
		}
	}
	return text.String() + ": " + e.Rule
}

func member(name string) string {
	runes := 0
	for at := range name {
		if runes++; runes > maxStepRunes {
			name = name[:at] + "…"
			break
		}
	}
	needsQuotes := func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	if name == "" || strings.ContainsFunc(name, needsQuotes) {
		return "[" + strconv.Quote(name) + "]"
	}
	return "." + name
}
