package stream

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/outboxrouter/outbox-router/internal/waits"
)

// A gapCause is a way in which raw records can be gone before they are routed.
type gapCause string

const (
	retention  gapCause = "retention"
	recreation gapCause = "recreation"
	truncation gapCause = "truncation"
)

// gap reports lost raw records. Routing goes on: the table still has the events.
func (w *watch) gap(cause gapCause, what string) {
	w.metrics.gaps.WithLabelValues(string(cause)).Inc()
	w.Waits.Raise(waits.RecordsLost, what)
	w.Log.Error("events may be missing; `outbox-router verify --repair --resend-too-old --since WHEN` sends them, where WHEN is shortly before the routers last kept up", "cause", cause, "why", what)
}

// expired reports, once, that a partition starts after the offset that was to be read next.
func (w *watch) expired(p partition, next, start int64) {
	if max(next, 0) >= start {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if reported, known := w.expiredAt[p]; !known || reported != next {
		w.expiredAt[p] = next
		what := fmt.Sprintf("offsets %d to %d of %s were deleted before they were routed", next, start-1, p)
		if next < 0 { // Kafka drops the offsets of a group that has had no member for a week
			what = fmt.Sprintf("group %s has no offset for %s, whose records before offset %d are deleted; they may never have been routed", w.Group, p, start)
		}
		w.gap(retention, what)
	}
}

// An incarnation is a raw topic as it was last seen.
type incarnation struct {
	ID         string `json:"id"`
	Partitions int    `json:"partitions"`
}

func (i incarnation) is(topicID [16]byte) bool { return i.ID == hex.EncodeToString(topicID[:]) }

// compare raises the alarms for a raw topic that is not as it was, and says whether it is a new one.
func (w *watch) compare(topic string, before, now incarnation) (recreated bool) {
	switch {
	case before == incarnation{} || before == now:
	case before.ID != now.ID:
		w.gap(recreation, fmt.Sprintf("raw topic %s has been deleted and created again; what was unread in the old one is lost", topic))
		return true
	default:
		w.metrics.changed.WithLabelValues(topic).Set(1)
		w.Waits.Raise(waits.PartitionsChanged, fmt.Sprintf("raw topic %s had %d partitions and now has %d", topic, before.Partitions, now.Partitions))
		w.Log.Error("the raw topic's partition count has changed, so keys have moved: events written around then may be out of order",
			"topic", topic, "before", before.Partitions, "now", now.Partitions)
	}
	return false
}

// Deleting a topic deletes its committed offsets, so the incarnations are kept elsewhere: as the
// metadata of an empty offset on the dead-letter topic, in a group that never has members.
type storedIncarnations struct {
	Format int                    `json:"outbox_router"`
	Topics map[string]incarnation `json:"topics"`
}

// restoreEvery keeps the broker from expiring them.
const restoreEvery = time.Hour

func (w *watch) sourcesGroup() string { return w.Group + "-sources" }

func (w *watch) load(ctx context.Context) (map[string]incarnation, error) {
	offsets, err := kadm.NewClient(w.Admin).FetchOffsets(ctx, w.sourcesGroup())
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) && !errors.Is(err, kerr.GroupAuthorizationFailed) {
		return nil, fmt.Errorf("consumer group %s cannot be read; check the brokers, and that this login may Read the group: %w", w.sourcesGroup(), err)
	}
	found, _ := offsets.Lookup(w.DeadLetterTopic, 0)
	var stored storedIncarnations
	if json.Unmarshal([]byte(found.Metadata), &stored) != nil || stored.Format != metadataFormat {
		if stored.Format > metadataFormat {
			w.Log.Warn("a newer release has recorded the raw topics, so one that was recreated since goes unnoticed; `outbox-router verify` finds any missing event",
				"group", w.sourcesGroup())
		}
		return nil, nil // nothing is known yet
	}
	return stored.Topics, nil
}

func (w *watch) store(ctx context.Context, topics map[string]incarnation) {
	if maps.Equal(topics, w.stored) && time.Since(w.storedAt) < restoreEvery {
		return
	}
	text, _ := json.Marshal(storedIncarnations{metadataFormat, topics}, json.Deterministic(true)) // nothing in it can fail to marshal
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: w.DeadLetterTopic, At: -1, LeaderEpoch: -1, Metadata: string(text)})
	err := kadm.NewClient(w.Admin).CommitAllOffsets(ctx, w.sourcesGroup(), offsets)
	if _, final := errors.AsType[*kerr.Error](err); err != nil && (!final || kerr.IsRetriable(err)) {
		return // the next check tries again
	}
	if err != nil {
		w.Log.Warn("a raw topic that is recreated while no router runs will go unnoticed; let the router commit to this group",
			"group", w.sourcesGroup(), "error", err)
	}
	w.stored, w.storedAt = topics, time.Now()
}
