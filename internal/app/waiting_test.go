package app_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
)

// breakRegistry answers every request with the status, for as long as it is not 0.
func (r *rig) breakRegistry() *atomic.Int32 {
	var status atomic.Int32
	r.Registry.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		code := int(status.Load())
		if code != 0 {
			http.Error(w, "<html>broken</html>", code)
		}
		return code != 0
	})
	return &status
}

func TestStartReportsAllThatIsMissingAndCreatesNothing(t *testing.T) {
	r := bareRig(t)
	in := r.start(usualRoutes)
	for _, name := range []string{rawTopic, letterTopic, "orders", "audit", "orders-value"} {
		in.awaitLog(`\"` + name + `\"`)
	}
	in.awaitUnready("topics apply")
	if status, _ := in.get("/healthz"); status != http.StatusOK {
		t.Errorf("/healthz gives %d while waiting", status)
	}
	topics, err := r.admin.ListTopics(t.Context())
	if err != nil || len(topics) != 0 {
		t.Errorf("topics %v, %v", topics.Names(), err)
	}

	r.createTopic(rawTopic, 1)
	r.createTopic(letterTopic, 1, "cleanup.policy=compact")
	r.createTopic("audit", 1)
	r.insert(r.row("audit", "a", "{}"))
	r.settle()
	r.expect("audit", idsByKey{"a": {"1"}}, reasonsByID{})
	in.awaitReady()
}

func TestNoLetterIsWrittenWhereItWouldExpire(t *testing.T) {
	r := bareRig(t)
	r.createTopic(rawTopic, 1)
	r.createTopic(letterTopic, 1)
	r.insert(r.row("nowhere", "a", "{}"))
	r.start(usualRoutes).awaitUnready("set its cleanup.policy to compact")
	if letters := r.read(letterTopic); len(letters) > 0 {
		t.Fatalf("%d letters were written", len(letters))
	}

	_, err := r.admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact")}}, letterTopic)
	r.must(err)
	r.settle()
	if got := r.reasons()["1"]; got != "no_route" {
		t.Errorf("the event's letter has reason %q", got)
	}
}

func TestARecreatedDeadLetterTopicRaisesAnAlarm(t *testing.T) {
	r := newRig(t)
	r.insert(r.bad("a"), r.good("a"))
	in := r.start(usualRoutes)
	r.settle()
	in.awaitMetric(`dead_letters_open{pipeline="outbox"} 2`)
	in.awaitMetric(`dead_letters_lost{pipeline="outbox"} 0`)

	_, err := r.admin.DeleteTopic(t.Context(), letterTopic)
	r.must(err)
	r.createTopic(letterTopic, 2, "cleanup.policy=compact")
	in.awaitMetric(`dead_letters_lost{pipeline="outbox"} 2`)
	in.eventually("the page tells of the loss", func() bool {
		_, page := in.get("/")
		return strings.Contains(page, "Open dead letters are gone.")
	})
}

func TestStartWaitsForTheRegistry(t *testing.T) {
	r := newRig(t)
	status := r.breakRegistry()
	status.Store(http.StatusUnauthorized)
	r.insert(r.good("a"))
	in := r.start(usualRoutes)
	in.awaitUnready("refuses our credentials")
	status.Store(0)
	r.settle()
	r.expect("orders", idsByKey{"a": {"1"}}, reasonsByID{})
}

func TestRegistryOutagePausesOnlyThePartitionThatNeedsAnAnswer(t *testing.T) {
	for name, status := range map[string]int32{"down": 503, "unauthorized": 401, "forbidden": 403, "throttled": 429, "proxy's 404": 404, "empty": 0} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			broken := r.breakRegistry()
			in := r.start("dead_letter: {patience: 1ms}\n" + usualRoutes)
			in.awaitReady()
			if broken.Store(status); status == 0 {
				r.Registry.Reset()
			}
			a, b := r.keyOn(0), r.keyOn(1)
			r.insert(r.good(a), r.bad(a), r.good(a))
			in.awaitUnready("registry")
			r.insert(r.good(a), r.good(b))
			r.eventually("all but the waiting events are committed", func() bool { return r.lag() == 3 })
			r.expect("orders", idsByKey{a: {"1"}, b: {"5"}}, reasonsByID{})
			in.awaitMetric(`partitions_paused{pipeline="outbox"} 1`)

			r.register("orders-value", noteSchema)
			broken.Store(0)
			r.settle()
			r.expect("orders", idsByKey{a: {"1", "2", "3", "4"}, b: {"5"}}, reasonsByID{})
			in.awaitReady()
		})
	}
}

