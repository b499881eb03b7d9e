package health

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/outboxrouter/outbox-router/internal/waits"
)

func judgeRouter(earlier, now Observation) Stage {
	group, total := now.Group, now.Group.total()
	stage := Stage{ID: StageRouter, Name: group.Name, Verdict: OK, State: "routing", Figures: []Figure{
		figure("Records behind", knownIf(group.Err == nil, total.Lag), asCount),
		figure("Settled", rate(earlier.Group.settled(), group.settled(), now.At.Sub(earlier.At)), asRate),
		figure("Instances", knownIf(group.Err == nil, group.Members), asCount),
	}}
	if now.Instance != nil {
		stage.Figures = append(stage.Figures, figure("Paused here", known(now.Instance.Paused), asCount))
	}
	if now.Polls {
		stage.State, stage.Figures = "polling", []Figure{figure("Instances", knownIf(group.Err == nil, group.Members), asCount)}
	}
	if now.Instance != nil {
		now.Instance.addFindings(&stage)
	}
	switch stuck := group.stuckSince(earlier.Group); {
	case stage.Verdict == Critical || stage.Verdict == Unknown: // the instance knows better why
	case group.Err != nil:
		stage.add(unreadable("The router's consumer group cannot be read.", group.Err))
	case now.Instance == nil && group.Members == 0:
		stage.add(Finding{
			Verdict: Critical, State: "not running", Problem: "No router is running.",
			Detail: fmt.Sprintf("Consumer group %s has no members.", group.Name),
			Next:   "Start `outbox-router run`. If it is running, its log says what it waits for.", Runbook: "router-gone",
		})
	case stuck > 0:
		stage.add(Finding{
			Verdict: Critical, State: "stalled", Problem: "The router is stuck on " + counted(stuck, "raw partition") + ".",
			Detail: counted(total.Overdue, "record") + " waited for over a minute.",
			Next:   "Look for `waiting` in the log of each instance: it names the cause.", Runbook: "router-waiting", symptom: true,
		})
	case total.Overdue > 0:
		stage.add(Finding{
			Verdict: Warning, State: "lagging", Problem: "The router is more than a minute behind.",
			Detail: counted(total.Lag, "record") + " to go.",
			Next:   "If the lag does not fall, add instances, up to one for each raw partition.", Runbook: "router-lagging",
		})
	}
	return stage
}

func (in *Instance) addFindings(stage *Stage) {
	var said []waits.Wait
	for _, waiter := range slices.Sorted(maps.Keys(in.Waits)) {
		wait := in.Waits[waiter]
		if slices.Contains(said, wait) {
			continue
		}
		said = append(said, wait)
		finding := Finding{
			Verdict: Warning, State: "paused", Problem: "The router has paused " + waiter + ".", Detail: strings.TrimSpace(wait.Why),
			Next: "Mend what it waits for. It then goes on by itself.", Runbook: "router-waiting", symptom: true,
		}
		if wait.Unready {
			finding.Verdict, finding.State, finding.Problem = Critical, "waiting", "The router is waiting, so events are held up."
		}
		stage.add(finding)
	}
	if in.ReloadFailed {
		stage.add(Finding{
			Verdict: Warning, State: "old routes", Problem: "The last reload failed, so the old routes are in use.",
			Next: "The log names the mistake. Mend the file, and send SIGHUP again.", Runbook: "reload-failed",
		})
	}
	if !in.Joined && len(said) == 0 {
		stage.add(Finding{
			Verdict: Unknown, State: "joining", Problem: "This instance is joining its consumer group.",
			Next: "Give it a few seconds, or half a minute after another instance has crashed.", Runbook: "router-waiting",
		})
	}
}

func (g Group) total() (sum Position) {
	for _, position := range g.Positions {
		sum.Settled += position.Settled
		sum.Lag += position.Lag
		sum.Overdue += position.Overdue
	}
	return sum
}

func (g Group) settled() *float64 { return knownIf(g.Positions != nil, g.total().Settled) }

// stuckSince counts the partitions that have overdue records and have not moved.
func (g Group) stuckSince(earlier Group) (stuck int) {
	for partition, position := range g.Positions {
		if before, seen := earlier.Positions[partition]; seen && position.Overdue > 0 && position.Settled == before.Settled {
			stuck++
		}
	}
	return stuck
}
