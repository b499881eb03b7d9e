package relay

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/internal/waits"
	"github.com/outboxrouter/outbox-router/router"
)

const (
	defaultBatchBytes = 1_000_000
	minBatchBytes     = 512 // the least that the client accepts
	batchSlack        = 16  // the client counts a batch a few bytes larger than the broker does
	// After this, records that are certainly not written come back, so that one sick topic cannot hold up a round.
	deliveryTimeout = 5 * time.Second

	checkBrokers = "check that they are up, with enough replicas in sync"
)

// A producer sends records in waves. A whole wave is buffered before any of it leaves, so when the
// broker refuses a batch the client fails the rest of that partition, and nothing overtakes it.
type producer struct {
	options []kgo.Opt
	waits   *waits.Board
	metrics *metrics
	admin   *kgo.Client
	dryRun  bool

	client *kgo.Client // nil until needed

	transactionalID string
	implicitGroups  bool
	inTransaction   bool
	nextAt          time.Time // when the last transaction's markers should be written
	breaks          *Breaks   // of the present client

	// The client asks for a topic's batch limit once, so a change needs a new client.
	limitsMu sync.Mutex
	limits   map[string]int

	// Records of a topic that is new to the client are buffered later, once it has found the topic.
	unbuffered atomic.Int64
	buffered   chan struct{}

	records []kgo.Record
	largest map[string]int // the wave's largest record, by topic
	bytes   int
}

func newProducer(options Options, metrics *metrics) *producer {
	p := &producer{
		waits: options.Waits, metrics: metrics, admin: options.Admin, dryRun: options.DryRun, transactionalID: options.TransactionalID,
		limits: map[string]int{}, largest: map[string]int{}, buffered: make(chan struct{}, 1),
	}
	p.options = append(slices.Clone(options.Kafka),
		kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.ManualFlushing(),
		kgo.MaxBufferedRecords(1<<30), // a round is bounded already
		kgo.ProducerBatchMaxBytesFn(p.limit),
		kgo.ProducerBatchCompression(kgo.SnappyCompression()),
		kgo.RecordPartitioner(partitioner{options.DeadLetterTopic}),
		kgo.MetadataMinAge(100*time.Millisecond),
		kgo.UnknownTopicRetries(1),
		kgo.RecordDeliveryTimeout(deliveryTimeout),
		kgo.WithHooks(p),
	)
	return p
}

// partitioner places events as Java's default does, and letters where the relay says.
type partitioner struct{ deadLetterTopic string }

func (p partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	if topic == p.deadLetterTopic {
		return kgo.ManualPartitioner().ForTopic(topic)
	}
	return javaPartitioner{kgo.StickyKeyPartitioner(nil).ForTopic(topic)}
}

// javaPartitioner hides the sticky partitioner's care for unkeyed records, which costs a lock: all of ours have keys.
type javaPartitioner struct{ kgo.TopicPartitioner }

func (p *producer) limit(topic string) int32 {
	p.limitsMu.Lock()
	defer p.limitsMu.Unlock()
	return int32(max(p.limits[topic], minBatchBytes))
}

// add puts a record into the next wave.
func (p *producer) add(topic string, partition int32, key, value []byte, headers []event.Header) {
	p.records = append(p.records, kgo.Record{Topic: topic, Partition: partition, Key: key, Value: value, Headers: recordHeaders(headers)})
	size := router.BatchBytes(key, value, headers)
	if p.bytes += size; size > p.largest[topic] {
		p.largest[topic] = size
	}
}

// recordHeaders shares the headers' memory. The pointer's conversion compiles only while the two types are alike.
func recordHeaders(headers []event.Header) []kgo.RecordHeader {
	return unsafe.Slice((*kgo.RecordHeader)(unsafe.SliceData(headers)), len(headers))
}

