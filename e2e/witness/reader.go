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
		for s.next < span.LastOffset {
			if err := s.fetch(ctx, c.Client); err != nil {
				return fmt.Errorf("reading %s/%d at offset %d: %w", topic, span.Partition, s.next, err)
			}
		}
		for _, unfinished := range s.open {
			unfinished.ended = true
		}
		if err := s.release(); err != nil {
			return err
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

// release visits the queued records up to the first whose transaction is open.
func (s *scan) release() error {
	for ; len(s.queued) > 0; s.queued = s.queued[1:] {
		switch first := s.queued[0]; {
		case first.in == nil || first.in.committed:
			if err := s.visit(first.Record); err != nil {
				return err
			}
		case !first.in.ended:
			return nil
		}
	}
	return nil
}

func (s *scan) fetch(ctx context.Context, client *kafka.Client) error {
	response, err := client.Fetch(ctx, &kafka.FetchRequest{
		Topic: s.place.Topic, Partition: s.place.Partition, Offset: s.next, MinBytes: 1, MaxBytes: 4 << 20,
	})
	if err != nil {
		return err
	}
	if response.Error != nil {
		return response.Error
	}
	stream, ok := response.Records.(*protocol.RecordStream)
	if !ok {
		return errors.New("the broker sent nothing before the partition's end")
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
		record.Offset, record.Time, record.Headers = raw.Offset, raw.Time, raw.Headers
		if record.Key, err = protocol.ReadAll(raw.Key); err != nil {
			return err
		}
		if record.Value, err = protocol.ReadAll(raw.Value); err != nil {
			return err
		}
		s.queued = append(s.queued, queued{record, in})
	}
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
