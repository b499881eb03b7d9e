// Package health says how each stage of a pipeline is, in one report for `status`, the page and the gauges.
//
// Probes gather an Observation, pure functions turn it into a Report, and a Monitor repeats both.
package health

import (
	"cmp"
	"slices"
	"time"

	"github.com/outboxrouter/outbox-router/internal/slot"
)

// A Verdict says how a stage is.
type Verdict string

// The verdicts, from best to worst.
const (
	NotConfigured Verdict = "not_configured"
	OK            Verdict = "ok"
	Unknown       Verdict = "unknown"
	Warning       Verdict = "warning"
	Critical      Verdict = "critical"
)

// severity is 0 for OK, and grows with each worse verdict.
func (v Verdict) severity() int { return slices.Index([]Verdict{OK, Unknown, Warning, Critical}, v) }

// Wrong reports whether the verdict asks for someone's attention.
func (v Verdict) Wrong() bool { return v.severity() > 0 }

// A Report is the state of a pipeline at one moment.
type Report struct {
	Pipeline string      `json:"pipeline"`
	At       time.Time   `json:"checked_at"`
	Verdict  Verdict     `json:"verdict"` // the worst of the stages
	Slot     slot.Report `json:"slot"`
	Stages   []Stage     `json:"stages"`   // in the order that events pass them
	Findings []Finding   `json:"findings"` // the one to act on first comes first
}

// Stage finds a stage. One that the report lacks is the zero Stage.
func (r Report) Stage(id StageID) Stage {
	for _, stage := range r.Stages {
		if stage.ID == id {
			return stage
		}
	}
	return Stage{}
}

// A StageID names a stage in JSON, logs and metrics.
type StageID string

// The stages.
const (
	StageDatabase    StageID = "database"
	StageSlot        StageID = "slot"
	StageConnector   StageID = "connector"
	StageRawTopic    StageID = "raw_topic"
	StageRouter      StageID = "router"
	StageTopics      StageID = "topics"
	StageDeadLetters StageID = "dead_letters"
)

// Title is the stage's name for people.
func (id StageID) Title() string {
	return map[StageID]string{
		StageDatabase: "Database", StageSlot: "Slot", StageConnector: "Connector", StageRawTopic: "Raw topic",
		StageRouter: "Router", StageTopics: "Topics", StageDeadLetters: "Dead letters",
	}[id]
}

// A Stage is one step on an event's way.
type Stage struct {
	ID      StageID  `json:"stage"`
	Name    string   `json:"name,omitempty"` // of the slot, connector, topic or group
	Verdict Verdict  `json:"verdict"`
	State   string   `json:"state"`               // the verdict in a word or two
	Next    string   `json:"next_step,omitempty"` // `commands` stand in backquotes
	Figures []Figure `json:"figures,omitempty"`
	// Trend is the first figure's recent values, oldest first, with nil where it was unknown.
	Trend []*float64 `json:"trend,omitempty"`

	findings []Finding
}

// A Finding is one thing that is wrong, and what to do about it.
type Finding struct {
	Stage   StageID `json:"stage"`
	Verdict Verdict `json:"verdict"`
	State   string  `json:"state"`
	Problem string  `json:"problem"`
	Detail  string  `json:"detail,omitempty"` // such as another system's error
	Next    string  `json:"next_step"`
	Runbook string  `json:"runbook"` // an anchor in docs/runbook.md

	symptom bool // its cause is usually in another stage
}

// add records a finding. The worst one speaks for the stage.
func (s *Stage) add(finding Finding) {
	finding.Stage = s.ID
	s.findings = append(s.findings, finding)
	if finding.Verdict.severity() > s.Verdict.severity() {
		s.Verdict, s.State, s.Next = finding.Verdict, finding.State, finding.Next
	}
}

func notConfigured(id StageID, setting string) Stage {
	return Stage{ID: id, Verdict: NotConfigured, State: "not watched", Next: "Set `" + setting + "` to watch it."}
}

// Judge turns an observation into a report. Rates and progress are measured since earlier, which
// is the zero Observation if there is none.
func Judge(pipeline string, earlier, now Observation) Report {
	report := Report{Pipeline: pipeline, At: now.At, Verdict: OK, Slot: now.slotReport(), Findings: []Finding{}, Stages: []Stage{
		judgeDatabase(now.Database), judgeSlot(now.Database), judgeConnector(now),
		judgeRawTopic(earlier, now), judgeRouter(earlier, now), judgeTopics(earlier, now), judgeLetters(now),
	}}
	if now.Polls {
		report.Stages = []Stage{judgeDatabase(now.Database), judgeRouter(earlier, now), judgeTopics(earlier, now), judgeLetters(now)}
	}
	addBacklog(&report.Stages[0], earlier, now)
	for _, stage := range report.Stages {
		report.Findings = append(report.Findings, stage.findings...)
	}
	// Among equals the stage furthest upstream stays first, since its trouble spreads to the others.
	slices.SortStableFunc(report.Findings, func(a, b Finding) int { return cmp.Compare(b.urgency(), a.urgency()) })
	if len(report.Findings) > 0 {
		report.Verdict = report.Findings[0].Verdict
	}
	return report
}

func (f Finding) urgency() int {
	if f.symptom {
		return 2*f.Verdict.severity() - 1
	}
	return 2 * f.Verdict.severity()
}
