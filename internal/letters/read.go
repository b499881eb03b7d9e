package letters

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sort"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/scan"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

// Read yields the letter at each place, in the given order, and ends at the first error. Places in
// the topic's order cost one pass. A letter that has been replaced and compacted away is left out.
func (f *Follower) Read(ctx context.Context, places []deadletter.Place) iter.Seq2[deadletter.Letter, error] {
	return func(yield func(deadletter.Letter, error) bool) {
		if err := f.visit(ctx, places, yield); err != nil {
			yield(deadletter.Letter{}, fmt.Errorf("dead-letter topic %s cannot be read: %w", f.topic, err))
		}
	}
}

func (f *Follower) visit(ctx context.Context, places []deadletter.Place, yield func(deadletter.Letter, error) bool) error {
	if len(places) == 0 {
		return nil
	}
	ranges, err := scan.Ranges(ctx, f.client, f.topic)
	if err != nil {
		return scan.Explain(err)
	}
	var window scan.Range // the offsets that fetched covers
	var fetched []*kgo.Record
	for _, place := range places {
		if int(place.Partition) >= len(ranges) {
			return errors.New("it was deleted and created again meanwhile; `outbox-router verify` finds the events whose letters it lost")
		}
		if place.Partition != window.Partition || place.Offset < window.From || place.Offset >= window.To {
			rest := ranges[place.Partition]
			rest.From = place.Offset
			if fetched, err = rest.Next(ctx, f.client); err != nil {
				return err
			}
			window = scan.Range{Partition: place.Partition, From: place.Offset, To: rest.From}
		}
		i := sort.Search(len(fetched), func(i int) bool { return fetched[i].Offset >= place.Offset })
		if i == len(fetched) || fetched[i].Offset != place.Offset {
			continue
		}
		if letter, ok := Parse(fetched[i]); ok && !yield(letter, nil) {
			return nil
		}
	}
	return nil
}
