package jsonschema

import (
	"cmp"
	"fmt"
	"math"

	santhosh "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/outboxrouter/outbox-router/schema/strictjson"
)

func (p *program) addArrayKeywords(n *node, s *santhosh.Schema) {
	n.limitCount(strictjson.Array, s.MinItems, s.MaxItems, "item", countChildren)
	p.addItems(n, s)
	if s.UniqueItems {
		n.on(strictjson.Array, unique)
	}
	if s.Contains != nil {
		n.on(strictjson.Array, p.contains(s))
	}
}

// addItems takes the keywords of any draft: a schema for each of the first elements, and one for the rest.
func (p *program) addItems(n *node, s *santhosh.Schema) {
	tuple, isTuple := s.Items.([]*santhosh.Schema)
	if !isTuple {
		tuple = s.PrefixItems
	}
	every, _ := s.Items.(*santhosh.Schema)
	additional, _ := s.AdditionalItems.(*santhosh.Schema)
	first, rest := p.each(tuple), p.node(cmp.Or(every, additional, s.Items2020))
	switch s.AdditionalItems {
	case true:
		rest = new(node)
	case false:
		n.require(strictjson.Array, "has more items than the schema lists", func(c *checker, v *value) bool { return len(c.children(v)) <= len(first) })
	}
	if len(first) == 0 && rest == nil {
		return
	}
	n.on(strictjson.Array, func(c *checker, v *value) {
		count := len(c.children(v))
		for i := 0; i < min(count, len(first)) && c.goesOn(); i++ {
			c.applyToChild(first[i], v, i)
		}
		for i := len(first); i < count && rest != nil && c.goesOn(); i++ {
			c.applyToChild(rest, v, i)
		}
	})
}

func unique(c *checker, v *value) {
	elements := c.children(v)
	if len(elements) < 2 {
		return
	}
	seen := make(map[string]int, len(elements))
	for i := range elements {
		c.scratch = c.appendIdentity(c.scratch[:0], &elements[i])
		if earlier, repeated := seen[string(c.scratch)]; repeated {
			c.fail(fault{rule: fmt.Sprintf("items %d and %d are equal", earlier, i)})
			return
		}
		seen[string(c.scratch)] = i
	}
}

func (p *program) contains(s *santhosh.Schema) keyword {
	wanted, covers := p.node(s.Contains), s.DraftVersion >= 2020
	least, tooFew, most, tooMany := 1, "must have an item that matches contains", math.MaxInt, ""
	if s.MinContains != nil {
		least, tooFew = *s.MinContains, "must have at least "+counted(*s.MinContains, "item")+" matching contains"
	}
	if s.MaxContains != nil {
		most, tooMany = *s.MaxContains, "must have at most "+counted(*s.MaxContains, "item")+" matching contains"
	}
	return func(c *checker, v *value) {
		elements, found := c.children(v), 0
		for i := range elements {
			if c.childVerdict(wanted, &elements[i]) != nil {
				continue
			}
			if found++; covers {
				c.markEvaluated(i)
			}
		}
		if found < least {
			c.fail(fault{rule: tooFew})
		}
		if found > most {
			c.fail(fault{rule: tooMany})
		}
	}
}
