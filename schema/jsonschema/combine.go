package jsonschema

import (
	"fmt"

	santhosh "github.com/santhosh-tekuri/jsonschema/v6"
)

// addCombinations adds the keywords that apply further schemas to the same value.
func (p *program) addCombinations(n *node, s *santhosh.Schema) {
	if forbidden := p.node(s.Not); forbidden != nil {
		n.onAll(func(c *checker, v *value) {
			if c.verdict(forbidden, v) == nil {
				c.fail(fault{rule: "matches a schema that not forbids"})
			}
		})
	}
	for _, part := range p.each(s.AllOf) {
		n.onAll(func(c *checker, v *value) { c.apply(part, v) })
	}
	if len(s.AnyOf) > 0 {
		n.onAll(choice(p.each(s.AnyOf), false, "matches no schema of anyOf"))
	}
	if len(s.OneOf) > 0 {
		n.onAll(choice(p.each(s.OneOf), true, "matches no schema of oneOf"))
	}
	if condition := p.node(s.If); condition != nil {
		then, otherwise := p.node(s.Then), p.node(s.Else)
		n.onAll(func(c *checker, v *value) {
			branch := then
			if c.verdict(condition, v) != nil {
				branch = otherwise
			}
			if branch != nil {
				c.apply(branch, v)
			}
		})
	}
}

func choice(alternatives []*node, exclusive bool, noMatch string) keyword {
	return func(c *checker, v *value) {
		var failures []*failure
		matched := -1
		for i, alternative := range alternatives {
			switch failed := c.verdict(alternative, v); {
			case failed != nil:
				if c.thorough {
					failures = append(failures, failed)
				}
			case exclusive && matched >= 0:
				c.fail(fault{rule: fmt.Sprintf("matches both schemas %d and %d of oneOf", matched, i)})
				return
			case !exclusive && !c.hasUnevaluated: // else each that matches may cover more children
				return
			default:
				matched = i
			}
		}
		switch {
		case matched >= 0:
		case c.thorough:
			c.report(likeliest(failures, noMatch))
		default:
			c.fail(fault{})
		}
	}
}

func (p *program) addReferences(n *node, s *santhosh.Schema) {
	// With an anchor, the target gives way to the outermost schema in scope that has the same one.
	add := func(to *santhosh.Schema, anchor string) {
		target := p.node(to)
		n.onAll(func(c *checker, v *value) {
			if outermost := c.scope.anchors[anchor]; outermost != nil {
				c.follow(outermost, v)
			} else {
				c.follow(target, v)
			}
		})
	}
	if s.Ref != nil {
		add(s.Ref, "")
	}
	if to := s.RecursiveRef; to != nil {
		add(to, anchorOf(to))
	}
	if ref := s.DynamicRef; ref != nil && ref.Anchor == ref.Ref.DynamicAnchor {
		add(ref.Ref, ref.Anchor)
	} else if ref != nil {
		add(ref.Ref, "")
	}
}

func (c *checker) follow(target *node, v *value) {
	for i := len(c.following) - 1; i >= 0 && c.following[i].value == v; i-- {
		if c.following[i].node == target {
			c.fail(fault{rule: "the schema's $ref leads back to itself"})
			return
		}
	}
	c.following = append(c.following, visit{node: target, value: v})
	c.apply(target, v)
	c.following = c.following[:len(c.following)-1]
}
