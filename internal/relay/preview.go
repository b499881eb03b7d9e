package relay

import (
	"context"
	"errors"
	"time"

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
// bytes last until show returns. It fails on anything for which a round would wait and say so.
func (r *Relay) Preview(ctx context.Context, inputs []Input, checkKeys bool, show func(*Event) error) error {
	for len(inputs) > 0 {
		batch := &Batch{Events: make([]Event, len(inputs)), CheckKeys: checkKeys}
		for i := range inputs {
			batch.Events[i].Input = inputs[i]
		}
		round := r.Decide(ctx, []*Batch{batch})
		for i := range batch.Ready() {
			if err := show(&batch.Events[i]); err != nil {
				return err
			}
		}
		r.Release(round)
		if batch.Wait == nil {
			break
		}
		if batch.Wait.Why != "" {
			return errors.New(batch.Wait.Why)
		}
		inputs = inputs[batch.cut:]
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(retryEvery):
		}
	}
	return nil
}
