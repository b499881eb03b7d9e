package jsonschema

import (
	santhosh "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/outboxrouter/outbox-router/schema/strictjson"
)

// A program is a compiled schema.
type program struct {
	source         *santhosh.Schema
	root           *node
	recursive      bool
	hasUnevaluated bool // only then does it matter which children a schema has covered

	// These serve only while it is compiled.
	nodes     map[*santhosh.Schema]*node
	resources *resources // nil if no reference is dynamic
}

// A node is one compiled subschema.
type node struct {
	gates    []keyword                 // if one of these fails, nothing more is said of the value
	keywords [strictjson.End][]keyword // by the kind of value that they apply to
	resource *resource                 // set if it has dynamic anchors
}

// A keyword tells the checker of each rule that a value breaks.
type keyword func(c *checker, v *value)

func (n *node) on(kind strictjson.Kind, k keyword) { n.keywords[kind] = append(n.keywords[kind], k) }

func (n *node) onAll(k keyword) {
	for kind := strictjson.Null; kind < strictjson.End; kind++ {
		n.on(kind, k)
	}
}

// require adds a keyword that looks no further than the value itself.
func (n *node) require(kind strictjson.Kind, rule string, holds func(c *checker, v *value) bool) {
	n.on(kind, func(c *checker, v *value) {
		if !holds(c, v) {
			c.fail(fault{rule: rule})
		}
	})
}

// limitCount adds a pair such as minItems and maxItems.
func (n *node) limitCount(kind strictjson.Kind, least, most *int, noun string, count func(c *checker, v *value) int) {
	if least != nil {
		n.require(kind, "must have at least "+counted(*least, noun), func(c *checker, v *value) bool { return count(c, v) >= *least })
	}
	if most != nil {
		n.require(kind, "must have at most "+counted(*most, noun), func(c *checker, v *value) bool { return count(c, v) <= *most })
	}
}

func countChildren(c *checker, v *value) int { return len(c.children(v)) }

// node gives nil for nil.
func (p *program) node(s *santhosh.Schema) *node {
	if n, known := p.nodes[s]; known {
		return n
	}
	n := new(node)
	p.nodes[s] = n
	if p.resources != nil {
		n.resource = p.resources.around(s, p.node)
	}
	p.addReferences(n, s)
	if s.Ref != nil && s.DraftVersion < 2019 {
		return n // these drafts ignore whatever stands beside a $ref
	}
	n.addGates(s)
	n.addStringKeywords(s)
	n.addNumberKeywords(s)
	p.addObjectKeywords(n, s)
	p.addArrayKeywords(n, s)
	p.addCombinations(n, s)
	p.addUnevaluated(n, strictjson.Object, s.UnevaluatedProperties)
	p.addUnevaluated(n, strictjson.Array, s.UnevaluatedItems)
	return n
}

func (p *program) each(schemas []*santhosh.Schema) []*node {
	nodes := make([]*node, len(schemas))
	for i, s := range schemas {
		nodes[i] = p.node(s)
	}
	return nodes
}

// addUnevaluated must come after all the keywords that cover children.
func (p *program) addUnevaluated(n *node, kind strictjson.Kind, s *santhosh.Schema) {
	rest := p.node(s)
	if rest == nil {
		return
	}
	p.hasUnevaluated = true
	n.on(kind, func(c *checker, v *value) {
		covered := make([]bool, len(c.children(v)))
		for _, index := range c.evaluated[c.ownMarks:] {
			covered[index] = true
		}
		for i := 0; i < len(covered) && c.goesOn(); i++ {
			if !covered[i] {
				c.applyToChild(rest, v, i)
			}
		}
	})
}
