package slot

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

const (
	flushInterval = time.Minute       // Connect's default; the slot moves only this often
	patience      = 3 * flushInterval // for WAL to be confirmed
	holdPatience  = 5 * flushInterval // for WAL to be released, which trails by a flush or two
	reconnectTime = 30 * time.Second  // a restart or rebalance
	warningTime   = time.Hour         // before the slot is lost
	largeLag      = 1 << 30           // needs explaining even where there is no history
)

const (
	stepConnector = "Run `outbox-router connector status`, and mend or restart the connector."
	stepRecover   = "Run `outbox-router connector recover`, which makes a new slot and sends the events in between."
)

// Judge gives the verdict on the last of the samples, which are in time order. One will do, though
// it takes three minutes of them to tell a connected reader that is stalled from one that is slow.
func Judge(samples []Sample) Report {
	report := Report{Verdict: Unknown, Reason: "the slot has not been read yet", Gaps: []Gap{}, Others: []Holder{}}
	if len(samples) == 0 {
		return report
	}
	now := samples[len(samples)-1]
	report.Name, report.Others = now.Name, holders(now)
	if now.Slot != nil {
		report.Active, report.WALStatus = new(now.Slot.Active), now.Slot.WALStatus
	}
	if now.Err == nil {
		report.WriteBytesPerSecond = history(slices.DeleteFunc(slices.Clone(samples), func(s Sample) bool { return s.Err != nil })).writeRate()
	}
	ruling, unusable := existence(now)
	if !unusable {
		ruling = report.measure(slices.DeleteFunc(slices.Clone(samples), func(s Sample) bool {
			return s.Slot == nil || s.Slot.Confirmed == 0 || s.Slot.Restart == 0
		}))
	}
	report.Verdict, report.Reason, report.NextStep = ruling.verdict, ruling.reason, ruling.nextStep
	report.Healthy = report.Verdict == OK
	return report
}

type ruling struct {
	verdict          Verdict
	reason, nextStep string
}

// existence rules on a slot that has no lag to measure.
func existence(now Sample) (_ ruling, unusable bool) {
	switch slot := now.Slot; {
	case now.Err != nil:
		return ruling{Unknown, now.Err.Error(), "Check that PostgreSQL is up, and that database.url is right."}, true
	case slot == nil && now.Server.Standby:
		return ruling{Missing, "this server is a standby, and has no such slot",
			"Point database.url at the server that the connector reads."}, true
	case slot == nil:
		return ruling{Missing, "the server has no such slot, so no WAL is kept for the connector",
			"For a new pipeline, run `outbox-router connector apply`. If it has run before: " + stepRecover}, true
	case slot.Database != now.Server.Database:
		return ruling{Missing, "the slot of that name serves " + cmp.Or(slot.Database, "a standby") + ", not database " + now.Server.Database,
			"Correct database.url or database.slot."}, true
	case slot.Lost():
		return ruling{Lost, "the slot can never be read again: " + lossCause(slot), stepRecover}, true
	case slot.Confirmed == 0 || slot.Restart == 0:
		return ruling{Unknown, "the slot is still being created",
			"If this lasts, end the open transactions that it waits for; pg_stat_activity lists them."}, true
	}
	return ruling{}, false
}

func lossCause(slot *State) string {
	switch {
	case slot.Invalidation == "wal_removed":
		return "it passed max_slot_wal_keep_size (wal_removed)"
	case slot.Invalidation != "":
		return "PostgreSQL invalidated it (" + slot.Invalidation + ")"
	case slot.Conflicting:
		return "it conflicted with recovery on this standby"
	}
	return "it passed max_slot_wal_keep_size"
}

