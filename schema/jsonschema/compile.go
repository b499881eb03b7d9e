package jsonschema

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	santhosh "github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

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

func (src *source) compile() (*santhosh.Schema, error) {
	compiler := santhosh.NewCompiler()
	compiler.DefaultDraft(santhosh.Draft7)
	compiler.AssertFormat()
	compiler.UseLoader(newLoader(src))
	if err := compiler.AddResource(rootURL, src.document); err != nil {
		return nil, fmt.Errorf("invalid JSON Schema: %w", err)
	}
	root, err := compiler.Compile(rootURL)
	if err != nil {
		return nil, fmt.Errorf("invalid JSON Schema: %w", err)
	}
	for _, s := range reachable([]*santhosh.Schema{root}, allSubschemas) {
		replaceBounds(s)
		if s.Ref != nil && s.DraftVersion < 2019 {
			s.Const = nil // these drafts ignore all that stands beside a $ref, but the library overlooks this one
		}
		if s.PropertyNames != nil {
			s.PropertyNames, s.Extensions = nil, append(s.Extensions, propertyNames{s.PropertyNames})
		}
	}
	return root, nil
}

// propertyNames replaces the library's check, whose failures share their path with later values
// and so come to point at the wrong object.
type propertyNames struct{ schema *santhosh.Schema }

// Validate implements santhosh.SchemaExt.
func (p propertyNames) Validate(ctx *santhosh.ValidatorContext, value any) {
	members, _ := value.(map[string]any)
	for name := range members {
		if p.schema.Validate(name) != nil {
			ctx.AddError(&kind.PropertyNames{Property: name})
		}
	}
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
