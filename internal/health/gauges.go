package health

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/outboxrouter/outbox-router/internal/connect"
	"github.com/outboxrouter/outbox-router/internal/slot"
)

// Describe sends nothing: which gauges exist depends on what is known.
func (m *Monitor) Describe(chan<- *prometheus.Desc) {}

// Collect exports the latest report. It contacts nothing, so a scrape never waits.
func (m *Monitor) Collect(out chan<- prometheus.Metric) {
	if latest := m.latest.Load(); !latest.seen.At.IsZero() {
		gauges(out).export(latest.seen, latest.report)
	}
}

type gauges chan<- prometheus.Metric

// set exports a value unless it is unknown. label is nothing, or a name and a value.
func (g gauges) set(name, help string, value *float64, label ...string) {
	if value != nil {
		half := len(label) / 2
		g <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, label[:half], nil), prometheus.GaugeValue, *value, label[half:]...)
	}
}

func flag(set bool) *float64 {
	if set {
		return known(1)
	}
	return known(0)
}

func (g gauges) export(seen Observation, report Report) {
	for _, stage := range report.Stages {
		g.set("stage_severity", "0 ok, 1 unknown, 2 warning, 3 critical.",
			knownIf(stage.Verdict != NotConfigured, stage.Verdict.severity()), "stage", string(stage.ID))
	}
	if seen.Database != nil {
		g.set("database_up", "1 while the database can be read.", flag(seen.Database.Sample.Err == nil))
		g.server(seen.Database)
	}
	if seen.Database != nil && !seen.Polls {
		g.slot(seen.Database.Slot)
	}
	if backlog := seen.Backlog; backlog != nil && backlog.Err == nil {
		g.set("pending_events", "Rows whose events are not yet known to be on a topic.", known(backlog.Pending))
		g.set("oldest_pending_seconds", "Age of the oldest of those rows.", backlog.oldest())
	}
	if seen.Connector != nil {
		g.set("connector_healthy", "1 while the connector and its tasks run and its heartbeat is fresh.", flag(seen.Connector.Healthy))
		g.set("connector_heartbeat_age_seconds", "Age of the newest record in Debezium's heartbeat topic.", seen.heartbeatAge())
		for _, state := range []string{connect.Running, connect.Starting, connect.Paused, connect.Stopped, connect.Failed, connect.Missing, connect.Unknown} {
			g.set("connector_state", "1 for the state of the connector and its tasks.", flag(state == seen.Connector.State), "state", strings.ToLower(state))
		}
	}

	g.set("kafka_up", "1 while the brokers answer.", flag(seen.Letters.Topic.Err == nil))
	for id, topics := range map[StageID]Topics{StageRawTopic: seen.Raw, StageTopics: seen.Targets, StageDeadLetters: seen.Letters.Topic} {
		read := topics.Err == nil && (id != StageRawTopic || !seen.Polls)
		g.set("topics_unusable", "Topics that are missing or forbidden.", knownIf(read, len(topics.Missing)+len(topics.Forbidden)), "stage", string(id))
		g.set("under_replicated_partitions", "Partitions with a replica out of sync.", knownIf(read, topics.UnderReplicated), "stage", string(id))
		g.set("offline_partitions", "Partitions without a leader.", knownIf(read, topics.Offline), "stage", string(id))
	}
	read, total := seen.Group.Err == nil, seen.Group.total()
	g.set("group_members", "Instances in the consumer group.", knownIf(read, seen.Group.Members))
	g.set("group_lag_records", "Raw records past the group's committed offsets, on all partitions.", knownIf(read && !seen.Polls, total.Lag))
	g.set("group_overdue_records", "Raw records that have waited for over a minute.", knownIf(read && !seen.Polls, total.Overdue))
}

func (g gauges) slot(report slot.Report) {
	g.set("slot_healthy", "1 while the slot's verdict is ok and there is no possible gap.", flag(report.Healthy))
	for _, verdict := range slot.Verdicts() {
		g.set("slot_verdict", "1 for the slot's verdict.", flag(verdict == report.Verdict), "verdict", string(verdict))
	}
	g.set("slot_possible_gap", "1 once events may have been passed over, until the router restarts.", flag(len(report.Gaps) > 0))
	g.set("slot_lag_bytes", "WAL that the connector has not confirmed.", maybe(report.LagBytes))
	g.set("slot_retained_bytes", "WAL that the slot keeps on disk.", maybe(report.RetainedBytes))
	g.set("slot_safe_wal_bytes", "WAL that can be written before the slot can be lost.", maybe(report.SafeWALBytes))
	g.set("slot_growth_bytes_per_second", "Growth of the retained WAL, without Debezium's sawtooth.", report.GrowthBytesPerSecond)
	g.set("slot_time_left_seconds", "Time until the slot can be lost, while it is heading there.", report.SecondsLeft)
}

func (g gauges) server(seen *Database) {
	g.set("wal_write_bytes_per_second", "WAL that the whole server writes.", seen.Slot.WriteBytesPerSecond)
	var most int64
	for _, other := range seen.Slot.Others {
		most = max(most, other.RetainedBytes)
	}
	g.set("other_slots_retained_bytes", "The most WAL that any other slot on the server keeps.", knownIf(seen.Sample.Err == nil, most))
}
