package app_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

// A replay knows only letters, so it would send this one before the event that waits.
func TestALetterWaitsForTheEarlierEventsOfItsKey(t *testing.T) {
	inBothModes(t, func(r *rig) {
		refusing := r.refuseWhile("orders", kerr.InvalidRequiredAcks)
		r.insert(r.good("a"), r.bad("a"), r.good("a"))
		r.start(usualRoutes).awaitUnready("refuse records for topic orders")
		if early := r.reasons(); len(early) > 0 {
			r.Errorf("letters %v have passed event 1", early)
		}
		refusing.Store(false)
		r.settle()
		r.expect("orders", idsByKey{"a": {"1"}}, reasonsByID{"2": "invalid_payload", "3": "held"})
	})
}
