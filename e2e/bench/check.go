package main

import (
	"context"
	"fmt"
	"hash/crc32"

	"github.com/outboxrouter/outbox-router/e2e/witness"
	"github.com/outboxrouter/outbox-router/e2e/workload"
)

// copiedBytes is how much of each value the copy peer writes.
const copiedBytes = 400

// expectation is what a program must make of the backlog.
type expectation struct {
	events *witness.Ledger
	copied tally
}

// tally sums up records in any order.
type tally struct{ count, checksum uint64 }

func (t *tally) add(key, value []byte) {
	t.count++
	t.checksum += uint64(crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, value))
}

func (b *backlog) expect(ctx context.Context) (*expectation, error) {
	wanted := &expectation{events: witness.NewLedger()}
	err := b.Kafka.Scan(ctx, b.RawTopic(), func(r witness.Record) error {
		wanted.copied.add(r.Key, r.Value[:min(copiedBytes, len(r.Value))])
		row, err := workload.ParseChange(r.Value)
		if err != nil {
			return err
		}
		payload, err := workload.NormalizeOrder(row.Payload)
		wanted.events.Add(row.Event(payload))
		return err
	})
	if err == nil && wanted.events.Len() != b.events {
		err = fmt.Errorf("the raw topic holds %d different events, not %d", wanted.events.Len(), b.events)
	}
	return wanted, err
}

func (b *backlog) checkRouter(ctx context.Context) error {
	id, err := b.SchemaID(ctx, workload.OrdersTopic)
	if err != nil {
		return err
	}
	return b.checkOrders(ctx, id)
}

func (b *backlog) checkPeer(ctx context.Context) error { return b.checkOrders(ctx, peerSchemaID) }

func (b *backlog) checkOrders(ctx context.Context, schemaID int) error {
	decode, err := workload.OrderDecoder(schemaID)
	if err != nil {
		return err
	}
	findings, err := b.wanted.events.Check(ctx, b.Kafka, b.Topic(workload.OrdersTopic), decode)
	if err != nil {
		return err
	}
	return findings.Err()
}

func (b *backlog) checkCopy(ctx context.Context) error {
	var got tally
	err := b.Kafka.Scan(ctx, b.Topic(workload.OrdersTopic), func(r witness.Record) error {
		got.add(r.Key, r.Value)
		return nil
	})
	if err == nil && got != b.wanted.copied {
		err = fmt.Errorf("the copy has %+v, want %+v", got, b.wanted.copied)
	}
	return err
}
