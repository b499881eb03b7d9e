// Package doctor finds what is set up wrong in a pipeline, and says how to mend it.
// Gather reads the facts, and Examine judges them without I/O.
package doctor

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Status is the outcome of a check.
type Status string

// The statuses.
const (
	Pass       Status = "pass"
	Advice     Status = "advice" // a risk that can be a fair choice
	Fail       Status = "fail"   // loses, reorders or stops events, leaks a secret, or harms the database
	NotChecked Status = "not_checked"
)

// A Finding is one result of a check. A check that finds nothing gives one that passes.
type Finding struct {
	Area   string `json:"area"`
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail,omitempty"`
	Fix    string `json:"fix,omitempty"`
	SQL    string `json:"sql,omitempty"` // to run as a superuser in the outbox's database
}

// A check is judged only if none of its needs gives an error.
type check struct {
	name  string
	judge func(Facts) []Finding
	needs []need
}

type need func(Facts) error

// Examine runs every check, in the order that events pass the pipeline.
func Examine(facts Facts) []Finding {
	if facts.Pipeline.Polls {
		return slices.Concat(
			examine(facts, "database", facts.DatabaseErr, pollingChecks()),
			examine(facts, "kafka", facts.KafkaErr, kafkaChecks()),
			examine(facts, "registry", facts.RegistryErr, registryChecks()),
		)
	}
	return slices.Concat(
		examine(facts, "database", facts.DatabaseErr, slices.Concat(serverChecks(), tableChecks(), publicationChecks())),
		examine(facts, "connect", facts.ConnectErr, slices.Concat(connectorChecks(), captureChecks())),
		examine(facts, "kafka", facts.KafkaErr, kafkaChecks()),
		examine(facts, "registry", facts.RegistryErr, registryChecks()),
	)
}

func examine(facts Facts, area string, unread error, checks []check) []Finding {
	access := Finding{Area: area, Check: area + "_access", Status: Pass}
	if unread != nil {
		access.Status, access.Detail = NotChecked, unread.Error()
	}
	if unread != nil && !errors.Is(unread, ErrNotConfigured) {
		access.Status, access.Fix = Fail, "Check that it is up, and check the address and credentials under `"+area+"` in the configuration."
		unread = errors.New("see " + access.Check)
	}
	all := []Finding{access}
	for _, check := range checks {
		for _, finding := range check.run(facts, unread) {
			finding.Area, finding.Check = area, check.name
			all = append(all, finding)
		}
	}
	return all
}

func (c check) run(facts Facts, unread error) []Finding {
	if unread != nil {
		return notChecked("%v", unread)
	}
	for _, need := range c.needs {
		if err := need(facts); err != nil {
			return notChecked("%v", err)
		}
	}
	if findings := c.judge(facts); len(findings) > 0 {
		return findings
	}
	return []Finding{{Status: Pass}}
}

// A remedy is the way out of a finding.
type remedy struct{ fix, sql string }

func do(format string, args ...any) remedy { return remedy{fix: fmt.Sprintf(format, args...)} }

func run(format string, args ...any) remedy { return remedy{sql: fmt.Sprintf(format, args...)} }

func (r remedy) then(fix string) remedy {
	return remedy{fix: strings.TrimSpace(r.fix + " " + fix), sql: r.sql}
}

func found(status Status, r remedy, format string, args ...any) []Finding {
	return []Finding{{Status: status, Detail: fmt.Sprintf(format, args...), Fix: r.fix, SQL: r.sql}}
}

func notChecked(format string, args ...any) []Finding {
	return found(NotChecked, remedy{}, format, args...)
}

func failIf(grave bool) Status {
	if grave {
		return Fail
	}
	return Advice
}
