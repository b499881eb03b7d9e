package faults

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/outboxrouter/outbox-router/e2e/witness"
)

// A step is one record about an event, in any of the pipeline's topics.
type step struct {
	at                      time.Time // by its writer's clock
	id, what, place, writer string
}

func (s step) String() string {
	return fmt.Sprintf("%s %s %s at %s by %s", s.at.UTC().Format(clock), s.id, s.what, s.place, s.writer)
}

type storyTopics struct{ raw, letters, business string } // raw is empty when polling

// readStories gives all the records about each key's events, aborted ones too, in the order of their writing.
func readStories(ctx context.Context, cluster *witness.Cluster, topics storyTopics, keys []string, doorOf func(producer int64) string) (map[string][]step, error) {
	stories := map[string][]step{}
	add := func(r witness.Record, key, id, what string) {
		if !slices.Contains(keys, key) {
			return
		}
		if r.Aborted {
			what += " (aborted)"
		}
		place := fmt.Sprintf("%s/%d@%d", r.Topic, r.Partition, r.Offset)
		writer := fmt.Sprintf("%s (producer %d)", cmp.Or(doorOf(r.Producer), "another"), r.Producer)
		stories[key] = append(stories[key], step{r.Time, id, what, place, writer})
	}
	if topics.raw != "" {
		err := cluster.ScanAll(ctx, topics.raw, func(r witness.Record) error {
			id, err := idOfRaw(r.Value)
			key := bytes.TrimSuffix(bytes.TrimPrefix(r.Key, []byte(`{"partition_key":"`)), []byte(`"}`))
			add(r, string(key), string(id[:]), "captured")
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	type event struct{ key, id string }
	lettered := map[string]event{} // a tombstone has only its letter's key
	err := cluster.ScanAll(ctx, topics.letters, func(r witness.Record) error {
		what := "letter closed"
		if len(r.Value) > 0 {
			lettered[string(r.Key)], what = event{r.Header("dlq_key"), r.Header("event_id")}, "letter "+r.Header("dlq_reason")
		}
		add(r, lettered[string(r.Key)].key, lettered[string(r.Key)].id, what)
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = cluster.ScanAll(ctx, topics.business, func(r witness.Record) error {
		what := "delivered"
		if r.Header("replay_count") != "" {
			what = "delivered from its letter"
		}
		add(r, string(r.Key), r.Header("event_id"), what)
		return nil
	})
	for _, story := range stories {
		slices.SortStableFunc(story, func(a, b step) int { return a.at.Compare(b.at) })
	}
	return stories, err
}
