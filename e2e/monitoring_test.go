package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/outboxrouter/outbox-router/e2e/await"
	"github.com/outboxrouter/outbox-router/e2e/pipeline"
	"github.com/outboxrouter/outbox-router/e2e/proc"
)

// program finds a program on the PATH, or leaves the test out.
func program(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		needs(t, name)
	}
	return path
}

func TestAlertsPassPromtool(t *testing.T) {
	t.Parallel()
	promtool := program(t, "promtool")
	for _, args := range [][]string{{"check", "config", "../monitoring/prometheus.yml"}, {"test", "rules", "../monitoring/alerts_test.yml"}} {
		_, err := proc.Output(exec.CommandContext(t.Context(), promtool, args...))
		check(t, err)
	}
}

// Some figures exist only while a slot heads for its limit, so the pipeline goes through a stall.
// The limit is the whole server's, so the test is not parallel.
func TestPrometheusAnswersTheDashboardFromARealRouter(t *testing.T) {
	binary := program(t, "prometheus")
	f := startPipeline(t, "database: {mark_published: true}")
	f.setOnServer("max_slot_wal_keep_size", "1TB")
	f.stopConnector()
	router := f.startRouter()
	prom := startPrometheus(t, binary, router)

	f.awaitFindings(router, "connector: stopped, slot: stalled")
	f.eventually("the stall's alerts", func() error {
		f.commitOrders(orders(1)...) // WAL, for the slot to grow by
		return prom.answers(`outbox_router_slot_time_left_seconds and on (pipeline) ALERTS{alertname="OutboxSlotStalled"} and on (pipeline) ALERTS{alertname="OutboxConnectorDown"}`)
	})
	f.tellConnector(http.MethodPut, "resume")
	f.awaitDrained(router)
	f.eventually("a heartbeat", func() error { return prom.answers("outbox_router_connector_healthy == 1") })

	variables := strings.NewReplacer("$pipeline", f.Name, "$__rate_interval", "10s")
	for _, query := range dashboardQueries(t) {
		f.eventually("an answer to "+query, func() error { return prom.answers(variables.Replace(query)) })
	}

	manual, err := os.ReadFile("../docs/metrics.md")
	check(t, err)
	var documented []string
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z_]+)[`{]").FindAllSubmatch(manual, -1) {
		documented = append(documented, "outbox_router_"+string(row[1]))
	}
	var scraped []string
	check(t, prom.get("label/__name__/values", url.Values{"match[]": {`{__name__=~"outbox_router_.+", __name__!~".+_(bucket|sum)"}`}}, &scraped))
	for i := range scraped {
		scraped[i] = strings.TrimSuffix(scraped[i], "_count")
	}
	slices.Sort(documented)
	slices.Sort(scraped)
	if diff := cmp.Diff(scraped, documented); diff != "" {
		t.Errorf("docs/metrics.md is out of step (-served +documented):\n%s", diff)
	}
}

// setOnServer changes a setting of the shared PostgreSQL until the test ends.
func (f *fixture) setOnServer(setting, value string) {
	f.t.Helper()
	alter := func(ctx context.Context, change string) error {
		_, err := f.DB.Exec(ctx, "ALTER SYSTEM "+change)
		_, reloadErr := f.DB.Exec(ctx, "SELECT pg_reload_conf()")
		return errors.Join(err, reloadErr)
	}
	cleanUp(f.t, func(ctx context.Context) error { return alter(ctx, "RESET "+setting) })
	check(f.t, alter(f.t.Context(), fmt.Sprintf("SET %s = '%s'", setting, value)))
}

func dashboardQueries(t *testing.T) (queries []string) {
	t.Helper()
	text, err := os.ReadFile("../monitoring/dashboard.json")
	check(t, err)
	var dashboard struct {
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr string }
		}
	}
	check(t, json.Unmarshal(text, &dashboard))
	for _, panel := range dashboard.Panels {
		if panel.Type != "row" && len(panel.Targets) == 0 {
			t.Errorf("panel %q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	if len(queries) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	return queries
}

// prometheus is a real server with the shipped alerts, which scrapes one router.
type prometheus struct {
	t       *testing.T
	addr    string
	started time.Time
}

func startPrometheus(t *testing.T, binary string, router *pipeline.Router) *prometheus {
	t.Helper()
	dir := t.TempDir()
	alerts, err := filepath.Abs("../monitoring/alerts.yml")
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), fmt.Appendf(nil, `
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs: [{job_name: outbox-router, static_configs: [{targets: [%q]}]}]
`, alerts, strings.TrimPrefix(router.URL, "http://")), 0o600))
	addrs, err := proc.FreeAddrs(t.Context(), 1)
	check(t, err)
	cmd := exec.Command(binary, "--config.file="+filepath.Join(dir, "prometheus.yml"), "--storage.tsdb.path="+filepath.Join(dir, "data"), "--web.listen-address="+addrs[0])
	server, err := proc.Start(cmd, filepath.Join(dir, "log"), syscall.SIGKILL)
	check(t, err)
	t.Cleanup(server.Kill)
	check(t, server.Await(t.Context(), "Prometheus", func() error { return await.Answers(t.Context(), "http://"+addrs[0]+"/-/ready", http.StatusOK) }))
	return &prometheus{t: t, addr: addrs[0], started: time.Now()}
}

func (p *prometheus) get(path string, query url.Values, data any) error {
	status, body, err := await.Request(p.t.Context(), http.MethodGet, "http://"+p.addr+"/api/v1/"+path+"?"+query.Encode())
	if err != nil || status != http.StatusOK {
		return await.GiveUp(errors.Join(err, errors.New(body)))
	}
	return json.Unmarshal([]byte(body), &struct{ Data any }{data})
}

// answers returns nil if the query has given a number at some time since the start.
func (p *prometheus) answers(query string) error {
	var data struct {
		Result []struct{ Values [][2]json.RawMessage }
	}
	err := p.get("query_range", url.Values{
		"query": {query}, "start": {p.started.Format(time.RFC3339)}, "end": {time.Now().Format(time.RFC3339)}, "step": {"1"},
	}, &data)
	if err != nil {
		return err
	}
	for _, series := range data.Result {
		if slices.ContainsFunc(series.Values, func(point [2]json.RawMessage) bool { return string(point[1]) != `"NaN"` }) {
			return nil
		}
	}
	return errors.New("it returns nothing")
}
