package audit

import (
	"time"

	"github.com/outboxrouter/outbox-router/internal/table"
)

// A Verdict says what became of a row's event.
type Verdict string

// The verdicts.
const (
	Delivered       Verdict = "delivered"     // its topic has it once
	Duplicated      Verdict = "duplicated"    // its topic has it more than once
	Elsewhere       Verdict = "elsewhere"     // only a topic that may have been its own before has it
	DeadLettered    Verdict = "dead_lettered" // it is an open letter
	Discarded       Verdict = "discarded"
	OnItsWay        Verdict = "on_its_way" // it is in the raw topic, or may be in the slot
	Stamped         Verdict = "stamped"    // it is marked PUBLISHED, and its topic can no longer tell
	PassedOver      Verdict = "passed_over"
	TooOld          Verdict = "too_old"          // retention or compaction may have removed its record
	Superseded      Verdict = "superseded"       // its topic is compacted, and a later event of its key was sent
	MaybeSuperseded Verdict = "maybe_superseded" // that event is of about its time, and its row is gone
	MaybeDiscarded  Verdict = "maybe_discarded"  // it is missing, unless it is a discarded letter that names no event
	Missing         Verdict = "missing"
)

// Verdicts lists every verdict.
func Verdicts() []Verdict {
	return []Verdict{Delivered, Duplicated, Elsewhere, DeadLettered, Discarded, OnItsWay, Stamped, PassedOver, TooOld, Superseded, MaybeSuperseded, MaybeDiscarded, Missing}
}

// Meaning says what holds for the rows that have the verdict.
func (v Verdict) Meaning() string {
	return map[Verdict]string{
		Delivered:       "delivered",
		Duplicated:      "delivered more than once",
		Elsewhere:       "on another topic than today's routes give",
		DeadLettered:    "dead-lettered",
		Discarded:       "discarded",
		OnItsWay:        "on their way",
		Stamped:         "marked PUBLISHED, and too old for their topic to confirm it",
		PassedOver:      "marked PUBLISHED before the pipeline saw them, and not on their topic",
		TooOld:          "too old for retention to tell",
		Superseded:      "not on their compacted topic, and followed by a later event of their key",
		MaybeSuperseded: "not on their compacted topic, which has their key from about the same time",
		MaybeDiscarded:  "missing, or discarded as undecodable",
		Missing:         "missing",
	}[v]
}

// circumstances are what a verdict rests on, beside a row's own evidence.
type circumstances struct {
	slotEmptied bool      // none of the rows is still before the raw topic
	target      memory    // of the row's topic
	rawSince    time.Time // the raw topic still has every event that it was given since

	discardedUntil time.Time // a row from before then may be a discarded letter that names no event; zero if there is none
}

func judge(head *table.Head, e *entry, c circumstances) Verdict {
	switch {
	case e.has(onTopicAgain):
		return Duplicated
	case e.has(onTopic):
		return Delivered
	case e.has(inLetter):
		return DeadLettered
	case e.has(inDiscard) || head.Status == table.Discarded:
		return Discarded
	case e.has(queued):
		return OnItsWay
	}
	switch verdict := judgeUnseen(head, e, c); {
	case (verdict == Missing || verdict == TooOld) && e.has(overtaken) && c.target.policy == compacts:
		return Superseded
	case (verdict == Missing || verdict == TooOld) && e.has(rivalled) && c.target.policy == compacts:
		return MaybeSuperseded
	case verdict == Missing && !e.has(settled) && head.CreatedAt.Before(c.discardedUntil):
		return MaybeDiscarded
	default:
		return verdict
	}
}

// wasNeverCaptured reports whether the raw topics reach back to a row, and have never had it.
func wasNeverCaptured(head *table.Head, e *entry, rawSince time.Time) bool {
	return !e.has(settled|passedOver) && head.CreatedAt.After(rawSince)
}

func judgeUnseen(head *table.Head, e *entry, c circumstances) Verdict {
	since := func(horizon time.Time) bool { return horizon.IsZero() || head.CreatedAt.After(horizon) }
	neverCaptured := wasNeverCaptured(head, e, c.rawSince)
	// Only a repair can have sent such a row, and only compaction can have removed that record so soon.
	stampIsForeign := neverCaptured && since(c.target.likely) && !c.target.surely.Equal(never())
	switch published := head.Status == table.Published; {
	case published && !since(c.target.surely) && !stampIsForeign:
		return Stamped
	case e.has(onFormer) && !neverCaptured: // else another pipeline has sent it, from a copy of the table
		return Elsewhere
	case !c.slotEmptied && !e.has(leftSlot|passedOver):
		return OnItsWay
	case published && !e.has(settled) && !neverCaptured:
		return PassedOver
	case since(c.target.surely), neverCaptured && since(c.target.likely):
		return Missing
	}
	return TooOld
}
