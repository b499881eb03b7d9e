package connect

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// The states of a connector that Connect says nothing about.
const (
	Missing = "MISSING"
	Unknown = "UNKNOWN"
)

// Health says whether the connector streams.
type Health struct {
	Name          string     `json:"connector"`
	Healthy       bool       `json:"healthy"`
	State         string     `json:"state"`
	Tasks         []Instance `json:"tasks"`
	PluginVersion string     `json:"plugin_version,omitempty"`
	LastHeartbeat time.Time  `json:"last_heartbeat,omitzero"`
	Problem       string     `json:"problem,omitempty"` // with the next step
	Next          string     `json:"-"`                 // that step alone, if it has failed or rests
	Risk          string     `json:"risk,omitempty"`    // of its version, even while it streams
}

// Probe asks Connect and Kafka how the connector is. What it cannot find out is unhealthy.
func (c Client) Probe(ctx context.Context, admin *kadm.Client, heartbeatTopic string) Health {
	health := Health{Name: c.Connector, State: Unknown, Tasks: []Instance{}}
	status, err := c.Status(ctx)
	if errors.Is(err, ErrNotFound) {
		health.State, err = Missing, ErrNotFound
	}
	if err != nil {
		health.Problem = err.Error()
		return health
	}
	health.State, health.Problem, health.Next = status.State(), status.Problem(), status.next()
	for _, task := range status.Tasks {
		health.Tasks = append(health.Tasks, Instance{State: task.State, Worker: task.Worker})
	}

	properties, err := c.Config(ctx)
	if err == nil {
		health.PluginVersion, err = c.PluginVersion(ctx, properties[classProperty])
	}
	if risk := versionRisk(properties[classProperty], health.PluginVersion); risk != nil {
		health.Risk = risk.Error()
	}
	if err == nil {
		health.LastHeartbeat, err = LastHeartbeat(ctx, admin, heartbeatTopic)
	}
	switch {
	case health.Problem != "": // Connect's own word comes first.
	case err != nil:
		health.Problem = "it is not known to stream: " + err.Error()
	default:
		health.Problem = HeartbeatProblem(properties, health.LastHeartbeat, time.Now())
	}
	health.Healthy = health.Problem == ""
	return health
}

// LastHeartbeat gives the time of the newest record in Debezium's heartbeat topic, or the zero
// time if there is none. It needs Kafka 3.0 or later.
func LastHeartbeat(ctx context.Context, admin *kadm.Client, topic string) (time.Time, error) {
	offsets, err := admin.ListMaxTimestampOffsets(ctx, topic)
	if err == nil {
		err = offsets.Error()
	}
	if err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return time.Time{}, fmt.Errorf("cannot read %s: %w", topic, err)
	}
	var last time.Time
	offsets.Each(func(offset kadm.ListedOffset) {
		if at := time.UnixMilli(offset.Timestamp); offset.Timestamp > 0 && at.After(last) {
			last = at
		}
	})
	return last, nil
}

// HeartbeatProblem says why a running connector is not known to stream, or "" if it is. Debezium
// stays RUNNING while it retries a database or a slot that is gone.
func HeartbeatProblem(properties Properties, last, now time.Time) string {
	interval := strings.TrimSpace(properties["heartbeat.interval.ms"])
	millis, _ := strconv.ParseInt(interval, 10, 32)
	switch age := now.Sub(last); {
	case millis <= 0 && !providerReference.MatchString(interval):
		return "it sends no heartbeats, so nothing proves that it streams; run `outbox-router connector apply`"
	case last.IsZero():
		return "it has sent no heartbeat yet; unless it is still taking its snapshot, see the worker's log"
	case age > max(30*time.Second, 3*time.Duration(millis)*time.Millisecond):
		return fmt.Sprintf("its last heartbeat is %s old, so it is not streaming; check the database, the slot and the worker's log",
			age.Round(time.Second))
	}
	return ""
}