func TestConfiguredTopicAndSubjectAreWaitedFor(t *testing.T) {
	inBothModes(t, func(r *rig) {
		a, b := r.keyOn(0), r.keyOn(1)
		r.insert(r.row("late", a, `{"n":1}`), r.row("late", a, `{"n":2}`), r.good(b))
		in := r.start("dead_letter: {patience: 1h}\nroutes: [{topic: orders}, {topic: late}]")
		in.awaitLog("`outbox-router topics apply`. Its events wait")
		r.eventually("the other route flows", func() bool { return r.lag() == 2 })
		r.createTopic("late", 1)
		in.awaitLog("`outbox-router schemas register`. Its events wait")
		r.register("late-value", orderSchema)
		r.settle()
		r.expect("late", idsByKey{a: {"1", "2"}}, reasonsByID{})
	})
}

func TestPatienceRunsOutAndALaterSchemaIsStillFound(t *testing.T) {
	r := newRig(t)
	r.createTopic("late", 1)
	r.insert(r.row("late", "a", `{"n":1}`), r.row("never", "b", `{}`))
	r.start("dead_letter: {patience: 300ms}\nroutes: [{topic: late}, {topic: never, subject: none}]")
	r.settle()
	_, _, err := r.Registry.RegisterSchema("late-value", sr.Schema{Type: sr.TypeJSON, Schema: `{"required":["n"]}`})
	r.must(err)
	r.insert(r.row("late", "c", `{"n": 3}`))
	r.settle()
	r.expect("late", idsByKey{"c": {"3"}}, reasonsByID{"1": "schema_not_found", "2": "rejected"})
	if got := string(r.read("late")[0].Value[5:]); got != `{"n": 3}` {
		t.Errorf("a JSON Schema payload became %s", got)
	}
}

func TestRawKeyThatLosesOrderPausesThePartition(t *testing.T) {
	r := newRig(t)
	keyedByID := r.record(r.good("a"))
	keyedByID.Key = []byte(`{"id":"1"}`)
	r.produce(keyedByID)
	in := r.start(usualRoutes)
	in.awaitUnready("message.key.columns")
	r.expect("orders", idsByKey{}, reasonsByID{})
	in.stop()
	if r.lag() != 1 {
		t.Error("the waiting event was committed")
	}

	r.start("source: {ordering: none}\n" + usualRoutes)
	r.settle()
	r.expect("orders", idsByKey{"a": {"1"}}, reasonsByID{})
}

func TestOneRawPartitionTakesAnyKeyAndMoreRaiseAnAlarm(t *testing.T) {
	r := bareRig(t)
	r.createTopic(rawTopic, 1)
	r.createTopic(letterTopic, 1, "cleanup.policy=compact")
	r.createTopic("audit", 1)
	r.produce(&kgo.Record{Topic: rawTopic, Key: []byte(`{"id":"1"}`), Value: r.record(r.row("audit", "a", "{}")).Value})
	in := r.start(usualRoutes)
	r.settle()
	r.expect("audit", idsByKey{"a": {"1"}}, reasonsByID{})

	_, err := r.admin.CreatePartitions(t.Context(), 1, rawTopic)
	r.must(err)
	in.awaitMetric(`source_partitions_changed{pipeline="outbox",topic="` + rawTopic + `"} 1`)
}

func TestStopIsBoundedWhileKafkaIsDown(t *testing.T) {
	inBothModes(t, func(r *rig) {
		in := r.start("shutdown_timeout: 2s\n" + usualRoutes)
		in.awaitReady()
		r.Kafka.Close()
		in.awaitUnready("cannot be read")
		in.stop()
		if !strings.Contains(in.logged(), `"msg":"stopped"`) {
			r.Error("no orderly stop")
		}
	})
}
