package faults

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/outboxrouter/outbox-router/e2e/await"
	"github.com/outboxrouter/outbox-router/e2e/workload"
)

// awaitGrowth waits until more records reach a topic.
func (s *subject) awaitGrowth(ctx context.Context, topic string) error {
	const records = 100 // more than the markers of a few aborted transactions
	return s.awaitMore(ctx, topic, records)
}

func (s *subject) awaitMore(ctx context.Context, topic string, records int) error {
	var end int64
	err := await.Until(ctx, "the end of "+topic, func() (err error) {
		end, err = s.Kafka.End(ctx, topic)
		return err
	})
	if err != nil {
		return err
	}
	return s.AwaitRecords(ctx, topic, int(end)+records)
}

// awaitFlow waits until each stage of the pipeline is seen at work.
func (s *subject) awaitFlow(ctx context.Context) error {
	if s.Source == Debezium {
		if err := s.awaitGrowth(ctx, s.RawTopic()); err != nil {
			return err
		}
	}
	return s.awaitGrowth(ctx, s.Topic(workload.TicksTopic))
}

// frontier notes how far the source is now. The function that it returns gives nil once the routers
// have settled all of that, which no router that stands still with a share of the work allows.
func (s *subject) frontier(ctx context.Context) (passed func() error, err error) {
	err = s.run.until(ctx, "the end of the source", func() (err error) {
		if s.Source == Poll {
			passed, err = s.tableFrontier(ctx)
		} else {
			passed, err = s.rawFrontier(ctx)
		}
		return err
	})
	return passed, err
}

func (s *subject) tableFrontier(ctx context.Context) (func() error, error) {
	var last int64
	err := s.DB.QueryRow(ctx, "SELECT coalesce(max(seq), 0) FROM event_outbox").Scan(&last)
	return func() error {
		var first *int64
		err := s.DB.QueryRow(ctx, "SELECT min(seq) FROM event_outbox WHERE status = 'PENDING'").Scan(&first)
		if err == nil && first != nil && *first <= last {
			return fmt.Errorf("row %d of %d is pending", *first, last)
		}
		return err
	}, err
}

func (s *subject) rawFrontier(ctx context.Context) (func() error, error) {
	spans, err := s.Kafka.Spans(ctx, s.RawTopic())
	return func() error {
		committed, err := s.Kafka.Offsets(ctx, s.Group(), s.RawTopic())
		for _, span := range spans {
			if at := committed[span.Partition]; err == nil && at < span.LastOffset {
				return fmt.Errorf("raw partition %d is committed to %d of %d", span.Partition, at, span.LastOffset)
			}
		}
		return err
	}, err
}

// drain waits, after the last write, until all is settled and replayed, and stops the routers.
func (s *subject) drain(ctx context.Context) error {
	s.run.Logf("%s: draining", s.Mode)
	if s.Source == Debezium {
		if err := s.awaitCaptured(ctx); err != nil {
			return err
		}
	}
	s.run.Logf("%s: the source has every event", s.Mode)
	passed, err := s.frontier(ctx)
	if err != nil {
		return err
	}
	if err := whileMoving(ctx, "the routers to settle every event", passed); err != nil {
		return err
	}
	s.run.Logf("%s: replaying the rest", s.Mode)
	err = whileMoving(ctx, "the last replay", func() error {
		if err := s.replay(ctx); err != nil {
			return await.GiveUp(err)
		}
		open, err := s.openLetters(ctx)
		maps.DeleteFunc(open, func(id string, _ int) bool { return s.hopeless[id] })
		if len(open) > 0 {
			return fmt.Errorf("%d events are still letters", len(open))
		}
		return err
	})
	return errors.Join(err, s.stopRouters(ctx))
}

// whileMoving waits for a backlog of any size. It gives up when try has said the same for a whole wait.
func whileMoving(ctx context.Context, what string, try func() error) error {
	for last := ""; ; {
		err := await.Until(ctx, what, try)
		if err == nil || ctx.Err() != nil || err.Error() == last {
			return err
		}
		last = err.Error()
	}
}

// awaitCaptured waits until Connect has confirmed all that the database has committed.
func (s *subject) awaitCaptured(ctx context.Context) error {
	var end string
	return whileMoving(ctx, "Debezium to confirm the last commit", func() error {
		if end == "" {
			if err := s.DB.QueryRow(ctx, "SELECT pg_current_wal_lsn()::text").Scan(&end); err != nil {
				return err
			}
		}
		var behind int64
		err := s.DB.QueryRow(ctx, "SELECT $1::pg_lsn - confirmed_flush_lsn FROM pg_replication_slots WHERE slot_name = $2", end, s.Name).Scan(&behind)
		if err == nil && behind > 0 {
			return fmt.Errorf("it is %d bytes behind", behind)
		}
		return err
	})
}
