package audit

import (
	"testing"
	"time"

	"github.com/outboxrouter/outbox-router/internal/slot"
	"github.com/outboxrouter/outbox-router/internal/table"
)

func TestVerdictsOfRowsWithNoRecord(t *testing.T) {
	now := time.Now()
	ago := func(hours time.Duration) time.Time { return now.Add(-hours * time.Hour) }
	week := 7 * 24 * time.Hour
	var (
		whole     = keeping{}
		expired   = keeping{maxAge: week, cut: []time.Time{ago(170), ago(175)}}
		quiet     = keeping{maxAge: week, cut: []time.Time{ago(170), now}}
		purged    = keeping{maxAge: week, cut: []time.Time{ago(1), now}}
		bySize    = keeping{cut: []time.Time{ago(170), ago(1)}}
		compacted = keeping{policy: compacts}
	)
	for name, c := range map[string]struct {
		created time.Time
		status  table.Status
		found   evidence
		topic   keeping
		want    Verdict
	}{
		"the topic has lost nothing":               {ago(900), table.Pending, leftSlot, whole, Missing},
		"it may be in the slot":                    {ago(2), table.Pending, 0, whole, OnItsWay},
		"within retention":                         {ago(2), table.Pending, leftSlot | settled, expired, Missing},
		"one partition has forgotten its time":     {ago(172), table.Pending, leftSlot, expired, TooOld},
		"a quiet partition, and never captured":    {ago(2), table.Pending, leftSlot, quiet, Missing},
		"a quiet partition, and routed":            {ago(2), table.Pending, leftSlot | settled, quiet, TooOld},
		"purged":                                   {ago(2), table.Pending, leftSlot, purged, TooOld},
		"cut by size":                              {ago(2), table.Pending, leftSlot, bySize, TooOld},
		"compacted, and routed":                    {ago(2), table.Pending, leftSlot | settled, compacted, TooOld},
		"compacted, and never captured":            {ago(2), table.Pending, leftSlot, compacted, Missing},
		"compacted, and older than the raw topic":  {ago(200), table.Pending, leftSlot, compacted, TooOld},
		"compacted, and its key has moved on":      {ago(2), table.Pending, leftSlot | overtaken, compacted, Superseded},
		"the same if the policy is not known":      {ago(2), table.Pending, leftSlot | overtaken, keeping{policy: untold}, Missing},
		"older than an unreadable discard":         {ago(1000), table.Pending, leftSlot, whole, MaybeDiscarded},
		"the same, but its raw record is readable": {ago(1000), table.Pending, leftSlot | settled, whole, Missing},
		"stamped, and compacted":                   {ago(2), table.Published, leftSlot, compacted, Stamped},
		"stamped, and the topic was recreated":     {ago(2), table.Published, leftSlot | settled, whole, Missing},
		"marked by hand, and never captured":       {ago(2), table.Published, leftSlot, whole, Missing},
		"the same beside a quiet partition":        {ago(2), table.Published, leftSlot, quiet, Missing},
		"stamped and routed, beside a quiet one":   {ago(2), table.Published, leftSlot | settled, quiet, Stamped},
		"a snapshot's PUBLISHED row":               {ago(2), table.Published, passedOver, whole, PassedOver},
		"the same once the snapshot has expired":   {ago(200), table.Published, leftSlot, whole, PassedOver},
		"discarded, with its mark gone":            {ago(2), table.Discarded, leftSlot, whole, Discarded},
		"FAILED, with its letter gone":             {ago(2), table.Failed, leftSlot | settled, whole, Missing},
	} {
		got := judge(&table.Head{CreatedAt: c.created, Status: c.status}, &entry{state: uint32(c.found)},
			circumstances{target: c.topic.memory(now), rawSince: now.Add(-week), discardedUntil: ago(950)})
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestTheSlotIsEmptiedOnlyByProof(t *testing.T) {
	type look struct {
		Upstream
		emptied, hopeful bool
	}
	read := func(confirmed slot.LSN) Upstream { return Upstream{Position: 100, Confirmed: confirmed} }
	for name, looks := range map[string][]look{
		"it confirms past the rows": {{read(90), false, true}, {read(100), false, true}, {read(101), true, true}},
		"nothing reads it":          {{Upstream{State: SlotUnread, Position: 100}, false, true}, {Upstream{State: SlotUnread}, false, false}},
		"it is gone":                {{Upstream{State: SlotGone}, false, true}, {Upstream{State: SlotGone}, true, true}},
		"a snapshot is to come":     {{Upstream{State: SlotAwaited}, false, false}},
		"it is made meanwhile":      {{Upstream{State: SlotGone, Position: 50}, false, true}, {read(100), false, true}},
	} {
		now := time.Now()
		way := newPassage(looks[0].Upstream, now)
		for i, l := range looks {
			if emptied, hopeful := way.next(l.Upstream, now.Add(time.Duration(i)*settleTime)); emptied != l.emptied || hopeful != l.hopeful {
				t.Errorf("%s, look %d: emptied %t, hopeful %t", name, i, emptied, hopeful)
			}
		}
	}
}

func TestTransactionNumbersWrapAround(t *testing.T) {
	u := Upstream{Xmin: 10}
	if !u.holdsNone(9) || !u.holdsNone(1<<32-5) || u.holdsNone(10) || (Upstream{}).holdsNone(1<<32-5) {
		t.Error("only transactions older than a known xmin have left the slot")
	}
}
