package stream

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/embedded"
	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/router"
	"github.com/outboxrouter/outbox-router/router/debezium"
)

func TestOnePartitionsSearchLeavesRoomForAnothers(t *testing.T) {
	stack, err := embedded.Start(kfake.SeedTopics(1, "raw"))
	if err != nil {
		t.Fatal(err)
	}
	defer stack.Close()
	f := newFeed(t)
	f.stream.Admin = stack.Client
	f.stream.Relay = relay.New(relay.Options{
		Router: router.New(router.Options{}), Layout: debezium.EventOutbox(), Log: slog.New(slog.DiscardHandler), Metrics: prometheus.NewRegistry(),
	})
	defer f.stream.Relay.Close()
	f.send(1, limit, fromSnapshot) // this lane fills the instance's memory

	var records []*kgo.Record
	for _, lsn := range []int64{1, 2, 1} {
		record, err := embedded.Insert("raw", embedded.Row{ID: fmt.Sprint(lsn)}, lsn)
		if err != nil {
			t.Fatal(err)
		}
		records = append(records, record)
	}
	if err := stack.Client.ProduceSync(t.Context(), records...).FirstErr(); err != nil {
		t.Fatal(err)
	}
	quiet := &lane{partition: partition{"raw", 0}, history: newHistory(bookmark{mark: streamed(2).Sequence, markAt: 1}, 2)}
	f.stream.lanes[quiet.partition] = quiet
	batch := &relay.Batch{Events: quiet.events(nil, records[2:], time.Now()), Identify: true}
	f.stream.Relay.Decide(t.Context(), []*relay.Batch{batch})
	if err := f.stream.dropRepeats(t.Context(), quiet, batch.Events); err != nil || batch.Events[0].Outcome != relay.Duplicate {
		t.Errorf("the other lane's repeat is %q, %v", batch.Events[0].Outcome, err)
	}
}
