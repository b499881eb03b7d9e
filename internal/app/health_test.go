package app_test

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/outboxrouter/outbox-router/internal/app"
	"github.com/outboxrouter/outbox-router/internal/health"
)

func findings(report health.Report) string {
	var all []string
	for _, finding := range report.Findings {
		all = append(all, string(finding.Stage)+" "+finding.State)
	}
	return strings.Join(all, ", ")
}

func (r *rig) status(settings string) health.Report {
	r.Helper()
	report, err := app.Status(r.Context(), r.config(settings))
	r.must(err)
	return report
}

func (in *instance) awaitFindings(want string) {
	in.Helper()
	in.eventually("the findings are "+want, func() bool {
		var report health.Report
		_, body := in.get("/status.json")
		in.must(json.Unmarshal([]byte(body), &report))
		return len(report.Stages) > 0 && findings(report) == want
	})
}

func TestStatusNeedsNoRouter(t *testing.T) {
	r := newRig(t)
	r.insert(r.good("a"), r.good("b"), r.bad("c"))
	report := r.status(usualRoutes)
	if lag := report.Stage(health.StageRouter).Figures[0].Text; findings(report) != "router not running" || lag != "3" {
		t.Fatalf("before the router starts: %s, with a lag of %s", findings(report), lag)
	}

	r.start(usualRoutes)
	r.settle()
	if got := findings(r.status(usualRoutes)); got != "dead_letters 1 open" {
		t.Fatalf("beside the router: %s", got)
	}
}

func TestStatusSeesAPartitionThatIsStuck(t *testing.T) {
	r := newRig(t)
	const routes = "routes: [{topic: orders}, {topic: absent}]\ndead_letter: {patience: 1h}\n"
	in := r.start(routes)
	in.awaitReady()
	old := r.record(r.row("absent", r.keyOn(0), "{}"))
	old.Timestamp = time.Now().Add(-time.Hour)
	r.produce(old)
	in.awaitMetric(`group_overdue_records{pipeline="outbox"} 1`)
	if got := findings(r.status(routes)); got != "topics missing, router stalled" {
		t.Fatal(got)
	}
}

func TestAPatternStandsForTheTopicsThatItMayReach(t *testing.T) {
	r := newRig(t)
	if got := r.status("routes: [{topic: 'o*', subject: none}]").Stage(health.StageTopics).Name; got != "orders" {
		t.Fatalf("the topics are %q", got)
	}
}

func TestTheMonitorRunsWhileTheRouterWaitsToStart(t *testing.T) {
	r := bareRig(t)
	r.createTopic("audit", 1)
	r.createTopic(letterTopic, 1, "cleanup.policy=compact")
	in := r.start("routes: [{topic: audit, subject: none}]")
	in.awaitFindings("raw_topic missing, router waiting, dead_letters unknown")
	if _, page := in.get("/"); !strings.Contains(page, "Kafka has no topic "+rawTopic) {
		t.Error(page)
	}

	in.awaitLog("stage is not healthy")
	r.createTopic(rawTopic, 1)
	in.awaitFindings("")
	in.awaitLog("stage is healthy")
}

func TestAKafkaOutageIsCounted(t *testing.T) {
	r := newRig(t)
	in := r.start(usualRoutes + "shutdown_timeout: 1s")
	in.awaitFindings("")
	in.awaitMetric(`kafka_connections_total{pipeline="outbox",result="failed"} 0`)

	r.Kafka.Close()
	in.awaitMetric(`kafka_up{pipeline="outbox"} 0`)
	for _, series := range []string{`connections_total{.*"failed"}`, "broken_requests_total{.*}", "retries_total{.*}"} {
		counted := regexp.MustCompile("outbox_router_kafka_" + series + " [1-9]")
		in.eventually(series+" has risen", func() bool { _, body := in.get("/metrics"); return counted.MatchString(body) })
	}
}

func TestEveryMetricIsDocumented(t *testing.T) {
	r := newRig(t)
	in := r.start(usualRoutes)
	in.awaitFindings("")
	manual, err := os.ReadFile("../../docs/metrics.md")
	r.must(err)
	_, body := in.get("/metrics")
	for _, served := range regexp.MustCompile(`# TYPE outbox_router_(\w+)`).FindAllStringSubmatch(body, -1) {
		if !regexp.MustCompile("\\| `" + served[1] + "[`{]").Match(manual) {
			t.Errorf("docs/metrics.md lacks %s", served[1])
		}
	}
}
