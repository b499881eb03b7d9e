package health

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/outboxrouter/outbox-router/internal/waits"
)

func judgeRawTopic(earlier, now Observation) Stage {
	stage := Stage{ID: StageRawTopic, Name: strings.Join(now.Raw.Names, ", "), Verdict: OK, State: "available"}
	stage.Figures = append([]Figure{figure("Records in", rate(earlier.Raw.Written, now.Raw.Written, now.At.Sub(earlier.At)), asRate)}, now.Raw.figures()...)
	if now.Raw.Err != nil {
		stage.add(kafkaUnreachable(now.Raw.Err))
	}
	now.Raw.addFindings(&stage)
	if now.Instance != nil {
		addAlarms(&stage, now.Instance.Alarms)
	}
	return stage
}

func addAlarms(stage *Stage, alarms map[waits.Alarm]string) {
	if detail, raised := alarms[waits.RecordsLost]; raised {
		stage.add(Finding{
			Verdict: Critical, State: "gap", Problem: "Raw records were gone before they were routed.", Detail: "Cause: " + detail + ".",
			Next:    "Run `outbox-router verify --repair --resend-too-old --since WHEN`, where WHEN is shortly before the routers last kept up. Then restart the router to clear this.",
			Runbook: "raw-records-lost",
		})
	}
	if detail, raised := alarms[waits.PartitionsChanged]; raised {
		stage.add(Finding{
			Verdict: Warning, State: "keys moved", Problem: "Events written while the partition count changed may be out of order.", Detail: "Cause: " + detail + ".",
			Next: "Tell the consumers' owners, then restart the router to clear this.", Runbook: "raw-partitions-changed",
		})
	}
}

func judgeTopics(earlier, now Observation) Stage {
	stage := Stage{ID: StageTopics, Name: strings.Join(now.Targets.Names, ", "), Verdict: OK, State: "available"}
	stage.Figures = append([]Figure{figure("Records in", rate(earlier.Targets.Written, now.Targets.Written, now.At.Sub(earlier.At)), asRate)}, now.Targets.figures()...)
	switch {
	case now.Targets.Err != nil && now.Polls: // There is no raw topic to say it.
		stage.add(kafkaUnreachable(now.Targets.Err))
	case now.Targets.Err != nil:
		stage.add(unreadable("The business topics cannot be read.", now.Targets.Err))
	case len(now.Targets.Names) == 0:
		stage.add(Finding{
			Verdict: Warning, State: "missing", Problem: "No topic matches any route's pattern.",
			Next: "Create the topics that the events name; until then they become dead letters.", Runbook: "topic-missing",
		})
	}
	now.Targets.addFindings(&stage)
	return stage
}

func judgeLetters(now Observation) Stage {
	letters := now.Letters
	letters.Err = cmp.Or(letters.Topic.Err, letters.Err)
	stage := Stage{ID: StageDeadLetters, Name: strings.Join(letters.Topic.Names, ", "), Verdict: OK, State: "none open"}
	stage.Figures = append([]Figure{
		figure("Open", knownIf(letters.Err == nil, letters.Open), asCount),
	}, letters.Topic.figures()...)
	letters.Topic.addFindings(&stage)
	if now.Instance != nil && now.Instance.Alarms[waits.LettersLost] != "" {
		stage.add(Finding{
			Verdict: Critical, State: "lost", Problem: "Open dead letters are gone.", Detail: "Cause: " + now.Instance.Alarms[waits.LettersLost] + ".",
			Next:    "Run `outbox-router verify --repair`. If rows are too old to tell, add `--resend-too-old --since WHEN`, where WHEN is before the oldest letter. Then restart the router to clear this.",
			Runbook: "topic-missing",
		})
	}
	switch {
	case letters.Err != nil && stage.Verdict != Critical:
		finding := unreadable("The dead letters cannot be counted.", letters.Err)
		if letters.Topic.Err == nil && now.Instance != nil {
			finding.Next, finding.Runbook = "Mend what the router waits for, if anything. Reading many letters takes a while.", "router-waiting"
		}
		stage.add(finding)
	case letters.Err == nil && letters.Open > 0:
		stage.add(Finding{
			Verdict: Warning, State: asCount(float64(letters.Open)) + " open",
			Problem: counted(letters.Open, "event") + " could not be delivered.",
			Detail:  "Nothing is lost. On a `hold_key` route, later events of the same key wait behind them.",
			Next:    "Run `outbox-router dlq list` for the causes. Mend them, then run `outbox-router dlq replay --all`.", Runbook: "dead-letters",
		})
	}
	return stage
}

func kafkaUnreachable(err error) Finding {
	return Finding{
		Verdict: Critical, State: "unreachable", Problem: "Kafka does not answer.", Detail: err.Error(),
		Next: "Check that the brokers are up and that `kafka.brokers` reaches them. Events wait in the database meanwhile.", Runbook: "kafka-unreachable",
	}
}

// unreadable is the finding of a stage that is seen through Kafka, when that fails.
func unreadable(problem string, err error) Finding {
	return Finding{
		Verdict: Unknown, State: "unknown", Problem: problem, Detail: err.Error(),
		Next: "Check that the brokers are up, and that this account may describe the pipeline's topics and group.", Runbook: "kafka-unreachable",
	}
}

func (t Topics) figures() []Figure {
	return []Figure{
		figure("Partitions", knownIf(t.Err == nil, t.Partitions), asCount),
		figure("In sync", knownIf(t.Err == nil, t.Partitions-t.UnderReplicated-t.Offline), asCount),
	}
}

func (t Topics) addFindings(stage *Stage) {
	if len(t.Missing) > 0 {
		stage.add(Finding{
			Verdict: Critical, State: "missing", Problem: "Kafka has no topic " + strings.Join(t.Missing, " or ") + ".",
			Next: "Run `outbox-router topics apply`.", Runbook: "topic-missing",
		})
	}
	if len(t.Forbidden) > 0 {
		stage.add(Finding{
			Verdict: Critical, State: "forbidden", Problem: "Kafka denies this account access to " + strings.Join(t.Forbidden, " and ") + ".",
			Next: "Grant it access with an ACL.", Runbook: "kafka-refuses-access",
		})
	}
	if t.Offline > 0 {
		stage.add(Finding{
			Verdict: Critical, State: "offline", Problem: fmt.Sprintf("No broker leads %d of %s.", t.Offline, counted(t.Partitions, "partition")),
			Next: "Bring back the brokers that hold them. Their events wait until then.", Runbook: "partitions-out-of-sync",
		})
	}
	if t.UnderReplicated > 0 {
		stage.add(Finding{
			Verdict: Warning, State: "out of sync", Problem: fmt.Sprintf("A replica is out of sync on %d of %s.", t.UnderReplicated, counted(t.Partitions, "partition")),
			Next: "Find the broker that is down or slow. Below `min.insync.replicas`, writes stop.", Runbook: "partitions-out-of-sync",
		})
	}
}