// measure fills in the figures of a usable slot, and rules on it.
func (r *Report) measure(h history) ruling {
	now := h.now()
	r.LagBytes, r.RetainedBytes = now.Server.bytesSince(now.Slot.Confirmed), now.Server.bytesSince(now.Slot.Restart)
	r.SafeWALBytes = now.Slot.SafeWALSize
	reader := progress(h, *r.LagBytes, r.WriteBytesPerSecond)

	pinned := h.waited(now.Slot.Restart) > holdPatience
	r.GrowthBytesPerSecond = h.troughGrowth()
	if reader.verdict == Stalled || pinned && h.held(func(s *State) bool { return s.Restart == now.Slot.Restart }) >= min(patience, h.span()) {
		r.GrowthBytesPerSecond = r.WriteBytesPerSecond
	}
	// Troughs also rise when writes speed up, so growth counts only once old WAL is held.
	if reader.verdict != OK || pinned {
		r.SecondsLeft = secondsLeft(now, r.GrowthBytesPerSecond)
	}

	risk := danger(now, r.SecondsLeft)
	switch {
	case risk == "":
		return reader
	case reader.verdict == OK:
		return ruling{AtRisk, risk, "Raise max_slot_wal_keep_size if the disk has room. The reader keeps up, " +
			"so look in pg_stat_activity for a long transaction that holds the slot back."}
	}
	return ruling{AtRisk, risk + "; " + reader.reason, "Raise that limit if the disk has room. " + reader.nextStep}
}

// progress rules on the reader alone.
func progress(h history, lag int64, writeRate *float64) ruling {
	now := h.now()
	waited := h.waited(now.Slot.Confirmed)
	stood := h.held(func(s *State) bool { return s.Confirmed == now.Slot.Confirmed })
	absent := !now.Slot.Active && !now.copied()
	switch {
	case absent && !slices.ContainsFunc(h.last(reconnectTime), func(s Sample) bool { return s.Slot.Active }):
		return ruling{Stalled, "nothing reads the slot", stepConnector + " A connector that is taking its snapshot reads the slot afterwards."}
	case waited > patience && stood > patience:
		return ruling{Stalled, fmt.Sprintf("the reader has confirmed nothing for at least %s, while WAL was written", stood.Round(time.Second)),
			stepConnector + " If it runs well, `outbox-router doctor` checks its heartbeat."}
	case absent:
		return ruling{Lagging, "the reader has just disconnected", "Wait for it to come back. If it does not: " + stepConnector}
	case waited > patience:
		return behind(fmt.Sprintf("the reader is at least %s behind", waited.Round(time.Second)))
	case h.span() > patience || lag < largeLag:
	case writeRate == nil:
		return ruling{Unknown, "the lag is large, and one sample cannot tell whether that is usual here", "Look again in a few seconds."}
	case float64(lag) > *writeRate*patience.Seconds():
		return behind("the lag is more than the server now writes in " + patience.String())
	}
	if now.copied() {
		return ruling{OK, "this standby's copy of the slot keeps up", ""}
	}
	return ruling{OK, "the reader is connected and keeps up", ""}
}

func behind(reason string) ruling {
	return ruling{Lagging, reason, "If the lag does not fall, look for a large transaction, a busy Connect worker or slow brokers; " +
		"`outbox-router doctor` checks the heartbeat."}
}

// secondsLeft runs to the nearer of the limits on size and on idleness; nil if neither is coming.
func secondsLeft(now Sample, growth *float64) *float64 {
	var limits []float64
	if safe := now.Slot.SafeWALSize; safe != nil && growth != nil && *growth > 0 {
		limits = append(limits, float64(*safe) / *growth)
	}
	if left, running := idleTimeLeft(now); running {
		limits = append(limits, left.Seconds())
	}
	if len(limits) == 0 {
		return nil
	}
	return new(max(0, slices.Min(limits)))
}

func idleTimeLeft(now Sample) (left time.Duration, running bool) {
	return max(0, now.Server.IdleTimeout-now.Slot.InactiveFor), now.Server.IdleTimeout > 0 && !now.Slot.Active && !now.copied()
}

// danger says why the slot may soon be lost, or "".
func danger(now Sample, secondsLeft *float64) string {
	safe, limit := now.Slot.SafeWALSize, now.Server.KeepLimit
	idleLeft, idling := idleTimeLeft(now)
	switch {
	case now.Slot.WALStatus == "unreserved" || safe != nil && *safe <= 0:
		return "the slot is past max_slot_wal_keep_size, and the next checkpoint can end it"
	case idling && idleLeft < warningTime:
		return fmt.Sprintf("the slot reaches idle_replication_slot_timeout in %s", idleLeft.Round(time.Second))
	case secondsLeft != nil && *secondsLeft < warningTime.Seconds():
		return fmt.Sprintf("at this rate the slot reaches max_slot_wal_keep_size in %s", time.Duration(*secondsLeft)*time.Second)
	case safe != nil && limit != nil && *safe < *limit/10:
		return "the slot has used over 90% of max_slot_wal_keep_size"
	}
	return ""
}
