package jsonschema

import "github.com/outboxrouter/outbox-router/schema"

// A checker is everything that changes while one payload is checked.
type checker struct {
	*program
	document

	// A payload is checked up to its first failure. If it has one, it is checked again thoroughly,
	// to find the most useful.
	thorough bool
	failed   *failure // so far, of the schema that is being applied
	unworded failure  // stands for any failure while the check is not thorough

	evaluated []int // a stack: the children of the current value that a schema has covered
	ownMarks  int   // where those of the schema that is being applied start

	scope     *scope
	following []visit            // the references that are being followed
	verdicts  map[visit]*failure // nil for valid
	scratch   []byte
}

type visit struct {
	node  *node
	value *value
	scope *scope
}

func (c *checker) check(payload []byte) *schema.PayloadError {
	root, refusal := c.parse(payload)
	if refusal != nil || c.pass(root, false) == nil {
		return refusal
	}
	return c.pass(root, true).explain(&c.document, root)
}

func (c *checker) pass(root *value, thorough bool) *failure {
	c.thorough, c.evaluated, c.verdicts = thorough, c.evaluated[:0], nil
	return c.verdict(c.root, root)
}

// verdict applies a schema to a value, and leaves it to the caller what a failure means.
func (c *checker) verdict(n *node, v *value) *failure {
	outerFailed, outerMarks, outerScope := c.failed, c.ownMarks, c.scope
	c.failed, c.ownMarks = nil, len(c.evaluated)
	if n.resource != nil {
		c.scope = c.scope.enter(n.resource)
	}
	for i := 0; i < len(n.gates) && c.failed == nil; i++ {
		n.gates[i](c, v)
	}
	if c.failed == nil {
		for i := 0; i < len(n.keywords[v.kind]) && c.goesOn(); i++ {
			n.keywords[v.kind][i](c, v)
		}
	}
	failed := c.failed
	if failed != nil {
		c.evaluated = c.evaluated[:c.ownMarks]
	}
	c.failed, c.ownMarks, c.scope = outerFailed, outerMarks, outerScope
	return failed
}

// childVerdict is verdict for a member or an element, where it stands alone even under
// unevaluatedProperties. So it can be remembered: where the choices of an anyOf or oneOf each
// recur, the work would otherwise double at every level.
func (c *checker) childVerdict(n *node, child *value) *failure {
	here, remember := visit{n, child, c.scope}, c.recursive && len(c.children(child)) > 0
	if remember {
		if failed, known := c.verdicts[here]; known {
			return failed
		}
	}
	marks := len(c.evaluated)
	failed := c.verdict(n, child)
	c.evaluated = c.evaluated[:marks]
	if remember {
		if c.verdicts == nil {
			c.verdicts = map[visit]*failure{}
		}
		c.verdicts[here] = failed
	}
	return failed
}

// apply requires a value to match a further schema.
func (c *checker) apply(n *node, v *value) { c.report(c.verdict(n, v)) }

// applyToChild requires a member or an element to match a schema.
func (c *checker) applyToChild(n *node, parent *value, index int) {
	failed := c.childVerdict(n, &c.children(parent)[index])
	if failed != nil && c.thorough {
		failed = failed.under(index)
	}
	c.report(failed)
	c.markEvaluated(index)
}

func (c *checker) markEvaluated(index int) {
	if c.hasUnevaluated {
		c.evaluated = append(c.evaluated, index)
	}
}

func (c *checker) goesOn() bool { return c.failed == nil || c.thorough }

// fail reports that the current value itself breaks a rule.
func (c *checker) fail(broken fault) {
	if c.thorough {
		c.report(newFailure(broken))
	} else {
		c.failed = &c.unworded
	}
}

func (c *checker) report(failed *failure) {
	switch {
	case failed == nil:
	case c.failed == nil || !c.thorough:
		c.failed = failed
	default:
		c.failed = both(c.failed, failed)
	}
}
