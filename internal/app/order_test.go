package app_test

import (
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/outboxrouter/outbox-router/internal/embedded"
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

func TestLettersThatHoldNothingCostNoRoundTripEach(t *testing.T) {
	const pairs = 60
	r := newRig(t)
	var rows []embedded.Row
	ids, reasons := idsByKey{}, reasonsByID{}
	for range pairs {
		routed, unrouted := r.row("audit", "a", "{}"), r.row("audit", "a", "{}")
		unrouted.EventType = "OrderViewed"
		rows, ids["a"], reasons[unrouted.ID] = append(rows, routed, unrouted), append(ids["a"], routed.ID), "no_route"
	}
	r.insert(rows...)
	var requests atomic.Int32
	r.Kafka.ControlKey(int16(kmsg.Produce), func(kmsg.Request) (kmsg.Response, error, bool) {
		requests.Add(1)
		return nil, nil, false
	})
	r.start("routes: [{topic: audit, subject: none, event_types: [OrderPlaced], on_failure: continue}]")
	r.settle()
	r.expect("audit", ids, reasons)
	if got := requests.Load(); got > pairs/2 {
		t.Errorf("%d events took %d requests", len(rows), got)
	}
}
