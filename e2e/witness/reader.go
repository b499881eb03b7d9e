// Package witness reads what really arrived in Kafka and compares it with what the database committed.
// It stands on kafka-go, so it shares no code with the router.
package witness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"

	"github.com/outboxrouter/outbox-router/e2e/await"
)

// Record is one record of a topic.
type Record struct {
	Topic      string
	Partition  int
	Partitions int // how many the topic has
	Offset     int64
	Time       time.Time
	Key, Value []byte
	Headers    []kafka.Header
	Producer   int64 // its id, or -1
	Aborted    bool  // only ScanAll gives such records
}

// Header returns the value of the first header with that name, or "".
func (r Record) Header(name string) string {
	for _, header := range r.Headers {
		if header.Key == name {
			return string(header.Value)
		}
	}
	return ""
}

// Read returns the committed records that a topic holds now, partition by partition.
func (c *Cluster) Read(ctx context.Context, topic string) ([]Record, error) {
	var records []Record
	err := c.Scan(ctx, topic, func(r Record) error {
		records = append(records, r)
		return nil
	})
	return records, err
}

// Scan is Read for topics too large to hold: it hands each record to visit.
func (c *Cluster) Scan(ctx context.Context, topic string, visit func(Record) error) error {
	return c.ScanAll(ctx, topic, func(r Record) error {
		if r.Aborted {
			return nil
		}
		return visit(r)
	})
}

// ScanAll is Scan with the aborted records too. Both wait for the end of any transaction that has
// written to the topic by now, and fail if it stays open.
func (c *Cluster) ScanAll(ctx context.Context, topic string, visit func(Record) error) error {
	spans, err := c.Spans(ctx, topic)
	if err != nil {
		return err
	}
	for _, span := range spans {
		s := scan{
			place: Record{Topic: topic, Partition: span.Partition, Partitions: len(spans)},
			next:  span.FirstOffset,
			open:  map[int64]*transaction{},
			visit: visit,
		}
		if err := s.readTo(ctx, c.Client, span.LastOffset); err != nil {
			return fmt.Errorf("reading %s/%d at offset %d: %w", topic, span.Partition, s.next, err)
		}
	}
	return nil
}

// scan reads one partition batch by batch, because kafka-go's Reader would hand over transaction markers
// and aborted records. Records are visited in offset order, as a consumer that reads committed meets them.
type scan struct {
	place  Record
	next   int64
	open   map[int64]*transaction // by producer id
	queued []queued               // from the first record of an open transaction on
	visit  func(Record) error
}

type transaction struct{ ended, committed bool }

type queued struct {
	Record

	in *transaction // nil outside any
}

// ErrOpenTransaction means that it is not known whether some records count.
var ErrOpenTransaction = errors.New("a transaction is still open")

var errNoRecords = errors.New("the broker sent nothing before the partition's end")

func (s *scan) readTo(ctx context.Context, client *kafka.Client, end int64) error {
	for s.next < end {
		if err := s.fetch(ctx, client); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, await.Limit)
	defer cancel()
	for len(s.queued) > 0 && s.queued[0].Offset < end {
		first := s.queued[0]
		if err := cmp.Or(ctx.Err(), s.fetch(ctx, client)); err != nil && !errors.Is(err, errNoRecords) {
			return fmt.Errorf("%w, of producer %d from offset %d: %w", ErrOpenTransaction, first.Producer, first.Offset, err)
		}
	}
	return nil
}

// release visits the queued records up to the first whose transaction is open.
func (s *scan) release() error {
	for ; len(s.queued) > 0; s.queued = s.queued[1:] {
		first := s.queued[0]
		if first.in != nil && !first.in.ended {
			return nil
		}
		first.Aborted = first.in != nil && !first.in.committed
		if err := s.visit(first.Record); err != nil {
			return err
		}
	}
	return nil
}

func (s *scan) fetch(ctx context.Context, client *kafka.Client) error {
	response, err := client.Fetch(ctx, &kafka.FetchRequest{
		Topic: s.place.Topic, Partition: s.place.Partition, Offset: s.next, MinBytes: 1, MaxBytes: 1 << 20,
	})
	if err != nil {
		return err
	}
	if response.Error != nil {
		return response.Error
	}
	stream, ok := response.Records.(*protocol.RecordStream)
	if !ok {
		return errNoRecords
	}
	for _, batch := range stream.Records {
		switch batch := batch.(type) {
		case *protocol.ControlBatch:
			err = s.endTransaction(batch)
		case *protocol.RecordBatch:
			err = s.readBatch(batch)
		default:
			err = fmt.Errorf("unexpected batch format %T", batch)
		}
		if err != nil {
			return err
		}
	}
	return s.release()
}

func (s *scan) readBatch(batch *protocol.RecordBatch) error {
	first := s.next
	s.next = max(s.next, batch.BaseOffset+1) // compaction can leave a batch empty
	var in *transaction
	if batch.Attributes.Transactional() {
		in = cmp.Or(s.open[batch.ProducerID], &transaction{})
		s.open[batch.ProducerID] = in
	}
	for {
		raw, err := batch.ReadRecord()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if raw.Offset < first {
			continue
		}
		s.next = raw.Offset + 1
		record := s.place
		record.Offset, record.Time, record.Headers, record.Producer = raw.Offset, raw.Time, raw.Headers, batch.ProducerID
		if record.Key, err = take(raw.Key); err != nil {
			return err
		}
		if record.Value, err = take(raw.Value); err != nil {
			return err
		}
		s.queued = append(s.queued, queued{record, in})
	}
}

// take gives kafka-go its memory back. Without that, even the smallest batch costs a fresh page of 64 KiB.
func take(data protocol.Bytes) ([]byte, error) {
	if data != nil {
		defer data.Close()
	}
	return protocol.ReadAll(data)
}

func (s *scan) endTransaction(batch *protocol.ControlBatch) error {
	const commitMarker = 1
	s.next = batch.BaseOffset + 1
	ending := s.open[batch.ProducerID]
	if ending == nil {
		return nil
	}
	delete(s.open, batch.ProducerID)
	marker, err := batch.ReadControlRecord()
	if err == nil {
		*ending = transaction{ended: true, committed: marker.Type == commitMarker}
	}
	return err
}
