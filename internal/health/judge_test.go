package health

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/outboxrouter/outbox-router/internal/connect"
	"github.com/outboxrouter/outbox-router/internal/slot"
	"github.com/outboxrouter/outbox-router/internal/waits"
)

// healthy is a pipeline that routes 100 events a second, some seconds after its start.
func healthy(seconds int64) Observation {
	at := time.Unix(1_800_000_000+seconds, 0)
	topic := func(name string) Topics {
		return Topics{Names: []string{name}, Partitions: 6, Written: known(100 * seconds)}
	}
	return Observation{
		At: at,
		Database: &Database{
			Sample: slot.Sample{Server: slot.Server{Version: 17, Database: "shop"}},
			Slot:   slot.Report{Name: "outbox", Verdict: slot.OK, Healthy: true, LagBytes: new(int64(2048)), RetainedBytes: new(int64(4096))},
		},
		Connector: &connect.Health{Name: "outbox", Healthy: true, State: connect.Running, LastHeartbeat: at.Add(-time.Second)},
		Raw:       topic("raw"), Targets: topic("orders"), Letters: Letters{Topic: topic("dlq")},
		Group:    Group{Name: "router", Members: 1, Positions: map[Partition]Position{{"raw", 0}: {Settled: 100 * seconds, Lag: 5}}},
		Instance: &Instance{Joined: true},
	}
}

type change func(*Observation)

func slotIs(verdict slot.Verdict) change {
	return func(o *Observation) { o.Database.Slot = slot.Report{Verdict: verdict, NextStep: "Mend it."} }
}

func connectorIs(state string) change {
	return func(o *Observation) {
		o.Connector.Healthy, o.Connector.State, o.Connector.Problem = false, state, "why"
		o.Connector.Next = "Mend it."
	}
}

func routerAt(position Position) change {
	return func(o *Observation) { o.Group.Positions[Partition{"raw", 0}] = position }
}

func waiting(unready bool) change {
	return func(o *Observation) {
		wait := waits.Wait{Why: "for something", Unready: unready}
		o.Instance.Waits = map[string]waits.Wait{"raw partition 0": wait, "raw partition 1": wait}
	}
}

func outside(o *Observation)      { o.Instance = nil }
func noHeartbeat(o *Observation)  { o.Connector.LastHeartbeat = time.Time{} }
func unconfigured(o *Observation) { o.Database, o.Connector = nil, nil }

func polling(o *Observation) {
	o.Polls, o.Connector, o.Raw, o.Group.Positions = true, nil, Topics{}, nil
}
func nothingSent(o *Observation) { o.Targets.Written = healthy(10).Targets.Written }

func backlog(b Backlog) change { return func(o *Observation) { o.Backlog = &b } }

func databaseDown(o *Observation) {
	sample := slot.Sample{Err: errors.New("refused")}
	o.Database = &Database{Sample: sample, Slot: slot.Judge([]slot.Sample{sample})}
}

func kafkaDown(o *Observation) {
	down := errors.New("refused")
	o.Raw, o.Targets, o.Letters, o.Group = Topics{Err: down}, Topics{Err: down}, Letters{Topic: Topics{Err: down}}, Group{Err: down}
}

func judged(changes ...change) (Observation, Report) {
	earlier, now := healthy(10), healthy(20)
	for _, apply := range changes {
		apply(&now)
	}
	earlier.Backlog = now.Backlog
	return now, Judge("shop", earlier, now)
}

