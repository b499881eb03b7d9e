package jsonschema

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	santhosh "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/outboxrouter/outbox-router/schema"
)

// rootURL is where a schema without an $id lives, so that a relative $ref has a base.
const (
	baseURL = "registry:///"
	rootURL = baseURL + ".subject"
)

// A source is a schema and its references, parsed as JSON.
type source struct {
	document   any
	references map[string]any // by name
}

func parseSource(text string, references []schema.Reference) (*source, error) {
	document, err := parseDocument(text)
	if err != nil {
		return nil, fmt.Errorf("invalid JSON Schema: %w", err)
	}
	known := make(map[string]any, len(references))
	for _, reference := range references {
		if known[withoutFragment(reference.Name)], err = parseDocument(reference.Text); err != nil {
			return nil, fmt.Errorf("invalid JSON Schema in reference %q: %w", reference.Name, err)
		}
	}
	return &source{document, known}, nil
}

// compile leaves drafts, metaschemas and references to the library, and turns its result into nodes.
func (src *source) compile() (*program, error) {
	compiler, loader := santhosh.NewCompiler(), newLoader(src)
	compiler.DefaultDraft(santhosh.Draft7)
	compiler.AssertFormat()
	compiler.UseLoader(loader)
	if err := compiler.AddResource(rootURL, src.document); err != nil {
		return nil, fmt.Errorf("invalid JSON Schema: %w", err)
	}
	root, err := compiler.Compile(rootURL)
	if err != nil {
		return nil, fmt.Errorf("invalid JSON Schema: %w", err)
	}
	p := &program{source: root, nodes: map[*santhosh.Schema]*node{nil: nil}, recursive: isRecursive(root)}
	if slices.ContainsFunc(reachable([]*santhosh.Schema{root}, allSubschemas), isDynamic) {
		p.resources = &resources{compiler: compiler, documents: loader.loaded, byLocation: map[string]*resource{}}
	}
	p.root = p.node(root)
	p.nodes, p.resources = nil, nil
	return p, nil
}

// parseTree gives a schema's text in the form that the library takes.
func parseTree(text string) (any, error) {
	if _, refusal := new(document).parse([]byte(text)); refusal != nil {
		return nil, errors.New(refusal.Error()) // the schema is at fault, so this is no PayloadError
	}
	return santhosh.UnmarshalJSON(strings.NewReader(text))
}

var knownDraft = regexp.MustCompile(`^https?://json-schema\.org/(draft-0[467]|draft/2019-09|draft/2020-12)/schema#?$`)

// parseDocument drops a $schema that names no known draft, which leaves draft 7, as in the registry.
func parseDocument(text string) (any, error) {
	document, err := parseTree(text)
	if err != nil {
		return nil, err
	}
	if members, ok := document.(map[string]any); ok {
		if draft, _ := members["$schema"].(string); !knownDraft.MatchString(draft) {
			delete(members, "$schema")
		}
		for _, keyword := range []string{"$id", "id"} {
			id, _ := members[keyword].(string)
			if base, err := url.Parse(id); err == nil && base.Opaque != "" {
				anchorRefs(document)
			}
		}
	}
	return document, nil
}

// anchorRefs makes relative $refs absolute. Under an $id such as urn:shop:order, which has no
// path to be relative to, the library would take each of them to mean the schema itself.
func anchorRefs(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			anchorRefs(item)
		}
	case map[string]any:
		ref, _ := value["$ref"].(string)
		if target, err := url.Parse(ref); err == nil && !target.IsAbs() && target.Path != "" {
			value["$ref"] = baseURL + strings.TrimPrefix(ref, "/")
		}
		for _, member := range value {
			anchorRefs(member)
		}
	}
}