// flush sends the wave and waits for every answer. It returns the broker's refusals by position in the wave.
// A record that may have been written is waited for until the context ends.
func (p *producer) flush(ctx context.Context, topics map[string]*router.Topic) (map[int]error, error) {
	defer p.reset()
	if len(p.records) == 0 || p.dryRun {
		return nil, nil
	}
	p.fitBatches(topics)
	if err := p.begin(ctx); err != nil {
		return nil, err
	}
	var answered sync.WaitGroup
	answered.Add(len(p.records))
	refused := map[*kgo.Record]error{} // the client calls promises one at a time
	promise := func(record *kgo.Record, err error) {
		if err != nil {
			refused[record] = err
			p.OnProduceRecordPartitioned(record, 0)
		}
		answered.Done()
	}
	began := time.Now()
	p.unbuffered.Store(int64(len(p.records)))
	for i := range p.records {
		p.records[i].Timestamp = began
		p.client.Produce(context.Background(), &p.records[i], promise)
	}
	p.metrics.bufferedBytes.Set(float64(p.bytes))
	if err := p.watched(ctx, "records", p.release); err != nil {
		p.disconnect()
		p.records = nil // the closing client may still read them
		return nil, err
	}
	answered.Wait()
	p.metrics.sent(len(p.records), refused, time.Since(began))

	refusals := make(map[int]error, len(refused))
	for i := 0; len(refusals) < len(refused); i++ {
		if err := refused[&p.records[i]]; err != nil {
			refusals[i] = err
		}
	}
	return refusals, nil
}

// OnProduceRecordPartitioned is the client's hook for a record that has been buffered.
func (p *producer) OnProduceRecordPartitioned(*kgo.Record, int32) {
	if p.unbuffered.Add(-1) == 0 {
		select {
		case p.buffered <- struct{}{}:
		default:
		}
	}
}

func (p *producer) release(ctx context.Context) error {
	for p.unbuffered.Load() > 0 {
		select {
		case <-p.buffered:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	time.Sleep(time.Until(p.nextAt))
	return p.client.Flush(ctx)
}

// watched makes a call, and reports on the board if the brokers are slow to answer it.
func (p *producer) watched(ctx context.Context, what string, call func(context.Context) error) error {
	return p.waits.Watch("send", func() string {
		if len(p.largest) > 0 {
			what += " for " + strings.Join(slices.Sorted(maps.Keys(p.largest)), ", ")
		}
		return "the brokers have not acknowledged " + what + "; " + checkBrokers
	}, func() error { return call(ctx) })
}

func (p *producer) reset() {
	clear(p.records)
	clear(p.largest)
	p.records, p.bytes = p.records[:0], 0
	p.metrics.bufferedBytes.Set(0)
}

// fitBatches sets the batch limit of each topic in the wave. The limit always admits the
// largest record: the broker judges it compressed, while the client would fail it alone and let later ones pass.
func (p *producer) fitBatches(topics map[string]*router.Topic) {
	wanted, changed := make(map[string]int, len(p.largest)), false
	for name, largest := range p.largest {
		limit := defaultBatchBytes
		if topic := topics[name]; topic != nil && topic.MaxBytes > 0 {
			limit = min(topic.MaxBytes, limit)
		}
		if largest+batchSlack > limit {
			// In steps, so that large records of many sizes do not each need a new client.
			limit *= 1 + (largest+batchSlack)/limit
		}
		applied, known := p.limits[name]
		wanted[name], changed = limit, changed || known && applied != limit
	}
	// A transaction's later waves are tombstones, which fit any limit.
	if changed && p.inTransaction {
		return
	}
	if changed {
		p.disconnect()
	}
	p.limitsMu.Lock()
	defer p.limitsMu.Unlock()
	maps.Copy(p.limits, wanted)
}

func (p *producer) transactional() bool { return p.transactionalID != "" && !p.dryRun }

// begin makes sure of a client and, under exactly_once, of an open transaction.
func (p *producer) begin(ctx context.Context) error {
	if err := p.connect(ctx); err != nil || !p.transactional() || p.inTransaction {
		return err
	}
	err := p.client.BeginTransaction()
	p.inTransaction = err == nil
	return err
}

func (p *producer) connect(ctx context.Context) (err error) {
	if p.client != nil {
		return nil
	}
	if !p.transactional() {
		p.client, err = kgo.NewClient(p.options...)
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, transactionTimeout)
	defer cancel()
	options, err := p.transactionOptions(ctx)
	if err != nil {
		return err
	}
	p.breaks = &Breaks{}
	client, err := kgo.NewClient(append(append(options, p.options...), kgo.WithHooks(p.breaks))...)
	if err != nil {
		return err
	}
	if _, _, err := client.ProducerID(ctx); err != nil {
		client.Close()
		return fmt.Errorf("the brokers do not grant transactional id %s, which exactly_once needs; check that this login may Write it: %w", p.transactionalID, err)
	}
	p.client = client
	return nil
}

// disconnect drops the client, and with it all that it remembers of topics.
func (p *producer) disconnect() {
	if p.client != nil {
		p.client.Close()
		p.client, p.inTransaction = nil, false
	}
	p.limitsMu.Lock()
	defer p.limitsMu.Unlock()
	clear(p.limits)
}
