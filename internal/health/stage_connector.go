package health

import (
	"fmt"
	"strings"

	"github.com/outboxrouter/outbox-router/internal/connect"
)

func judgeConnector(now Observation) Stage {
	seen := now.Connector
	if seen == nil {
		return notConfigured(StageConnector, "connect.url")
	}
	stage := Stage{ID: StageConnector, Name: seen.Name, Verdict: OK, State: "streaming", Figures: []Figure{
		figure("Heartbeat age", now.heartbeatAge(), asDuration),
	}}
	if len(seen.Tasks) > 0 {
		running := 0
		for _, task := range seen.Tasks {
			if task.State == connect.Running {
				running++
			}
		}
		stage.Figures = append(stage.Figures, Figure{Label: "Tasks up", Text: fmt.Sprintf("%d of %d", running, len(seen.Tasks)), Value: known(running)})
	}
	if seen.PluginVersion != "" {
		stage.Figures = append(stage.Figures, Figure{Label: "Debezium", Text: seen.PluginVersion})
	}
	if !seen.Healthy {
		stage.add(connectorFinding(seen))
	}
	if seen.Risk != "" {
		stage.add(Finding{Verdict: Warning, State: "outdated", Problem: seen.Risk + ".", Next: connect.InstallDebezium, Runbook: "events-missing"})
	}
	return stage
}

func connectorFinding(seen *connect.Health) Finding {
	finding := Finding{Verdict: Critical, State: strings.ToLower(seen.State), Runbook: "connector-down"}
	switch seen.State {
	case connect.Failed:
		// Its exception can quote a row, so it stays off the page and out of the log.
		finding.Problem = "The connector has failed, so no event leaves the database."
		finding.Next = "Run `outbox-router connector status` for the cause. " + seen.Next
	case connect.Paused, connect.Stopped:
		finding.Problem = "The connector is " + finding.State + ", so no event leaves the database."
		finding.Next = seen.Next
	case connect.Missing:
		finding.Problem = "Kafka Connect has no connector " + seen.Name + "."
		finding.Next = "Run `outbox-router connector apply`."
	case connect.Starting:
		finding.Verdict, finding.Problem = Warning, "The connector has no running task yet."
		finding.Next = "If that lasts, read the Connect worker's log."
	case connect.Running:
		finding.State, finding.Problem, finding.Detail = "silent", "The connector says that it runs, but its heartbeats have stopped.", seen.Problem
		finding.Next, finding.Runbook = "Read the Connect worker's log: Debezium retries a lost database or slot without failing.", "connector-silent"
		if seen.LastHeartbeat.IsZero() {
			finding.Verdict, finding.State, finding.Problem = Unknown, "unproven", "The connector runs, but no heartbeat shows that it streams."
		}
	default:
		finding.State, finding.Problem, finding.Detail = "unreachable", "Kafka Connect does not answer.", seen.Problem
		finding.Next = "Check that its workers are up and that `connect.url` reaches them."
	}
	return finding
}

func (o Observation) heartbeatAge() *float64 {
	if o.Connector == nil || o.Connector.LastHeartbeat.IsZero() {
		return nil
	}
	return known(max(o.At.Sub(o.Connector.LastHeartbeat).Seconds(), 0))
}
