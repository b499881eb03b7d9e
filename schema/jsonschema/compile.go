package jsonschema

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	santhosh "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/outboxrouter/outbox-router/schema"
)

// rootURL is where a schema without an $id lives, so that a relative $ref has a base.
const rootURL = "registry:///.subject"

func compile(text string, references []schema.Reference) (*santhosh.Schema, error) {
	document, err := parseDocument(text)
	if err != nil {
		return nil, fmt.Errorf("invalid JSON Schema: %w", err)
	}
	known := make(loader, len(references))
	for i, reference := range references {
		known[i].name = strings.TrimSuffix(reference.Name, "#")
		if known[i].document, err = parseDocument(reference.Text); err != nil {
			return nil, fmt.Errorf("invalid JSON Schema in reference %q: %w", reference.Name, err)
		}
	}
	compiler := santhosh.NewCompiler()
	compiler.DefaultDraft(santhosh.Draft7)
	compiler.AssertFormat()
	compiler.UseLoader(known)
	if err := compiler.AddResource(rootURL, document); err != nil {
		return nil, fmt.Errorf("invalid JSON Schema: %w", err)
	}
	root, err := compiler.Compile(rootURL)
	if err != nil {
		return nil, fmt.Errorf("invalid JSON Schema: %w", err)
	}
	return root, nil
}

var knownDraft = regexp.MustCompile(`^https?://json-schema\.org/(draft-0[467]|draft/2019-09|draft/2020-12)/schema#?$`)

// parseDocument drops a $schema that names no known draft, which leaves draft 7, as in the registry.
func parseDocument(text string) (any, error) {
	document, refusal := new(parser).parse([]byte(text))
	if refusal != nil {
		return nil, errors.New(refusal.Error()) // the schema is at fault, so this is no PayloadError
	}
	if members, ok := document.(map[string]any); ok {
		if draft, _ := members["$schema"].(string); !knownDraft.MatchString(draft) {
			delete(members, "$schema")
		}
	}
	return document, nil
}

// A loader stands in for the library's own, which would read files.
type loader []struct {
	name     string
	document any
}

// Load finds the reference whose name leads to target. A name is a $ref as it was written, so a
// relative one fits whatever base it was resolved against. The most specific name wins.
func (l loader) Load(target string) (any, error) {
	var found any
	longest := 0
	for _, reference := range l {
		if reference.name == target {
			return reference.document, nil
		}
		name, err := url.Parse(reference.name)
		if err != nil || name.IsAbs() {
			continue
		}
		ending := (&url.URL{Path: "/"}).ResolveReference(name).EscapedPath()
		if len(ending) > longest && strings.HasSuffix(target, ending) {
			found, longest = reference.document, len(ending)
		}
	}
	if found == nil {
		return nil, errors.New("no reference has this name; register it as one, since a $ref never reads a file or URL")
	}
	return found, nil
}
