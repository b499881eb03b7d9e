package app_test

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestHighlyCompressedRecordsAreTakenAFewAtATime(t *testing.T) {
	const events, mostAtOnce = 90, 70 // of 1 MB; together they pack into a small part of one fetch
	r := newRig(t)
	packer, err := kgo.NewClient(kgo.SeedBrokers(r.Broker()), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	r.must(err)
	defer packer.Close()
	ids := idsByKey{}
	for n := range events {
		row := r.row("audit", r.keyOn(n%3), "{}")
		record := r.record(row)
		record.Value = append(record.Value, strings.Repeat(" ", 990_000)...)
		r.must(packer.ProduceSync(r.Context(), record).FirstErr())
		ids[row.PartitionKey] = append(ids[row.PartitionKey], row.ID)
	}
	var largest atomic.Int32
	r.Kafka.ControlKey(int16(kmsg.Produce), func(request kmsg.Request) (kmsg.Response, error, bool) {
		var batch kmsg.RecordBatch
		if batch.ReadFrom(request.(*kmsg.ProduceRequest).Topics[0].Partitions[0].Records) == nil {
			largest.Store(max(largest.Load(), batch.NumRecords))
		}
		return nil, nil, false
	})
	in := r.start(usualRoutes)
	r.settle()
	r.expect("audit", ids, reasonsByID{})
	if got := largest.Load(); got == 0 || got > mostAtOnce {
		t.Errorf("the largest round had %d events", got)
	}
	if log := in.logged(); strings.Contains(log, "cannot be read") {
		t.Error("a spent budget was reported as a fault")
	}
}
