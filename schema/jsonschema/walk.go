package jsonschema

import (
	"maps"
	"slices"

	santhosh "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/outboxrouter/outbox-router/schema"
)

// markFields turns each Key on a path into a Field where the schema declares that member at that place.
func markFields(root *santhosh.Schema, path []schema.Step) {
	current := []*santhosh.Schema{root}
	for i, step := range path {
		var next []*santhosh.Schema
		for _, s := range reachable(current, inPlace) {
			declared := s.Properties[step.Name]
			switch {
			case step.Kind == schema.Element:
				next = append(next, forElements(s)...)
			case declared != nil:
				path[i].Kind = schema.Field
				next = append(next, declared)
			default:
				next = append(next, forOtherMembers(s)...)
			}
		}
		current = next
	}
}

// reachable lists the given schemas and all that edges lead to from them, each once.
func reachable(from []*santhosh.Schema, edges func(*santhosh.Schema) []*santhosh.Schema) []*santhosh.Schema {
	var found []*santhosh.Schema
	seen := map[*santhosh.Schema]bool{nil: true}
	for queue := slices.Clone(from); len(queue) > 0; queue = queue[1:] {
		if s := queue[0]; !seen[s] {
			seen[s] = true
			found, queue = append(found, s), append(queue, edges(s)...)
		}
	}
	return found
}

// inPlace lists the subschemas that apply to the same value as s. Like the lists below, it may hold nil.
func inPlace(s *santhosh.Schema) []*santhosh.Schema {
	all := slices.Concat([]*santhosh.Schema{s.Ref, s.RecursiveRef, s.Not, s.If, s.Then, s.Else}, s.AllOf, s.AnyOf, s.OneOf)
	if s.DynamicRef != nil {
		all = append(all, s.DynamicRef.Ref)
	}
	for _, dependency := range s.Dependencies {
		all = append(all, subschemas(dependency)...)
	}
	return slices.AppendSeq(all, maps.Values(s.DependentSchemas))
}

func forElements(s *santhosh.Schema) []*santhosh.Schema {
	return slices.Concat([]*santhosh.Schema{s.Items2020, s.Contains, s.UnevaluatedItems},
		s.PrefixItems, subschemas(s.Items), subschemas(s.AdditionalItems))
}

func forOtherMembers(s *santhosh.Schema) []*santhosh.Schema {
	return slices.AppendSeq(append(subschemas(s.AdditionalProperties), s.UnevaluatedProperties), maps.Values(s.PatternProperties))
}

func allSubschemas(s *santhosh.Schema) []*santhosh.Schema {
	return slices.AppendSeq(slices.Concat(inPlace(s), forElements(s), forOtherMembers(s)), maps.Values(s.Properties))
}

// replaceChildren passes each subschema of s for a member or element, or nil, through replace.
func replaceChildren(s *santhosh.Schema, replace func(*santhosh.Schema) *santhosh.Schema) {
	for name, child := range s.Properties {
		s.Properties[name] = replace(child)
	}
	for pattern, child := range s.PatternProperties {
		s.PatternProperties[pattern] = replace(child)
	}
	for _, child := range []**santhosh.Schema{&s.Items2020, &s.Contains, &s.UnevaluatedItems, &s.UnevaluatedProperties} {
		*child = replace(*child)
	}
	for _, keyword := range []*any{&s.Items, &s.AdditionalItems, &s.AdditionalProperties} {
		if child, ok := (*keyword).(*santhosh.Schema); ok {
			*keyword = replace(child)
		}
	}
	tuple, _ := s.Items.([]*santhosh.Schema)
	for _, children := range [][]*santhosh.Schema{tuple, s.PrefixItems} {
		for i, child := range children {
			children[i] = replace(child)
		}
	}
}

// subschemas reads a keyword that may hold a schema, a list of them or something else.
func subschemas(keyword any) []*santhosh.Schema {
	switch keyword := keyword.(type) {
	case *santhosh.Schema:
		return []*santhosh.Schema{keyword}
	case []*santhosh.Schema:
		return keyword
	}
	return nil
}
