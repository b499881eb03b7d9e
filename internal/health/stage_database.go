package health

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/outboxrouter/outbox-router/internal/slot"
)

const othersShown = 3

func (o Observation) slotReport() slot.Report {
	if o.Database != nil && !o.Polls {
		return o.Database.Slot
	}
	report := slot.Judge(nil)
	if report.Reason = "database.url is not set"; o.Polls {
		report.Reason = "polling uses no slot"
	}
	return report
}

func judgeDatabase(seen *Database) Stage {
	if seen == nil {
		return notConfigured(StageDatabase, "database.url")
	}
	server := seen.Sample.Server
	stage := Stage{ID: StageDatabase, Name: server.Database, Verdict: OK, State: "primary", Figures: []Figure{
		figure("WAL written", seen.Slot.WriteBytesPerSecond, asByteRate),
	}}
	if seen.Sample.Err != nil {
		stage.add(Finding{
			Verdict: Critical, State: "unreachable", Problem: "The database cannot be read.", Detail: seen.Sample.Err.Error(),
			Next: "Check that PostgreSQL is up, and that `database.url` and its login are right.", Runbook: "database-unreachable",
		})
		return stage
	}
	if server.Standby {
		stage.State = "standby"
	}
	stage.Figures = append(stage.Figures,
		Figure{Label: "PostgreSQL", Text: strconv.Itoa(server.Version)}, figure("Other slots", known(len(seen.Slot.Others)), asCount))
	for i, other := range seen.Slot.Others {
		retained := known(other.RetainedBytes)
		if i < othersShown {
			stage.Figures = append(stage.Figures, figure("Slot "+other.Name, retained, asBytes))
		}
		if other.Abandoned {
			stage.add(Finding{
				Verdict: Warning, State: "WAL held", Problem: fmt.Sprintf("Another slot, %s, holds %s of WAL and has no reader.", other.Name, asBytes(*retained)),
				Next: "Ask its owner to resume it or drop it, before the disk fills.", Runbook: "wal-growing",
			})
		}
	}
	return stage
}

// addBacklog shows the pending rows. Only when polling is their age this stage's to judge: otherwise
// a later stage says why they wait.
func addBacklog(stage *Stage, earlier, now Observation) {
	b := now.Backlog
	if b == nil || stage.Verdict == Critical {
		return
	}
	figures := []Figure{figure("Pending", knownIf(b.Err == nil, b.Pending), asCount), figure("Oldest", b.oldest(), asDuration)}
	if now.Polls {
		stage.Figures = append(figures, stage.Figures...)
	} else {
		stage.Figures = append(stage.Figures, figures...)
	}
	waiting := Finding{
		Verdict: Warning, State: "backlog", Detail: counted(b.Pending, "row") + " to go.",
		Next: "If the count does not fall, the oldest pending row's `last_error` and the router's log say why.", Runbook: "router-lagging", symptom: true,
	}
	switch {
	case b.Err != nil:
		stage.add(Finding{
			Verdict: Unknown, State: "unknown", Problem: "The pending rows cannot be counted.", Detail: b.Err.Error(),
			Next: "Run `outbox-router doctor`.", Runbook: "database-unreachable",
		})
	case !now.Polls:
	case b.Oldest > overdueAfter:
		waiting.Problem = "A row has been pending for " + asDuration(b.Oldest.Seconds()) + "."
		stage.add(waiting)
	case b.oldest() == nil && now.sentNothingSince(earlier):
		waiting.Verdict, waiting.Problem = Unknown, "Rows of unknown age are pending, and none is seen to leave."
		stage.add(waiting)
	}
}

// oldest is in seconds. It is unknown for rows that do not say when they were created.
func (b *Backlog) oldest() *float64 {
	return knownIf(b.Err == nil && (b.Pending == 0 || b.Oldest > 0), b.Oldest.Seconds())
}

// sentNothingSince reports whether rows were pending then, and no topic is known to have grown.
func (o Observation) sentNothingSince(earlier Observation) bool {
	sent := rate(earlier.Targets.Written, o.Targets.Written, o.At.Sub(earlier.At))
	return earlier.Backlog != nil && earlier.Backlog.Pending > 0 && (sent == nil || *sent == 0)
}

func judgeSlot(seen *Database) Stage {
	if seen == nil {
		return notConfigured(StageSlot, "database.url")
	}
	report := seen.Slot
	stage := Stage{ID: StageSlot, Name: report.Name, Verdict: OK, State: "keeping up", Figures: []Figure{
		figure("Lag", maybe(report.LagBytes), asBytes),
		figure("Retained", maybe(report.RetainedBytes), asBytes),
	}}
	for _, optional := range []Figure{
		figure("Growth", report.GrowthBytesPerSecond, asByteRate),
		figure("Room left", maybe(report.SafeWALBytes), asBytes),
		figure("Time left", report.SecondsLeft, asDuration),
	} {
		if optional.Value != nil {
			stage.Figures = append(stage.Figures, optional)
		}
	}
	stage.Figures = append(stage.Figures, Figure{Label: "WAL status", Text: cmp.Or(report.WALStatus, "unknown")})

	if report.Verdict != slot.OK {
		finding := slotFinding(report.Verdict)
		finding.State, finding.Next = strings.ReplaceAll(string(report.Verdict), "_", " "), report.NextStep
		if seen.Sample.Err == nil { // or the database's finding has said it
			finding.Detail = "Cause: " + report.Reason + "."
		}
		stage.add(finding)
	}
	if len(report.Gaps) > 0 {
		first := report.Gaps[0]
		stage.add(Finding{
			Verdict: Critical, State: "possible gap", Problem: "Events written after " + first.After.UTC().Format(time.DateTime) + " UTC may have been passed over.",
			Detail: "Cause: " + first.Reason + ".", Next: first.NextStep, Runbook: "possible-gap",
		})
	}
	return stage
}

func slotFinding(verdict slot.Verdict) Finding {
	switch verdict {
	case slot.Lagging:
		return Finding{Verdict: Warning, Problem: "The slot is falling behind.", Runbook: "slot-behind", symptom: true}
	case slot.Stalled:
		return Finding{Verdict: Critical, Problem: "The slot has stalled, and WAL piles up on the database's disk.", Runbook: "slot-behind", symptom: true}
	case slot.AtRisk:
		return Finding{Verdict: Critical, Problem: "The slot is about to be lost.", Runbook: "slot-at-risk"}
	case slot.Lost:
		return Finding{Verdict: Critical, Problem: "The slot is lost, so new events are not captured.", Runbook: "slot-lost"}
	case slot.Missing:
		return Finding{Verdict: Critical, Problem: "The slot is missing, so new events are not captured.", Runbook: "slot-lost"}
	default:
		return Finding{Verdict: Unknown, Problem: "The slot's state is not known.", Runbook: "database-unreachable"}
	}
}

func maybe(value *int64) *float64 {
	if value == nil {
		return nil
	}
	return known(*value)
}
