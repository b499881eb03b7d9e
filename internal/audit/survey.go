package audit

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/outboxrouter/outbox-router/internal/table"
	"github.com/outboxrouter/outbox-router/internal/waits"
)

const (
	lookEvery = 500 * time.Millisecond

	// Records are sent after their rows are created, so reading starts shortly before the oldest row.
	// Before a row is called missing it goes further back, for a created_at in the wrong time zone.
	nearMargin = 5 * time.Minute
	wideMargin = 24 * time.Hour
)

// A Scope says which rows are audited.
type Scope struct {
	table.Filter
	Snapshot string        // an exported snapshot in which to see the table; empty for now
	Wait     time.Duration // for the slot to show whether it holds a row
	Gap      *time.Time    // rows that were created since then may never have been captured; nil if no gap is known
}

// A survey gathers the evidence on the rows of one scope.
type survey struct {
	*Auditor
	scope Scope

	rows           *index
	beforeBaseline int
	oldest, newest time.Time
	since          time.Time // from when on the business topics are read

	read    map[string]*covered // by topic
	letters map[uint64]*entry   // the open ones, by a hash of their key; nil if the letter names no event
	unnamed map[Place]time.Time // the raw records of the discarded letters that name no event, and their times

	forbidden map[string]bool // business topics that may not be read

	slot        SlotState
	slotEmptied bool
	targets     []memory // by topic number
	former      former
	rawSince    time.Time
}

func (a *Auditor) survey(ctx context.Context, scope Scope) (*survey, error) {
	s := &survey{Auditor: a, scope: scope, read: map[string]*covered{}, letters: map[uint64]*entry{}, unnamed: map[Place]time.Time{}, forbidden: map[string]bool{}}
	if err := s.list(ctx); err != nil {
		return nil, err
	}
	if !scope.Since.IsZero() || !scope.Before.IsZero() || scope.Pending {
		s.since = s.oldest.Add(-nearMargin)
	}
	if err := s.await(ctx); err != nil {
		return nil, err
	}
	if err := s.lookCloser(ctx); err != nil {
		return nil, err
	}
	return s, s.findOvertaken(ctx, false)
}

// list puts the rows in the index.
func (s *survey) list(ctx context.Context) error {
	upstream, err := s.Source(ctx)
	if err != nil {
		return err
	}
	var count int
	if count, s.beforeBaseline, err = s.Table.Count(ctx, s.scope.Filter); err != nil {
		return err
	}
	s.rows, s.oldest = newIndex(count+count/64), time.Now()
	target := s.Routes.targets()
	err = s.Table.Scan(ctx, s.scope.Filter, s.scope.Snapshot, func(heads []table.Head) error {
		for i := range heads {
			head := &heads[i]
			var found evidence
			if upstream.holdsNone(head.Xmin) {
				found = leftSlot
			} else if upstream.State == NoSlot && head.Status == table.Pending {
				found = queued
			}
			topic := target(head)
			if head.Topic == "" && topic != "" {
				found |= byType
			}
			s.rows.add(ofRow(head), topic, found)
			if head.CreatedAt.Before(s.oldest) {
				s.oldest = head.CreatedAt
			}
			s.newest = later(s.newest, head.CreatedAt)
		}
		s.Progress(len(heads))
		return nil
	})
	s.rows.seal()
	return err
}

// await looks until each row has been seen or has left the slot, or there is no use in waiting.
func (s *survey) await(ctx context.Context) error {
	upstream, err := s.Source(ctx)
	if err != nil {
		return err
	}
	began, told := time.Now(), false
	way := newPassage(upstream, began)
	for {
		var hopeful bool
		s.slot = upstream.State
		s.slotEmptied, hopeful = way.next(upstream, time.Now())
		if err := s.look(ctx); err != nil {
			return err
		}
		unseen := s.rows.lacking(explained | leftSlot)
		// A slot that is gone is decided within moments, and a recovery must not resume before it is.
		outOfTime := time.Since(began) >= s.scope.Wait && s.slot != SlotGone
		if s.slotEmptied || unseen == 0 || !hopeful || outOfTime {
			return nil
		}
		if !told && s.slot == SlotRead && time.Since(began) > settleTime {
			told = true
			s.Waiting(fmt.Sprintf("%d events have not arrived. Waiting up to %s for the slot to show whether it still holds them.", unseen, s.scope.Wait))
		}
		if err := waits.Sleep(ctx, lookEvery); err != nil {
			return err
		}
		if upstream, err = s.Source(ctx); err != nil {
			return err
		}
	}
}

