package app_test

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/outboxrouter/outbox-router/internal/config"
)

// intercept cuts the connection of the next request of a kind for which wanted holds, and hands the request over.
func (r *rig) intercept(key kmsg.Key, wanted func(kmsg.Request) bool) <-chan kmsg.Request {
	caught := make(chan kmsg.Request, 1)
	r.Kafka.ControlKey(int16(key), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if !wanted(request) {
			return nil, nil, false
		}
		caught <- request
		return nil, errors.New("cut"), true
	})
	return caught
}

func TestLateOffsetCommitCannotUndoATransaction(t *testing.T) {
	r := newRig(t)
	r.delivery = config.ExactlyOnce
	first := r.good("a")
	r.insert(first)
	in := r.start(usualRoutes)
	r.settle()

	// A repeat writes nothing, so its offset is committed outside any transaction.
	caught := r.intercept(kmsg.OffsetCommit, func(request kmsg.Request) bool { return request.(*kmsg.OffsetCommitRequest).Group == group })
	r.insert(first)
	r.settle()
	r.insert(r.good("a"))
	r.settle()
	_, err := r.Client.Request(r.Context(), <-caught)
	r.must(err)

	in.stop()
	r.start(usualRoutes)
	r.settle()
	r.expect("orders", idsByKey{"a": {"1", "2"}}, reasonsByID{})
}

// Before transaction.version 2, only a new epoch keeps a late request out of the next transaction.
func TestRequestThatMayStillArriveEndsTheProducersEpoch(t *testing.T) {
	t.Parallel()
	for _, key := range []kmsg.Key{kmsg.EndTxn, kmsg.TxnOffsetCommit} {
		t.Run(key.Name(), func(t *testing.T) {
			r := newRig(t)
			r.delivery = config.ExactlyOnce
			r.insert(r.good("a"))
			r.start(usualRoutes)
			r.settle()

			caught := r.intercept(key, func(kmsg.Request) bool { return true })
			var renewed atomic.Bool
			r.Kafka.ControlKey(int16(kmsg.InitProducerID), func(kmsg.Request) (kmsg.Response, error, bool) {
				renewed.Store(true)
				return nil, nil, false
			})
			for range 2 {
				r.insert(r.good("a"))
				r.settle()
			}
			if len(caught) == 0 || !renewed.Load() {
				t.Errorf("%d requests were cut; a new epoch was asked for: %v", len(caught), renewed.Load())
			}
			r.expect("orders", idsByKey{"a": {"1", "2", "3"}}, reasonsByID{})
		})
	}
}
