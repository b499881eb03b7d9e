package jsonschema

import (
	"maps"
	"slices"

	santhosh "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/strictjson"
)

func (p *program) addObjectKeywords(n *node, s *santhosh.Schema) {
	n.limitCount(strictjson.Object, s.MinProperties, s.MaxProperties, "member", countChildren)
	if len(s.Required) > 0 {
		n.on(strictjson.Object, required(s.Required, "required field is missing"))
	}
	if s.Properties != nil || s.PatternProperties != nil || s.AdditionalProperties != nil {
		n.on(strictjson.Object, p.members(s).check)
	}
	if names := p.node(s.PropertyNames); names != nil {
		n.on(strictjson.Object, named(names))
	}
	addDependencies(p, n, s.Dependencies)
	addDependencies(p, n, s.DependentRequired)
	addDependencies(p, n, s.DependentSchemas)
}

func required(names []string, rule string) keyword {
	wanted, steps := make([][]byte, len(names)), make([]schema.Step, len(names))
	for i, name := range names {
		wanted[i], steps[i] = []byte(name), schema.Step{Kind: schema.Field, Name: name}
	}
	return func(c *checker, v *value) {
		if i := slices.IndexFunc(wanted, func(name []byte) bool { return !c.has(v, name) }); i >= 0 {
			c.fail(fault{rule: rule, member: &steps[i]})
		}
	}
}

// addDependencies takes, by a member's name, the other names or the schema that it calls for.
func addDependencies[T any](p *program, n *node, dependencies map[string]T) {
	for _, name := range slices.Sorted(maps.Keys(dependencies)) {
		var then keyword
		switch dependency := any(dependencies[name]).(type) {
		case []string:
			then = required(dependency, "required when "+quoted(name)+" is present")
		case *santhosh.Schema:
			further := p.node(dependency)
			then = func(c *checker, v *value) { c.apply(further, v) }
		}
		present := []byte(name)
		n.on(strictjson.Object, func(c *checker, v *value) {
			if c.has(v, present) {
				then(c, v)
			}
		})
	}
}

// members is properties, patternProperties and additionalProperties.
type members struct {
	byName    map[string]*node
	byPattern []patterned
	others    *node
	open      bool // additionalProperties is true
	closed    bool // or false
}

type patterned struct {
	pattern santhosh.Regexp
	node    *node
}

func (p *program) members(s *santhosh.Schema) *members {
	m := &members{byName: map[string]*node{}, open: s.AdditionalProperties == true, closed: s.AdditionalProperties == false}
	for name, member := range s.Properties {
		m.byName[name] = p.node(member)
	}
	for pattern, member := range s.PatternProperties {
		m.byPattern = append(m.byPattern, patterned{pattern, p.node(member)})
	}
	others, _ := s.AdditionalProperties.(*santhosh.Schema)
	m.others = p.node(others)
	return m
}

func (m *members) check(c *checker, v *value) {
	children, refused := c.children(v), false
	for i := 0; i < len(children) && c.goesOn(); i++ {
		name := c.name(&children[i])
		declared, covered := m.byName[string(name)]
		if covered {
			c.applyToChild(declared, v, i)
		}
		for _, candidate := range m.byPattern {
			if matches(candidate.pattern, name) {
				c.applyToChild(candidate.node, v, i)
				covered = true
			}
		}
		switch {
		case covered:
		case m.others != nil:
			c.applyToChild(m.others, v, i)
		case m.closed && !refused: // unknown members count as one fault
			c.failMember(&children[i], notAllowed)
			refused = true
		case m.open:
			c.markEvaluated(i)
		}
	}
}

func named(names *node) keyword {
	return func(c *checker, v *value) {
		children := c.children(v)
		name := &value{kind: strictjson.String}
		for i := 0; i < len(children) && c.goesOn(); i++ {
			if name.text = children[i].name; c.verdict(names, name) != nil {
				c.failMember(&children[i], "name is not allowed by propertyNames")
			}
		}
	}
}

func (c *checker) failMember(member *value, rule string) {
	broken := fault{rule: rule}
	if c.thorough {
		broken.member = new(c.key(member))
	}
	c.fail(broken)
}
