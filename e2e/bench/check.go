package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kgo"
)

// An expectation is what a program must make of some changes.
type expectation struct {
	Routed, Letters digest
	Changes         int   // in the raw topic
	PayloadBytes    int64 // of them all
}

// A forecast makes an expectation.
type forecast struct {
	routed, letters tally
	changes         int
	payloadBytes    int64
}

func (f *forecast) add(changes ...change) {
	for _, c := range changes {
		if c.bad {
			f.letters.add(letterEntry(c.id, c.raw.Value))
		} else {
			f.routed.add(newEntry(c.route, c.key, c.id, c.headers, c.body))
		}
		f.routed.mu.Lock()
		f.changes++
		f.payloadBytes += int64(len(c.payload))
		f.routed.mu.Unlock()
	}
}

func (f *forecast) expectation() expectation {
	return expectation{f.routed.digest, f.letters.digest, f.changes, f.payloadBytes}
}

func expect(changes []change) expectation {
	var f forecast
	f.add(changes...)
	return f.expectation()
}

// letterEntry makes each letter its own key, since letters have no order.
func letterEntry(id, rawValue []byte) entry { return newEntry("", id, id, 0, rawValue) }

func header(r *kgo.Record, name string) []byte {
	for _, h := range r.Headers {
		if h.Key == name {
			return h.Value
		}
	}
	return nil
}

// An output says how a program's records are read.
type output struct {
	idHeader string
	body     func(value []byte) ([]byte, error) // gives what is compared with a change's body
	bare     bool                               // it has no other headers
}

// framed is the output of the router and of its peers: the registry's wire format.
func framed(schemaID int) output {
	frame := binary.BigEndian.AppendUint32([]byte{0}, uint32(schemaID))
	return output{idHeader: "event_id", body: func(value []byte) ([]byte, error) {
		body, ok := bytes.CutPrefix(value, frame)
		if !ok {
			return nil, fmt.Errorf("a value starts with %.5x, not %x", value, frame)
		}
		return body, nil
	}}
}

// check compares the records that read visits with those that the trial's routes should have.
func (t *trial) check(o output, want digest, read func(visit func(*kgo.Record) error) error) error {
	var got tally
	partitions := make([]int, t.partitions)
	for i := range partitions {
		partitions[i] = i
	}
	prefix := t.Topic("")
	err := read(func(r *kgo.Record) error {
		if right := (kafka.Murmur2Balancer{Consistent: true}).Balance(kafka.Message{Key: r.Key}, partitions...); int(r.Partition) != right {
			return fmt.Errorf("key %s is on partition %d, and Java would put it on %d", r.Key, r.Partition, right)
		}
		body, err := o.body(r.Value)
		got.add(newEntry(strings.TrimPrefix(r.Topic, prefix), r.Key, header(r, o.idHeader), hashHeaders(r.Headers), body))
		return err
	})
	if err != nil {
		return err
	}
	if o.bare {
		got.Headers = want.Headers
	}
	return got.differsFrom(want)
}

func (t *trial) checkRouted(ctx context.Context, o output, want expectation) error {
	var topics []string
	for _, route := range t.routes {
		topics = append(topics, t.Topic(route))
	}
	return t.check(o, want.Routed, func(visit func(*kgo.Record) error) error { return t.lab.scan(ctx, visit, topics...) })
}

// checkTopics reads all that the trial has written.
func (t *trial) checkTopics(ctx context.Context, o output, want expectation) error {
	err := t.checkRouted(ctx, o, want)
	if err != nil {
		return err
	}
	var letters tally
	err = t.lab.scan(ctx, func(r *kgo.Record) error {
		letters.add(letterEntry(header(r, "event_id"), r.Value))
		return nil
	}, t.DeadLetterTopic())
	if err == nil {
		err = letters.differsFrom(want.Letters)
	}
	if err != nil {
		return fmt.Errorf("dead letters: %w", err)
	}
	return nil
}
