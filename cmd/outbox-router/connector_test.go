package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	connectconfig "github.com/outboxrouter/outbox-router/connect-config"
)

// worker answers as Kafka Connect does, for one connector named outbox.
type worker struct {
	sync.Mutex
	properties     map[string]string
	taskState      string
	objection      string
	version, cause string // if not the usual
	rebalances     int    // writes still to refuse
	writes         int
}

func (w *worker) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	w.Lock()
	defer w.Unlock()
	_, password, _ := r.BasicAuth()
	switch call := r.Method + " " + r.URL.Path; {
	case password != "hunter2":
		http.Error(out, "<html>", http.StatusUnauthorized)
	case call == "GET /connector-plugins":
		fmt.Fprintf(out, `[{"class":"io.debezium.connector.postgresql.PostgresConnector","version":%q}]`, cmp.Or(w.version, "3.7.1.Final"))
	case strings.HasSuffix(call, "/config/validate"):
		fmt.Fprintf(out, `{"configs":[{"value":{"name":"database.hostname","errors":[%s]}}]}`, w.objection)
	case r.Method != http.MethodGet && w.rebalances > 0:
		w.rebalances--
		http.Error(out, `{"error_code":409,"message":"a rebalance is in process"}`, http.StatusConflict)
	case call == "PUT /connectors/outbox/config":
		w.properties, w.taskState, w.writes = nil, "RUNNING", w.writes+1
		_ = json.NewDecoder(r.Body).Decode(&w.properties)
	case w.properties == nil:
		http.Error(out, `{"error_code":404,"message":"Connector outbox not found"}`, http.StatusNotFound)
	case call == "GET /connectors/outbox/config":
		_ = json.NewEncoder(out).Encode(w.properties)
	case call == "GET /connectors/outbox/status":
		fmt.Fprintf(out, `{"connector":{"state":"RUNNING"},"tasks":[{"id":0,"state":%q,"worker_id":"w:8083",
			"trace":"Outer: stopped\n\tat a.B\nCaused by: Inner: %s\u001b[2J %s\n\tat c.D"}]}`, w.taskState, cmp.Or(w.cause, "no slot"), w.properties["database.password"])
	case call == "POST /connectors/outbox/restart" && r.FormValue("includeTasks") == "true":
		w.taskState, w.writes = "RUNNING", w.writes+1
		out.WriteHeader(http.StatusAccepted)
	default:
		http.NotFound(out, r)
	}
}

func (w *worker) change(change func()) {
	w.Lock()
	defer w.Unlock()
	change()
}

func (w *worker) expectWrites(t *testing.T, want int) {
	t.Helper()
	w.Lock()
	defer w.Unlock()
	if w.writes != want {
		t.Errorf("Connect was changed %d times, want %d", w.writes, want)
	}
}

// startWorker gives a function that writes a configuration with a database and connect.config of its choice.
func startWorker(t *testing.T, kafka string) (*worker, func(database, overlay string) string) {
	t.Helper()
	t.Parallel()
	w := &worker{}
	server := httptest.NewServer(w)
	t.Cleanup(server.Close)
	return w, func(database, overlay string) string {
		return configFlag(t, kafka+uncheckedRoute+fmt.Sprintf(`database: {url: "postgres://me:${PASSWORD}@db/%s"}
connect: {url: %q, username: me, password: "${PASSWORD}", config: {%s}}`, database, server.URL, overlay))
	}
}

const unusedKafka = "kafka: {brokers: [unused:1]}\n"

func TestConnectorRender(t *testing.T) {
	render := func(rest string) outcome {
		return invoke(t, "connector", "render", configFlag(t, unusedKafka+uncheckedRoute+rest))
	}
	const database = "database: {url: 'postgres://me:${PASSWORD}@postgres:5432/postgres'}\n"
	if got := render(database).expect(exitOK).stdout; got != connectconfig.ConnectorJSON {
		t.Errorf("the default is not the shipped file:\n%s", got)
	}

	got := render(`name: shop
source: {topics: [cdc.app.events]}
database: {url: "postgres://[::1]:6432/shop?sslmode=verify-full", table: app.events, baseline: {seq: 7}}
topics: {defaults: {partitions: 24}}
connect: {config: {database.password: "${file:/run/db:password}", slot.failover: }}`).expect(exitOK,
		`"database.hostname": "[::1]"`, `"database.port": "6432"`, `"database.sslmode": "verify-full"`, `"database.user": "shop_debezium"`,
		`"topic.prefix": "cdc"`, `"app.events:partition_key"`, "WHERE seq > 7", `partitions": "24"`, `"${file:/run/db:password}"`)
	if strings.Contains(got.stdout, "slot.failover") {
		t.Error("an empty value did not remove its property")
	}

	render("").expect(exitUsage, "set database.url")
	render(database+"source: {topics: [other]}").expect(exitUsage, "which the router does not read")
	render(database+"connect: {config: {database.password: '${PASSWORD}'}}").expect(exitUsage, "never printed")
}

