package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/internal/letters"
	"github.com/outboxrouter/outbox-router/internal/scan"
	"github.com/outboxrouter/outbox-router/internal/waits"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

// look reads what is new since the last look, in the order in which events move.
func (s *survey) look(ctx context.Context) error {
	if len(s.rows.entries) == 0 {
		return nil
	}
	if err := s.readRawQueue(ctx); err != nil {
		return err
	}
	if err := s.readLetters(ctx); err != nil {
		return err
	}
	return s.readTargets(ctx)
}

// readNew reads those parts of a topic's ranges that no earlier look has.
func (s *survey) readNew(ctx context.Context, topic string, ranges []scan.Range, visit visitor) error {
	if s.read[topic] == nil {
		s.read[topic] = new(covered)
	}
	fresh, err := s.read[topic].extend(ranges)
	if err != nil {
		return err
	}
	return s.readRanges(ctx, fresh, visit)
}

// unsettled gives the raw records past the group's offsets. All before them are on a topic by now.
func (t *Topology) unsettled(ctx context.Context, topic string) ([]scan.Range, error) {
	committed, err := kadm.NewClient(t.Admin).FetchOffsets(ctx, t.Group)
	if err = cmp.Or(err, committed.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("consumer group %s cannot be read: %w", t.Group, scan.Explain(err))
	}
	ranges, err := t.ranges(ctx, topic)
	for i := range ranges {
		// An offset past the end is that of a log which is no more, and the router starts over.
		if offset, found := committed.Lookup(topic, ranges[i].Partition); found && offset.At <= ranges[i].To {
			ranges[i].From = max(ranges[i].From, offset.At)
		}
	}
	return ranges, err
}

func (s *survey) readRawQueue(ctx context.Context) error {
	note := s.rawRows(ctx, func(_ *kgo.Record, row identity, skipped bool) {
		if !skipped {
			s.rows.note(row, queued)
		}
	})
	for _, topic := range s.RawTopics {
		ranges, err := s.unsettled(ctx, topic)
		if err == nil {
			err = s.readNew(ctx, topic, ranges, note)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *survey) readRawPast(ctx context.Context) error {
	note := s.rawRows(ctx, func(record *kgo.Record, row identity, skipped bool) {
		if at, discarded := s.unnamed[placeOf(record)]; discarded && at.Equal(record.Timestamp) {
			delete(s.unnamed, placeOf(record))
			s.rows.note(row, inDiscard) // what was undecodable then can be read now
		}
		if skipped {
			s.rows.note(row, passedOver)
		} else {
			s.rows.note(row, settled)
		}
	})
	for _, topic := range s.RawTopics {
		if err := s.readSince(ctx, topic, s.since, note); err != nil {
			return err
		}
	}
	return nil
}

// readLetters reads twice: compaction can remove a letter for a newer state of it beyond the first end.
func (s *survey) readLetters(ctx context.Context) error {
	// A letter that was undecodable names no event, but its value may be readable by now.
	var decoded identity
	decode := s.rawRows(ctx, func(_ *kgo.Record, row identity, _ bool) { decoded = row })
	note := func(records []*kgo.Record) (bool, error) {
		for i, record := range records {
			letter, ok := letters.Parse(record)
			if !ok || letter.Pipeline != s.Pipeline {
				continue
			}
			if decoded = ofLetter(&letter); decoded.id == "" && letter.Format == deadletter.RawRecord {
				if _, err := decode(records[i : i+1]); err != nil {
					return false, err
				}
			}
			s.noteLetter(record.Key, &letter, decoded)
		}
		return true, nil
	}
	for range 2 {
		ranges, err := s.ranges(ctx, s.DeadLetterTopic)
		if err == nil {
			err = s.readNew(ctx, s.DeadLetterTopic, ranges, note)
		}
		if err != nil {
			return err
		}
	}
	for _, e := range s.letters {
		if e != nil {
			e.add(inLetter)
		}
	}
	return nil
}

func (s *survey) noteLetter(recordKey []byte, letter *deadletter.Letter, row identity) {
	key := maphash.Bytes(s.rows.seeds[0], recordKey)
	if e := s.letters[key]; e != nil {
		e.remove(inLetter)
	}
	delete(s.letters, key)
	switch e := s.rows.find(row); {
	case letter.Open() && (e != nil || row.id == ""):
		s.letters[key] = e
	case !letter.Open() && e != nil:
		e.add(inDiscard) // a tombstone names no event
	case letter.Format == deadletter.Discarded && row.id == "":
		s.unnamed[Place{letter.Origin.Topic, letter.Origin.Partition, letter.Origin.Offset}] = time.UnixMilli(letter.Origin.TimeMs)
	}
}

func (s *survey) readTargets(ctx context.Context) error {
	for number, topic := range s.rows.topics {
		if topic == "" {
			continue
		}
		ranges, err := s.rangesSince(ctx, topic, s.since)
		if err == nil {
			err = s.readNew(ctx, topic, ranges, eachRecord(func(record *kgo.Record) {
				switch e := s.rows.find(ofRecord(record)); {
				case e == nil || e.topic() != number:
				case e.has(onTopic):
					e.add(onTopicAgain)
				case header(record, event.HeaderReplayCount) != nil:
					e.add(onTopic | late)
				default:
					e.add(onTopic)
				}
			}))
		}
		// One row that names a forbidden topic must not keep the others from being audited.
		if errors.Is(err, kerr.TopicAuthorizationFailed) {
			s.forbidden[topic] = true
		} else if err != nil {
			return err
		}
	}
	return nil
}

// awaitRouted waits until the group has settled all that the raw topics hold now.
func (s *survey) awaitRouted(ctx context.Context) error {
	for _, topic := range s.RawTopics {
		goal, err := s.ranges(ctx, topic)
		least, movedAt := int64(-1), time.Now()
		for err == nil {
			var left int64
			if left, err = s.leftBefore(ctx, goal); err != nil || left == 0 {
				break
			}
			if left != least {
				least, movedAt = left, time.Now()
			}
			if time.Since(movedAt) > s.scope.Wait {
				return fmt.Errorf("earlier events are still in %s, and a repair would overtake them; let the router route them, and run the command again", topic)
			}
			err = waits.Sleep(ctx, lookEvery)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// leftBefore counts the unsettled offsets in those partitions of the goal that still have a record among them.
func (s *survey) leftBefore(ctx context.Context, goal []scan.Range) (left int64, err error) {
	if len(goal) == 0 {
		return 0, nil
	}
	ranges, err := s.unsettled(ctx, goal[0].Topic)
	for i, rest := range ranges[:min(len(ranges), len(goal))] {
		rest.To = min(rest.To, goal[i].To)
		offsets := rest.To - rest.From
		err = cmp.Or(err, s.readRange(ctx, &rest, func([]*kgo.Record) (bool, error) {
			left += offsets
			return false, nil
		}))
	}
	return left, err
}
