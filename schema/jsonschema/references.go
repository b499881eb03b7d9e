package jsonschema

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// A loader stands in for the library's own, which would read files. A reference's name is a $ref as
// some schema wrote it, so the loader learns the address that a name stands for from that schema.
type loader struct {
	byName, byURL map[string]any
}

func newLoader(src *source) *loader {
	l := &loader{byName: src.references, byURL: map[string]any{}}
	for _, name := range slices.Sorted(maps.Keys(l.byName)) {
		document := l.byName[name]
		l.know(resolve(resolve(rootURL, idOf(src.document)), name), document)
		l.know(resolve(rootURL, name), document)
		l.know(idOf(document), document)
	}
	l.learn(src.document, rootURL)
	return l
}

func (l *loader) know(address string, document any) {
	if _, known := l.byURL[address]; !known {
		l.byURL[address] = document
	}
}

func (l *loader) learn(document any, address string) {
	eachObject(document, address, func(members map[string]any, base string) {
		if document, ok := l.byName[refOf(members)]; ok {
			l.know(resolve(base, refOf(members)), document)
		}
	})
}

// Load implements santhosh.URLLoader.
func (l *loader) Load(address string) (any, error) {
	document, known := l.byURL[address]
	if !known {
		return nil, errors.New("no reference has this name; register it as one, since a $ref never reads a file or URL")
	}
	l.learn(document, address)
	return document, nil
}

// Outline gives a schema's $id, if any, and each $ref that leads outside it, without the fragment.
func Outline(text string) (id string, imports []string, err error) {
	document, refusal := new(parser).parse([]byte(text))
	if refusal != nil {
		return "", nil, errors.New(refusal.Error())
	}
	inside, targets := map[string]bool{}, map[string]string{}
	eachObject(document, rootURL, func(members map[string]any, base string) {
		inside[base] = true
		if ref := refOf(members); ref != "" && !knownDraft.MatchString(ref) {
			targets[ref] = resolve(base, ref)
		}
	})
	maps.DeleteFunc(targets, func(_, target string) bool { return inside[target] })
	return idOf(document), slices.Sorted(maps.Keys(targets)), nil
}

// eachObject visits the subschemas of a document, each with the address that its $ref is relative to.
func eachObject(value any, base string, visit func(members map[string]any, base string)) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			eachObject(item, base, visit)
		}
	case map[string]any:
		base = resolve(base, idOf(value))
		visit(value, base)
		for _, keyword := range slices.Sorted(maps.Keys(value)) {
			switch keyword {
			case "const", "default", "enum", "examples": // these hold data
			case "properties", "patternProperties", "definitions", "$defs", "dependencies", "dependentSchemas": // and these, names
				named, _ := value[keyword].(map[string]any)
				for _, name := range slices.Sorted(maps.Keys(named)) {
					eachObject(named[name], base, visit)
				}
			default:
				eachObject(value[keyword], base, visit)
			}
		}
	}
}

func idOf(document any) string {
	members, _ := document.(map[string]any)
	id, _ := members["$id"].(string)
	draft4, _ := members["id"].(string)
	return withoutFragment(cmp.Or(id, draft4))
}

func refOf(members map[string]any) string {
	ref, _ := members["$ref"].(string)
	return withoutFragment(ref)
}

func withoutFragment(address string) string {
	address, _, _ = strings.Cut(address, "#")
	return address
}

func resolve(base, ref string) string {
	from, err := url.Parse(base)
	if err != nil || ref == "" {
		return base
	}
	if from.Opaque != "" { // see anchorRefs
		return resolve(rootURL, ref)
	}
	to, err := from.Parse(ref)
	if err != nil {
		return ref
	}
	return to.String()
}
