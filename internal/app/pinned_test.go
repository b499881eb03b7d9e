package app_test

import "testing"

func TestAPinnedVersionIsWaitedFor(t *testing.T) {
	r := newRig(t)
	r.insert(r.good("a"), r.good("a"))
	in := r.start("dead_letter: {patience: 1h}\nroutes: [{topic: orders, version: 2}]")
	in.awaitLog("correct the route. Its events wait")
	r.register("orders-value", `{"type":"record","name":"Order","fields":[{"name":"n","type":"long"},{"name":"m","type":"int","default":2}]}`)
	r.settle()
	r.expect("orders", idsByKey{"a": {"1", "2"}}, reasonsByID{})
}

func TestPatienceForAPinnedVersionRunsOut(t *testing.T) {
	r := newRig(t)
	r.insert(r.good("a"))
	r.start("dead_letter: {patience: 600ms}\nroutes: [{topic: orders, version: 2}]")
	r.settle()
	r.expect("orders", idsByKey{}, reasonsByID{"1": "schema_not_found"})
}