func TestConnectorApplyChangesOnlyWhatDiffers(t *testing.T) {
	w, config := startWorker(t, unusedKafka)
	invoke(t, "connector", "apply", config("shop", ""), "--dry-run").expect(exitOK, "create", "+ slot.name = outbox")
	w.expectWrites(t, 0)

	w.change(func() { w.rebalances = 2 })
	invoke(t, "connector", "apply", config("shop", "")).expect(exitOK, "create", "RUNNING")
	invoke(t, "connector", "apply", config("shop", ""), "--json").expect(exitOK, `"action": "none"`, `"changes": []`)
	w.expectWrites(t, 1)

	invoke(t, "connector", "apply", config("shop", "poll.interval.ms: 50, database.password: '${PASSWORD}'")).expect(exitOK,
		"update", "- poll.interval.ms = 10\n+ poll.interval.ms = 50", "+ database.password = [hidden]")
	invoke(t, "connector", "apply", config("shop", ""), "--dry-run").expect(exitOK, "- database.password = [hidden]")
	w.expectWrites(t, 2)
}

func TestConnectorApplyRefuses(t *testing.T) {
	w, config := startWorker(t, unusedKafka)
	invoke(t, "connector", "apply", config("shop", "")).expect(exitOK)

	invoke(t, "connector", "apply", config("billing", "")).expect(exitFailure, `database.dbname is "shop", not "billing"`, "--force")
	invoke(t, "connector", "apply", config("shop", "slot.name: other")).expect(exitFailure, "slot.name")
	invoke(t, "connector", "apply", config("shop", "connector.class: Other"), "--force").expect(exitFailure, "plugin.path")

	w.change(func() { w.objection = `"cannot log in with hunter2"` })
	invoke(t, "connector", "apply", config("shop", "database.password: '${PASSWORD}'")).expect(exitFailure, "cannot log in with [hidden]", "db:5432")

	w.change(func() { w.objection, w.rebalances = "", 1000 })
	invoke(t, "connector", "apply", config("shop", "tasks.max: 1"), "--timeout", "2s").expect(exitFailure, "rebalance")
	w.expectWrites(t, 1)

	w.change(func() { w.rebalances = 0 })
	invoke(t, "connector", "apply", config("billing", ""), "--force").expect(exitOK, "+ database.dbname = billing")

	w.change(func() { w.version = "3.6.1.Final" })
	invoke(t, "connector", "apply", config("billing", "tasks.max: 1")).expect(exitFailure, "3.6.1.Final can skip events", "3.7.0.Final", "--force")
	w.expectWrites(t, 2)
	invoke(t, "connector", "apply", config("billing", "tasks.max: 1"), "--force").expect(exitOK, "update", "can skip events")
}

func TestConnectorStatusNeedsARunningTaskAndAHeartbeat(t *testing.T) {
	const heartbeats = "__debezium-heartbeat.outbox"
	kafka, client := fakeKafka(t, kfake.NumBrokers(1), kfake.SeedTopics(2, heartbeats))
	w, configure := startWorker(t, kafka)
	config := configure("shop", "database.password: '${PASSWORD}'")
	beat := func(age time.Duration) {
		record := &kgo.Record{Topic: heartbeats, Timestamp: time.Now().Add(-age)}
		if err := client.ProduceSync(t.Context(), record).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}

	invoke(t, "connector", "status", config).expect(exitFailure, "MISSING", "connector apply")
	invoke(t, "connector", "apply", config).expect(exitOK)
	invoke(t, "connector", "status", config).expect(exitFailure, "RUNNING", "no heartbeat yet")
	beat(time.Hour)
	invoke(t, "connector", "status", config).expect(exitFailure, "not streaming")
	beat(0)
	invoke(t, "connector", "status", config, "--json").expect(exitOK, `"healthy": true`, "3.7.1.Final")

	w.change(func() { w.version = "3.6.1.Final" })
	invoke(t, "connector", "status", config, "--json").expect(exitOK, `"risk": "Debezium 3.6.1.Final can skip`)

	w.change(func() { w.taskState = "PAUSED" })
	invoke(t, "connector", "status", config).expect(exitFailure, "curl -X PUT 'http://127.0.0.1:", "/connectors/outbox/resume'")
	for cause, next := range map[string]string{
		"RecordTooLargeException: The message is 2000000 bytes":  "producer.override.max.request.size",
		"but this is no longer available on the server":          "connector recover",
		"ERROR: can no longer get changes from replication slot": "connector recover",
	} {
		w.change(func() { w.taskState, w.cause = "FAILED", cause })
		invoke(t, "connector", "status", config).expect(exitFailure, next)
	}

	w.change(func() { w.cause = "" })
	invoke(t, "connector", "status", config).expect(exitFailure, "FAILED", "The cause: Inner: no slot")
	invoke(t, "connector", "restart", config, "--dry-run").expect(exitOK)
	w.expectWrites(t, 1)
	invoke(t, "connector", "restart", config, "--json").expect(exitOK, `"state_before": "FAILED"`, `"state": "RUNNING"`)
}