// lookCloser finds out whether the topics would still have the rows that were not seen.
func (s *survey) lookCloser(ctx context.Context) (err error) {
	s.targets, s.former.renamed = make([]memory, len(s.rows.topics)), make([]time.Time, len(s.rows.topics))
	if s.rows.lacking(explained) == 0 {
		return nil
	}
	earliest := s.oldest.Add(-wideMargin)
	if s.newest.After(time.Now().Add(nearMargin)) {
		earliest = time.Time{} // created_at says nothing about when these rows were written
	}
	if earliest.Before(s.since) {
		s.since = earliest
		if err := s.readTargets(ctx); err != nil {
			return err
		}
	}
	if err := s.readRawPast(ctx); err != nil {
		return err
	}
	if s.rawSince, err = s.rawMemory(ctx); err != nil {
		return err
	}
	unexplained, anyByType := s.rows.unexplained()
	for number := range unexplained {
		if topic := s.rows.topics[number]; s.forbidden[topic] {
			s.targets[number] = memory{surely: never(), likely: never()}
		} else if topic != "" {
			if s.targets[number], err = s.targetMemory(ctx, topic); err != nil {
				return err
			}
		}
	}
	if anyByType {
		if anyByType, err = s.mayBeOnAnyTopic(ctx); err != nil {
			return err
		}
	}
	return s.readFormer(ctx, unexplained, anyByType)
}

// each gives the rows their verdicts, in order. It leaves out rows that were committed since the listing.
func (s *survey) each(ctx context.Context, visit func(*table.Head, Verdict) error) error {
	var discardedUntil time.Time
	for _, captured := range s.unnamed {
		discardedUntil = later(discardedUntil, captured.Add(clockSlack))
	}
	return s.Table.Scan(ctx, s.scope.Filter, "", func(heads []table.Head) error {
		for i := range heads {
			e := s.rows.find(ofRow(&heads[i]))
			if e == nil {
				continue
			}
			target := s.targets[e.topic()]
			target.surely = later(target.surely, s.former.since(e, target.first))
			if heads[i].Topic == "" && s.rows.topics[e.topic()] == "" {
				target.surely = never() // a route that is gone may have sent it anywhere
			}
			verdict := judge(&heads[i], e, circumstances{s.slotEmptied, target, s.rawSince, discardedUntil})
			if err := visit(&heads[i], verdict); err != nil {
				return err
			}
		}
		s.Progress(len(heads))
		return nil
	})
}

// mayBeLost reports whether there is reason to think that a too old row was never delivered.
func (s *survey) mayBeLost(head *table.Head, e *entry) bool {
	// No stamp comes from a topic that may not be read.
	unstamped := s.Stamps && (head.Status == table.Pending || head.Status == table.Failed) && !s.forbidden[s.rows.topics[e.topic()]]
	inGap := s.scope.Gap != nil && !e.has(settled) && (head.CreatedAt.IsZero() || !head.CreatedAt.Before(*s.scope.Gap))
	return unstamped || inGap
}

// undecided counts the rows that were seen nowhere, and that the slot may still hold.
func (s *survey) undecided() int {
	if s.slotEmptied {
		return 0
	}
	return s.rows.lacking(explained | leftSlot)
}

// notes says what limits the verdicts.
func (s *survey) notes() []string {
	notes := []string{}
	if unseen := s.undecided(); unseen > 0 {
		why := map[SlotState]string{
			SlotRead:    "the slot has not confirmed them yet; try again, or with a longer --wait",
			SlotUnread:  "nothing reads the slot now; see `outbox-router connector status`",
			SlotAwaited: "the connector has yet to make its slot and take its snapshot; see `outbox-router connector status`",
		}[s.slot]
		notes = append(notes, fmt.Sprintf("%d events were seen nowhere and may still come, because %s.", unseen, why))
	}
	if s.slot == SlotGone && s.scope.Snapshot == "" {
		notes = append(notes, "The slot is missing or lost, so no new event flows; run `outbox-router connector recover`.")
	}
	for _, topic := range slices.Sorted(maps.Keys(s.forbidden)) {
		notes = append(notes, fmt.Sprintf("Topic %s may not be read, so the events that it may have count as too old to tell; grant Read on it.", topic))
	}
	nameless := 0
	for _, e := range s.letters {
		if e == nil {
			nameless++
		}
	}
	if nameless > 0 {
		notes = append(notes, fmt.Sprintf("%d open letters name no event, so their rows count as missing. After a repair, discard them rather than replay them.", nameless))
	}
	if len(s.unnamed) > 0 && s.rows.lacking(explained) > 0 {
		notes = append(notes, fmt.Sprintf("%d discarded letters could not be read, so any older row that is on no topic may be one of them.", len(s.unnamed)))
	}
	return notes
}
