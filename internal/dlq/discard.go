package dlq

import (
	"context"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

// Discard closes the matching letters for good, without sending them. Confirm is shown what would
// go, and nothing is discarded if it fails. Letters that arrive meanwhile are left alone.
func (o *Office) Discard(ctx context.Context, filter Filter, confirm func([]*Group) error) (discarded int, err error) {
	places, err := o.confirmed(ctx, filter, confirm)
	if err != nil || len(places) == 0 {
		return 0, err
	}
	if o.DryRun {
		return len(places), nil
	}

	err = o.Exclusively(ctx, func(ctx context.Context, progress func() relay.Progress) error {
		if err := o.Letters.CatchUp(ctx); err != nil {
			return err
		}
		open := o.Ledger.Len()
		return o.inBatches(ctx, places, Filter{}, func(letters []deadletter.Letter) error {
			if err := o.Relay.Discard(ctx, letters, progress); err != nil {
				return err
			}
			discarded = open - o.Ledger.Len()
			o.Progress(len(letters))
			return nil
		})
	})
	return discarded, err
}

// confirmed gives the places of the matching letters, once confirm has agreed to them. Held letters
// come first: if a discard is interrupted after their blocker, the routers send them.
func (o *Office) confirmed(ctx context.Context, filter Filter, confirm func([]*Group) error) (places []deadletter.Place, err error) {
	var groups Groups
	var failed []deadletter.Place
	err = o.Each(ctx, filter, func(item Item) error {
		if place := o.Letters.Place(item.Letter); item.Reason == event.Held {
			places = append(places, place)
		} else {
			failed = append(failed, place)
		}
		groups.Add(item)
		return nil
	})
	if places = append(places, failed...); err != nil || len(places) == 0 {
		return nil, err
	}
	return places, confirm(groups.Sorted())
}
