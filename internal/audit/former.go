package audit

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/internal/table"
)

// A former is what other topics say of the rows whose topic an earlier configuration may have named
// otherwise: under another prefix, or for a row with no topic of its own, under any name at all.
type former struct {
	// Those topics still have all that they were sent since.
	renamed []time.Time // by the number of today's topic
	any     time.Time
}

// since says from when on a row would be seen on a former topic. None was in use once today's was.
func (f *former) since(e *entry, todaySince time.Time) time.Time {
	since := f.renamed[e.topic()]
	if e.has(byType) {
		since = later(since, f.any)
	}
	if todaySince.Before(since) {
		return todaySince
	}
	return since
}

// forget notes that a former topic says nothing about the time before until.
func (f *former) forget(renames map[int]bool, until time.Time) {
	for number := range renames {
		f.renamed[number] = later(f.renamed[number], until)
	}
	f.any = later(f.any, until)
}

// mayBeOnAnyTopic reports whether a search of the whole cluster could change the verdict of a row that
// names no topic. A stalled connector or a lost slot leaves only rows that no route has ever seen.
func (s *survey) mayBeOnAnyTopic(ctx context.Context) (may bool, err error) {
	err = s.each(ctx, func(head *table.Head, verdict Verdict) error {
		e := s.rows.find(ofRow(head))
		may = may || e.has(byType) && !e.has(explained) && verdict != Stamped && !wasNeverCaptured(head, e, s.rawSince)
		return nil
	})
	return may, err
}

// readFormer keeps a repair from sending again what was delivered before the routes changed.
func (s *survey) readFormer(ctx context.Context, unexplained map[int]bool, anyByType bool) error {
	topics, err := s.unreservedTopics(ctx)
	if err != nil {
		return err
	}
	for _, topic := range topics {
		renames := map[int]bool{}
		for number := range unexplained {
			today := s.rows.topics[number]
			if today != "" && today != topic && strings.HasSuffix(topic, strings.TrimPrefix(today, s.Routes.options.TopicPrefix)) {
				renames[number] = true
			}
		}
		if len(renames) == 0 && !anyByType {
			continue
		}
		if err := s.readFormerTopic(ctx, topic, renames); errors.Is(err, kerr.TopicAuthorizationFailed) {
			s.forbidden[topic] = true
			s.former.forget(renames, never())
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s *survey) readFormerTopic(ctx context.Context, topic string, renames map[int]bool) error {
	hasEvents := len(renames) > 0
	err := s.readSince(ctx, topic, s.since, func(records []*kgo.Record) (more bool, _ error) {
		for _, record := range records {
			hasEvents = hasEvents || header(record, event.HeaderTime) != nil
			if e := s.rows.find(ofRecord(record)); hasEvents && e != nil && (renames[e.topic()] || e.has(byType)) {
				e.add(onFormer)
			}
		}
		return hasEvents, nil // else the topic is somebody else's
	})
	if err != nil || !hasEvents {
		return err
	}
	kept, err := s.targetMemory(ctx, topic)
	s.former.forget(renames, kept.surely)
	return err
}
