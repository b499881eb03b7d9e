// Package letters keeps a ledger in step with the dead-letter topic.
package letters

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/scan"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

// A Follower reads one pipeline's letters into a ledger. It is safe for concurrent use.
type Follower struct {
	client   *kgo.Client
	topic    string
	pipeline string // or Consumers
	ledger   *deadletter.Ledger

	hasRead, distrusted atomic.Bool
	lost                atomic.Int64

	turn    chan struct{} // held while reading; it guards the fields below
	topicID [16]byte
	next    map[int32]int64
}

// Consumers stands, in place of a pipeline's name, for all consumers that share a dead-letter topic.
const Consumers = ""

// NewFollower returns a follower that has read nothing yet.
func NewFollower(client *kgo.Client, topic, pipeline string, ledger *deadletter.Ledger) *Follower {
	return &Follower{client: client, topic: topic, pipeline: pipeline, ledger: ledger, turn: make(chan struct{}, 1), next: map[int32]int64{}}
}

// CatchUp returns once the ledger reflects every record that was in the topic when it was called.
func (f *Follower) CatchUp(ctx context.Context) error {
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := f.read(ctx); err != nil {
		if f.pipeline == Consumers {
			return fmt.Errorf("dead-letter topic %s cannot be read: %w", f.topic, err)
		}
		return fmt.Errorf("dead-letter topic %s cannot be read, so it is not known which keys are held: %w", f.topic, err)
	}
	f.hasRead.Store(true)
	return nil
}

// Pipeline names the pipeline whose letters it follows.
func (f *Follower) Pipeline() string { return f.pipeline }

// Distrust makes the next CatchUp read everything again, for when it is not known which of this
// process's own writes took effect.
func (f *Follower) Distrust() { f.distrusted.Store(true) }

// HasRead reports whether the ledger has been caught up since it was last empty.
func (f *Follower) HasRead() bool { return f.hasRead.Load() }

// Lost counts the letters that were open when their topic was deleted and created again.
func (f *Follower) Lost() int { return int(f.lost.Load()) }

func (f *Follower) read(ctx context.Context) error {
	ranges, err := scan.Ranges(ctx, f.client, f.topic)
	if err != nil {
		return scan.Explain(err)
	}
	if len(ranges) > 0 && (f.distrusted.Swap(false) || ranges[0].TopicID != f.topicID) {
		if f.topicID != [16]byte{} && f.topicID != ranges[0].TopicID {
			f.lost.Add(int64(f.ledger.Len()))
		}
		f.topicID = ranges[0].TopicID
		f.hasRead.Store(false)
		clear(f.next)
		f.ledger.Clear()
	}
	for _, unread := range ranges {
		unread.From = max(unread.From, f.next[unread.Partition])
		for !unread.Done() {
			records, err := unread.Next(ctx, f.client)
			if err != nil {
				return err
			}
			for _, record := range records {
				f.apply(record)
			}
			f.next[unread.Partition] = unread.From
		}
	}
	return nil
}

func (f *Follower) apply(record *kgo.Record) {
	switch letter, ok := Parse(record); {
	case !ok || f.pipeline != Consumers && letter.Pipeline != f.pipeline:
	case !letter.Open():
		f.ledger.Close(f.filedUnder(&letter))
	case letter.Format.OfConsumer() == (f.pipeline == Consumers): // a router and consumers may share a topic
		letter.Origin = f.filedUnder(&letter)
		f.ledger.Open(f.ledger.Entry(&letter, deadletter.Place{Partition: record.Partition, Offset: record.Offset}))
	}
}

// filedUnder gives the letter's origin in the ledger. Several consumers can fail on one record.
func (f *Follower) filedUnder(letter *deadletter.Letter) deadletter.Origin {
	origin := letter.Origin
	if f.pipeline == Consumers {
		origin.Topic = letter.Pipeline + "/" + origin.Topic
	}
	return origin
}

// Place says where an open letter's latest record is.
func (f *Follower) Place(letter *deadletter.Letter) deadletter.Place {
	entry, _ := f.ledger.Find(f.filedUnder(letter))
	return entry.Place
}