func TestFindingsComeWithTheCauseFirst(t *testing.T) {
	runbook, err := os.ReadFile("../../docs/runbook.md")
	if err != nil {
		t.Fatal(err)
	}
	headings := strings.ReplaceAll(strings.ToLower(string(runbook)), " ", "-")
	otherSlot := func(active bool) change {
		return func(o *Observation) {
			o.Database.Slot.Others = []slot.Holder{{Name: "old", Active: active, RetainedBytes: 2 << 30, Abandoned: !active}}
		}
	}
	for _, c := range []struct {
		changes []change
		verdict Verdict
		want    string
	}{
		{nil, OK, ""},
		{[]change{unconfigured}, OK, ""},
		{[]change{databaseDown}, Critical, "database unreachable, slot unknown"},
		{[]change{otherSlot(true)}, OK, ""},
		{[]change{otherSlot(false)}, Warning, "database WAL held"},
		{[]change{slotIs(slot.Lagging)}, Warning, "slot lagging"},
		{[]change{slotIs(slot.Missing)}, Critical, "slot missing"},
		{[]change{slotIs(slot.Stalled), connectorIs(connect.Failed)}, Critical, "connector failed, slot stalled"},
		{[]change{slotIs(slot.Lost), connectorIs(connect.Failed)}, Critical, "slot lost, connector failed"},
		{[]change{slotIs(slot.AtRisk), connectorIs(connect.Paused)}, Critical, "slot at risk, connector paused"},
		{[]change{func(o *Observation) { o.Database.Slot.Gaps = []slot.Gap{{NextStep: "Compare."}} }}, Critical, "slot possible gap"},
		{[]change{connectorIs(connect.Running)}, Critical, "connector silent"},
		{[]change{connectorIs(connect.Running), noHeartbeat}, Unknown, "connector unproven"},
		{[]change{connectorIs(connect.Starting)}, Warning, "connector starting"},
		{[]change{func(o *Observation) { o.Connector.Risk = "Debezium 3.6 can skip events" }}, Warning, "connector outdated"},
		{[]change{connectorIs(connect.Missing)}, Critical, "connector missing"},
		{[]change{connectorIs(connect.Unknown)}, Critical, "connector unreachable"},
		{[]change{kafkaDown, outside}, Critical, "raw_topic unreachable, router unknown, topics unknown, dead_letters unknown"},
		{
			[]change{kafkaDown, waiting(true), slotIs(slot.Stalled)},
			Critical, "raw_topic unreachable, slot stalled, router waiting, topics unknown, dead_letters unknown",
		},
		{[]change{func(o *Observation) { o.Raw.UnderReplicated, o.Targets.Offline = 1, 1 }}, Critical, "topics offline, raw_topic out of sync"},
		{[]change{func(o *Observation) { o.Targets.Forbidden = []string{"orders"} }}, Critical, "topics forbidden"},
		{[]change{func(o *Observation) { o.Targets = Topics{} }}, Warning, "topics missing"},
		{[]change{waiting(true), func(o *Observation) { o.Letters.Topic.Missing = []string{"dlq"} }}, Critical, "dead_letters missing, router waiting"},
		{[]change{waiting(false)}, Warning, "router paused"},
		{[]change{func(o *Observation) { o.Instance.Joined = false }}, Unknown, "router joining"},
		{[]change{outside, func(o *Observation) { o.Group.Members = 0 }}, Critical, "router not running"},
		{[]change{routerAt(Position{Settled: 1000})}, OK, ""},
		{[]change{routerAt(Position{Settled: 1000, Lag: 1e6})}, OK, ""},
		{[]change{routerAt(Position{Settled: 1000, Lag: 1, Overdue: 1})}, Critical, "router stalled"},
		{[]change{routerAt(Position{Settled: 1001, Lag: 1, Overdue: 1})}, Warning, "router lagging"},
		{[]change{func(o *Observation) { o.Letters.Open = 1200 }}, Warning, "dead_letters 1,200 open"},
		{[]change{func(o *Observation) { o.Letters.Err = errors.New("unread") }}, Unknown, "dead_letters unknown"},
		{[]change{backlog(Backlog{Pending: 9, Oldest: time.Hour})}, OK, ""},
		{[]change{backlog(Backlog{Err: errors.New("denied")})}, Unknown, "database unknown"},
		{[]change{polling, slotIs(slot.Missing), backlog(Backlog{}), nothingSent}, OK, ""},
		{[]change{polling, backlog(Backlog{Pending: 9, Oldest: time.Hour})}, Warning, "database backlog"},
		{[]change{polling, backlog(Backlog{Pending: 9})}, OK, ""},
		{[]change{polling, backlog(Backlog{Pending: 9}), nothingSent}, Unknown, "database backlog"},
		{[]change{polling, otherSlot(false)}, Warning, "database WAL held"},
		{[]change{polling, kafkaDown, outside}, Critical, "topics unreachable, router unknown, dead_letters unknown"},
	} {
		_, report := judged(c.changes...)
		var got []string
		for _, finding := range report.Findings {
			got = append(got, string(finding.Stage)+" "+finding.State)
			if finding.Problem == "" || finding.Next == "" || !strings.Contains(headings, "\n##-"+finding.Runbook+"\n") {
				t.Errorf("this lacks a problem, a next step or an entry in the runbook: %+v", finding)
			}
			if !report.Stage(finding.Stage).Verdict.Wrong() {
				t.Errorf("the stage is healthy despite %+v", finding)
			}
		}
		if strings.Join(got, ", ") != c.want || report.Verdict != c.verdict {
			t.Errorf("got %s %q, want %s %q", report.Verdict, got, c.verdict, c.want)
		}
	}
}

func TestAStageThatIsNotConfiguredIsNotHealthy(t *testing.T) {
	_, report := judged(unconfigured)
	for _, id := range []StageID{StageDatabase, StageSlot, StageConnector} {
		if got := report.Stage(id).Verdict; got != NotConfigured {
			t.Errorf("%s is %s", id, got)
		}
	}
	if report.Slot.Verdict != slot.Unknown || report.Slot.Healthy {
		t.Errorf("the slot is %+v", report.Slot)
	}
}

func TestAFailedTasksExceptionStaysOutOfTheReport(t *testing.T) {
	_, report := judged(connectorIs(connect.Failed), func(o *Observation) { o.Connector.Problem = "cannot convert secret-payload" })
	if text := fmt.Sprintf("%+v", report); strings.Contains(text, "secret-payload") {
		t.Error(text)
	}
}

