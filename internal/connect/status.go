package connect

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/cenkalti/backoff/v5"
)

// Status is Connect's view of a connector.
type Status struct {
	Connector Instance   `json:"connector"`
	Tasks     []Instance `json:"tasks"`

	url string // of the connector
}

// An Instance is the connector itself, or one of its tasks.
type Instance struct {
	State  string `json:"state"`
	Worker string `json:"worker_id"`
	Trace  string `json:"trace,omitempty"`
}

// The states that Connect reports and that need telling apart; all others pass by themselves.
const (
	Running = "RUNNING"
	Failed  = "FAILED"
	Paused  = "PAUSED"
	Stopped = "STOPPED"
	// Starting is ours: unassigned, restarting, or without a task.
	Starting = "STARTING"
)

// State sums up the connector and its tasks. A running connector with a failed task has failed.
func (s Status) State() string {
	for _, state := range []string{Failed, Stopped, Paused} {
		if slices.ContainsFunc(s.instances(), func(i Instance) bool { return i.State == state }) {
			return state
		}
	}
	if len(s.Tasks) == 0 || slices.ContainsFunc(s.instances(), func(i Instance) bool { return i.State != Running }) {
		return Starting
	}
	return Running
}

// Debezium buries the news of a lost slot under a page of its own state.
var offsetDump = regexp.MustCompile(`PostgresOffsetContext \[.*\]`)

// Cause is the innermost exception of the first failure, on one line.
func (s Status) Cause() string {
	for _, instance := range s.instances() {
		if instance.Trace != "" {
			causes := strings.Split(instance.Trace, "\nCaused by: ")
			cause, _, _ := strings.Cut(causes[len(causes)-1], "\n")
			return offsetDump.ReplaceAllString(strings.TrimSpace(cause), "its stored offset")
		}
	}
	return ""
}

func (s Status) instances() []Instance { return append([]Instance{s.Connector}, s.Tasks...) }

// Connect's status trails a change, so a state counts once this many polls in a row have seen it.
const steadyPolls = 6

// Settle waits until the connector stays in one state other than Starting, and gives that status.
func (c Client) Settle(ctx context.Context) (Status, error) {
	last, polls := Starting, 0
	status, err := backoff.Retry(ctx, func() (Status, error) {
		status, err := c.Status(ctx)
		if err != nil && !errors.Is(err, ErrNotFound) { // A new connector has no status at first.
			return status, backoff.Permanent(err)
		}
		if status.State() != last {
			last, polls = status.State(), 0
		}
		if polls++; last == Starting || polls < steadyPolls {
			return status, errors.New("its state has not settled")
		}
		return status, nil
	}, backoff.WithBackOff(newBackOff()))
	if err != nil {
		return status, fmt.Errorf("connector %s was last %s; see the worker's log: %w", c.Connector, last, err)
	}
	return status, nil
}
