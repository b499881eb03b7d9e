package doctor

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/outboxrouter/outbox-router/internal/slot"
)

const (
	megabyte = 1 << 20
	gigabyte = 1 << 30

	suggestedKeepLimit = 10 * gigabyte
)

func serverChecks() []check {
	return []check{
		{"wal_level", walLevel, nil},
		{"slot", slotVerdict, nil},
		{"slot_capacity", slotCapacity, nil},
		{"wal_limit", walLimit, nil},
		{"slot_idle_timeout", slotIdleTimeout, nil},
		{"other_slots", otherSlots, nil},
		{"failover_slot", failoverSlot, []need{hasSlot}},
	}
}

func hasSlot(f Facts) error {
	if f.Database.Sample.Slot == nil {
		return errors.New("there is no slot")
	}
	return nil
}

func setOnServer(name, value string) remedy {
	return run("ALTER SYSTEM SET %s = '%s';\nSELECT pg_reload_conf();", name, value)
}

func setAndRestart(name, value string) remedy {
	return run("ALTER SYSTEM SET %s = '%s';", name, value).then("Run this, and restart PostgreSQL.")
}

func walLevel(f Facts) []Finding {
	if f.Database.WALLevel == "logical" {
		return nil
	}
	return found(Fail, setAndRestart("wal_level", "logical"), "wal_level is %s, so no change can be streamed", f.Database.WALLevel)
}

func (f Facts) slotReport() slot.Report { return slot.Judge([]slot.Sample{f.Database.Sample}) }

func slotVerdict(f Facts) []Finding {
	report, status := f.slotReport(), Fail
	switch report.Verdict {
	case slot.OK:
		return nil
	case slot.Unknown:
		status = NotChecked
	case slot.Lagging, slot.Stalled: // One look cannot tell these from a restart or a snapshot.
		status = Advice
	case slot.AtRisk, slot.Lost, slot.Missing:
	}
	return found(status, do("%s", report.NextStep), "slot %s is %s: %s", report.Name, report.Verdict, report.Reason)
}

func slotCapacity(f Facts) []Finding {
	switch db := f.Database; {
	case db.Sample.Slot == nil && len(db.Sample.Others) >= db.MaxSlots:
		return found(Fail, setAndRestart("max_replication_slots", fmt.Sprint(db.MaxSlots+10)),
			"all %d replication slots are taken, so the connector cannot create its own", db.MaxSlots)
	case (db.Sample.Slot == nil || !db.Sample.Slot.Active) && db.BusySenders >= db.MaxSenders:
		return found(Fail, setAndRestart("max_wal_senders", fmt.Sprint(db.MaxSenders+10)),
			"all %d WAL senders are taken, so the connector cannot connect", db.MaxSenders)
	}
	return nil
}

func walLimit(f Facts) []Finding {
	var hourly int64
	if rate := f.slotReport().WriteBytesPerSecond; rate != nil {
		hourly = int64(*rate * time.Hour.Seconds())
	}
	raise := setOnServer("max_slot_wal_keep_size", fmt.Sprintf("%dGB", max(suggestedKeepLimit, 4*hourly, 2*f.mostRetained())/gigabyte)).
		then("Choose a size that the WAL disk can spare, and that lasts through your longest outage. Any slot that holds more is lost at the next checkpoint.")
	switch limit := f.Database.Sample.Server.KeepLimit; {
	case limit == nil:
		return found(Advice, raise, "max_slot_wal_keep_size is unlimited, so a stuck slot can fill the disk and stop the database")
	case *limit < gigabyte:
		return found(Fail, raise, "max_slot_wal_keep_size is only %d MB, so one bulk write can end the slot", *limit/megabyte)
	case *limit < hourly:
		return found(Advice, raise, "max_slot_wal_keep_size is %d MB, and at its recent rate the server writes %d MB an hour",
			*limit/megabyte, hourly/megabyte)
	}
	return nil
}

func (f Facts) mostRetained() (most int64) {
	report := f.slotReport()
	if report.RetainedBytes != nil {
		most = *report.RetainedBytes
	}
	for _, other := range report.Others {
		most = max(most, other.RetainedBytes)
	}
	return most
}

func slotIdleTimeout(f Facts) []Finding {
	timeout := f.Database.Sample.Server.IdleTimeout
	if timeout == 0 || timeout >= longWeekend {
		return nil
	}
	return found(failIf(timeout < time.Hour), setOnServer("idle_replication_slot_timeout", "0"),
		"idle_replication_slot_timeout ends the slot once the connector has been down for %s", timeout)
}

func otherSlots(f Facts) (findings []Finding) {
	for _, other := range f.slotReport().Others {
		if other.Abandoned {
			// A slot's name holds only lower-case letters, digits and underscores.
			drop := run("SELECT pg_drop_replication_slot('%s');", other.Name).then("Start its reader; or, only if it has none, run this.")
			findings = append(findings, found(Advice, drop, "slot %s is not being read, and holds %d MB of WAL", other.Name, other.RetainedBytes/megabyte)...)
		}
	}
	return findings
}

func failoverSlot(f Facts) []Finding {
	sample := f.Database.Sample
	ofStandby := func(other slot.State) bool { return other.Database == "" && !other.Temporary }
	// The connector would wait for ever on a slot that nobody reads.
	live := slices.IndexFunc(sample.Others, func(other slot.State) bool { return ofStandby(other) && other.Active })
	switch {
	case sample.Server.Version < 17:
		return found(Advice, do("Upgrade to PostgreSQL 17 and set slot.failover=true, or have your failover tool carry the slot over."),
			"PostgreSQL %d has no failover slots, so a promoted standby will not have the slot", sample.Server.Version)
	case sample.Server.Standby:
		return notChecked("database.url leads to a standby")
	case !sample.Slot.Failover:
		return found(failIf(slices.ContainsFunc(sample.Others, ofStandby)), do("Set slot.failover=true for future slots. For this one, stop the connector and send "+
			"`ALTER_REPLICATION_SLOT %s (FAILOVER true)` over a connection with replication=database.", quoted(sample.Name)),
			"slot %s is no failover slot, so a promoted standby will not have it", sample.Name)
	case slices.ContainsFunc(sample.Others, ofStandby) && f.Database.SyncStandbySlots == "":
		wait := do("Once the standbys are connected, set synchronized_standby_slots.")
		if live >= 0 {
			wait = setOnServer("synchronized_standby_slots", sample.Others[live].Name)
		}
		wait = wait.then("Name the slot of each standby that may be promoted; there, set sync_replication_slots, hot_standby_feedback and primary_slot_name. " +
			"Events then stop while one of them is down.")
		return found(Advice, wait, "synchronized_standby_slots is empty, so the connector can get ahead of the standby that takes over")
	}
	return nil
}
