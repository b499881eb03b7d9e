package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/e2e/pipeline"
	"github.com/outboxrouter/outbox-router/e2e/workload"
)

// inBothDeliveries runs a test on a pipeline of each delivery mode.
func inBothDeliveries(t *testing.T, overlay string, test func(*testing.T, *fixture)) {
	t.Parallel()
	for _, delivery := range []string{"at_least_once", "exactly_once"} {
		t.Run(delivery, func(t *testing.T) {
			t.Parallel()
			test(t, startPipeline(t, "delivery: "+delivery+"\n"+overlay))
		})
	}
}

func TestLargeRecordsAreDeadLetteredAlone(t *testing.T) {
	inBothDeliveries(t, "", func(t *testing.T, f *fixture) {
		router := f.startRouter()
		f.commitOrders(orders(100)...)
		f.awaitDrained(router)

		// The router still has the old limit, so it is the broker that refuses.
		f.setTopic(f.Topic("orders"), "max.message.bytes", "20000")
		large := bulkyOrder("large", 30_000)
		f.commitAround(large)
		f.awaitDrained(router)

		// As large as the table takes. With its headers, its letter is over a broker's usual limit.
		largest := bulkyOrder("largest", 985_000)
		largest.AggregateID = noise(10_000)
		f.commitAround(largest)
		f.awaitDrained(router)

		check(t, f.auditOrders().Err())
		letters := f.expectLetters(map[string]string{large.ID: "too_large", largest.ID: "too_large"})
		if row, err := workload.ParseChange(letters[largest.ID].Value); err != nil || len(row.Payload) < len(largest.Payload) {
			t.Errorf("the letter holds %d of the payload's %d bytes: %v", len(row.Payload), len(largest.Payload), err)
		}

		f.setTopic(f.Topic("orders"), "max.message.bytes", "2000000")
		_, err := f.Run(t.Context(), "dlq", "replay", "--all")
		check(t, err)
		f.expectReplayed(large, largest)
		check(t, f.auditOrders().Err())
	})
}

// commitAround commits a row, of which it expects nothing, in the middle of good orders.
func (f *fixture) commitAround(row workload.Row) {
	f.t.Helper()
	neighbours := orders(400)
	f.commit(slices.Insert(slices.Clone(neighbours), 200, row)...)
	for _, neighbour := range neighbours {
		f.orders.Add(neighbour.Event(neighbour.Payload))
	}
}

// bulkyOrder is a good order with text that does not compress.
func bulkyOrder(key string, bytes int) workload.Row {
	row := workload.Order(key, 0)
	row.Payload = strings.Replace(row.Payload, "Jakarta", noise(bytes), 1)
	return row
}

func noise(length int) string {
	random := make([]byte, length)
	rand.Read(random)
	return base64.StdEncoding.EncodeToString(random)[:length]
}

func TestGapsAreLoud(t *testing.T) {
	inBothDeliveries(t, "", func(t *testing.T, f *fixture) {
		router := f.startRouter()
		f.commitOrders(orders(100)...)
		f.awaitDrained(router)
		f.stopRouter(router)

		// Retention passes the committed offsets.
		f.commit(orders(100)...)
		check(t, f.AwaitRecords(t.Context(), f.RawTopic(), f.rows))
		ends, err := f.admin().ListEndOffsets(t.Context(), f.RawTopic())
		check(t, err)
		deleted, err := f.admin().DeleteRecords(t.Context(), ends.Offsets())
		check(t, errors.Join(err, deleted.Error()))
		f.commitOrders(orders(100)...)
		router = f.startRouter()
		f.expectGap(router, "retention")
		f.awaitDrained(router)
		check(t, f.auditOrders().Err())

		// The raw topic is recreated under a running router, and then while none runs.
		for _, running := range []bool{true, false} {
			if !running {
				f.stopRouter(router)
			}
			check(t, f.Kafka.DeleteTopics(t.Context(), f.RawTopic()))
			f.eventually("the new raw topic", func() error { return f.Apply(t.Context()) })
			f.commitOrders(orders(600)...) // more than before, so that the old offsets exist again
			if !running {
				router = f.startRouter()
			}
			f.expectGap(router, "recreation")
			f.eventually("the events of the new raw topic", func() error { return f.auditOrders().Err() })
		}
		f.expectLetters(nil)
	})
}

func (f *fixture) expectGap(router *pipeline.Router, cause string) {
	f.t.Helper()
	f.awaitLog(router, `"cause":`+strconv.Quote(cause))
	gaps, err := router.Metric(f.t.Context(), "outbox_router_source_gaps_total", "cause="+strconv.Quote(cause))
	if err == nil && gaps == 0 {
		err = fmt.Errorf("no gap by %s is counted", cause)
	}
	check(f.t, err)
}

// admin is for changes to the cluster that kafka-go makes tedious.
func (f *fixture) admin() *kadm.Client {
	f.t.Helper()
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(f.Brokers...))
	check(f.t, err)
	f.t.Cleanup(admin.Close)
	return admin
}

func (f *fixture) setTopic(topic, name, value string) {
	f.t.Helper()
	_, err := f.admin().AlterTopicConfigs(f.t.Context(), []kadm.AlterConfig{{Name: name, Value: &value}}, topic)
	check(f.t, err)
	f.eventually(name+" to change", func() error {
		got, err := f.Kafka.Setting(f.t.Context(), topic, name)
		if err == nil && got != value {
			return fmt.Errorf("it is %s", got)
		}
		return err
	})
}
