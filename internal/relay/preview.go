package relay

import (
	"context"
	"errors"

	"github.com/outboxrouter/outbox-router/internal/waits"
	"github.com/outboxrouter/outbox-router/router"
	"github.com/outboxrouter/outbox-router/schema"
)

// Given is answers that take the place of Kafka's and the registry's. What it lacks is looked up.
type Given struct {
	Subjects schema.Catalog
	Topic    func(name string) *router.Topic
}

// Assume sets the answers. Call it before the first round.
func (r *Relay) Assume(given Given) { r.facts.given = given }

// Preview decides inputs as a round would, shows each event in order, and sends nothing. An event's
// bytes last until show returns. It fails in an outage. Where a round would pause for a raw key,
// it says so and goes on.
func (r *Relay) Preview(ctx context.Context, inputs []Input, checkKeys bool, show func(*Event) error) (pause string, err error) {
	for {
		batch := &Batch{Events: make([]Event, len(inputs)), CheckKeys: checkKeys && pause == ""}
		for i := range inputs {
			batch.Events[i].Input = inputs[i]
		}
		round := r.Decide(ctx, []*Batch{batch})
		for i := 0; i < batch.cut && err == nil; i++ {
			err = show(&batch.Events[i])
		}
		r.Release(round)
		switch inputs = inputs[batch.cut:]; {
		case err != nil || len(inputs) == 0:
			return pause, err
		case batch.Events[batch.cut].doubt == misKeyed:
			pause = batch.Wait.Why
		case batch.Wait.Why != "":
			return pause, errors.New(batch.Wait.Why)
		}
		if waits.Sleep(ctx, retryEvery) != nil {
			return pause, ctx.Err()
		}
	}
}
