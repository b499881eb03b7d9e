package dlq

import (
	"context"
	"errors"

	"github.com/outboxrouter/outbox-router/event"
)

// CheckCorrection says why a replay may not give one payload to the letters that match, if so.
// An id alone does not name one event: a restored database issues serial ids again.
func CheckCorrection(ctx context.Context, desk Desk, filter Filter) error {
	found := map[string]bool{} // by consumer, since several can fail on one event
	return desk.Each(ctx, filter, func(item Item) error {
		switch {
		case item.Reason == event.Held:
			return errors.New("the letter is only held behind an earlier one of its key, and will be sent as it is; discard it to prevent that")
		case found[item.Pipeline]:
			return errors.New("several letters have this id; give --id the `letter` of one, from `outbox-router dlq show`")
		}
		found[item.Pipeline] = true
		return nil
	})
}