func TestFigures(t *testing.T) {
	_, report := judged()
	for _, c := range [][2]string{
		{report.Stage(StageRawTopic).Figures[0].Text, "100/s"},
		{report.Stage(StageSlot).Figures[0].Text, "2.0 KiB"},
		{Judge("shop", Observation{}, healthy(20)).Stage(StageRawTopic).Figures[0].Text, "unknown"},
		{Judge("shop", healthy(30), healthy(20)).Stage(StageRouter).Figures[1].Text, "unknown"},
		{asBytes(-2048), "-2.0 KiB"}, {asBytes(-0.5), "0 B"}, {asRate(0.25), "0.25/s"}, {asRate(12345.6), "12,346/s"},
		{asDuration(119), "119 s"}, {asDuration(179), "2 min"}, {asDuration(7200), "2 h"}, {asDuration(3 * 86400), "3 days"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestTrendsAreBoundedAndKeepTheirGaps(t *testing.T) {
	_, report := judged()
	for i := range 2 * trendPoints {
		_, next := judged()
		if i == 2*trendPoints-2 {
			_, next = judged(databaseDown)
		}
		extendTrends(next, report)
		report = next
	}
	trend := report.Stage(StageSlot).Trend
	if len(trend) != trendPoints || trend[trendPoints-2] != nil || *trend[trendPoints-1] != 2048 {
		t.Errorf("the trend is %v", trend)
	}
}

func TestOnlyChangesAreLogged(t *testing.T) {
	var logged strings.Builder
	log := slog.New(slog.NewTextHandler(&logged, nil))
	var before Report
	for _, open := range []int{0, 1, 2, 2, 0, 0} {
		_, report := judged(func(o *Observation) { o.Letters.Open = open })
		logChanges(t.Context(), log, before, report)
		before = report
	}
	lines := strings.Split(strings.TrimSpace(logged.String()), "\n")
	if len(lines) != 2 || !strings.Contains(lines[0], `WARN msg="stage is not healthy" stage=dead_letters`) || !strings.Contains(lines[1], "stage is healthy") {
		t.Error(logged.String())
	}
}

func TestAnUnknownFigureHasNoGauge(t *testing.T) {
	for name, c := range map[string]struct {
		changes []change
		want    map[string]string
	}{
		"healthy":       {nil, map[string]string{"slot_healthy": "1", "slot_lag_bytes": "2048", "slot_retained_bytes": "4096", "connector_healthy": "1", "connector_heartbeat_age_seconds": "1", "group_lag_records": "5", "slot_time_left_seconds": ""}},
		"unconfigured":  {[]change{unconfigured}, map[string]string{"slot_healthy": "", "database_up": "", "connector_healthy": "", "kafka_up": "1"}},
		"database down": {[]change{databaseDown}, map[string]string{"slot_healthy": "0", "database_up": "0", "slot_lag_bytes": "", "other_slots_retained_bytes": ""}},
		"slot lost":     {[]change{slotIs(slot.Lost)}, map[string]string{"slot_healthy": "0", "slot_lag_bytes": "", "slot_retained_bytes": ""}},
		"no heartbeat":  {[]change{connectorIs(connect.Running), noHeartbeat}, map[string]string{"connector_healthy": "0", "connector_heartbeat_age_seconds": ""}},
		"polling": {
			[]change{polling, backlog(Backlog{})},
			map[string]string{"oldest_pending_seconds": "0", "other_slots_retained_bytes": "0", "slot_healthy": "", "group_lag_records": "", "group_overdue_records": ""},
		},
		"rows without a time": {[]change{polling, backlog(Backlog{Pending: 9})}, map[string]string{"pending_events": "9", "oldest_pending_seconds": ""}},
		"Kafka down":          {[]change{kafkaDown}, map[string]string{"kafka_up": "0", "group_lag_records": "", "group_members": "", "under_replicated_partitions": ""}},
	} {
		monitor := NewMonitor(Options{})
		seen, report := judged(c.changes...)
		monitor.latest.Store(&snapshot{seen, report})
		registry := prometheus.NewPedanticRegistry()
		registry.MustRegister(monitor)
		families, err := registry.Gather()
		if err != nil {
			t.Fatal(err)
		}
		got := map[string]string{}
		for _, family := range families {
			got[family.GetName()] = fmt.Sprint(family.GetMetric()[0].GetGauge().GetValue())
		}
		for gauge, want := range c.want {
			if got[gauge] != want {
				t.Errorf("%s: %s is %q, want %q", name, gauge, got[gauge], want)
			}
		}
	}
}

func TestPollingCountsItsFormerSlotAmongTheOthers(t *testing.T) {
	if name := NewMonitor(Options{Polls: true, Slot: "outbox"}).options.Slot; name != "" {
		t.Errorf("slot %s is set apart, and nothing judges it", name)
	}
}
