package main

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/e2e/workload"
)

// A change is a raw record, with what a program must make of it. Its slices are shared: replace them, never write to them.
type change struct {
	raw              rawRecord
	route            string
	id, key, payload []byte
	headers          uint64 // see hashHeaders
	body             []byte // the routed value, after its frame
	bad              bool   // it must become a dead letter
}

type rawRecord struct {
	Key, Value []byte
	Headers    []kgo.RecordHeader
}

func (c change) record() *kgo.Record {
	return &kgo.Record{Key: c.raw.Key, Value: c.raw.Value, Headers: c.raw.Headers}
}

// parseChange reads an order as Debezium wrote it, and expects it in Avro.
func parseChange(r *kgo.Record) (change, error) {
	row, err := workload.ParseChange(r.Value)
	if err != nil {
		return change{}, err
	}
	c := change{raw: rawRecord{r.Key, r.Value, r.Headers}, route: row.Topic, id: []byte(row.ID), key: []byte(row.Key), payload: []byte(row.Payload)}
	var headers []kgo.RecordHeader
	for name, value := range row.Event("").Headers {
		headers = append(headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
	}
	c.headers = hashHeaders(headers)
	c.body, err = workload.OrderAvro(c.payload)
	return c, err
}

func (c *change) setPayload(payload, body []byte) {
	c.payload, c.body, c.raw.Value = payload, body, withColumn(c.raw.Value, "payload", string(payload))
}

func (c *change) setRoute(route string) {
	c.route, c.raw.Value = route, withColumn(c.raw.Value, "topic", route)
}

func (c *change) setKey(key string) {
	c.key, c.raw.Key, c.raw.Value = []byte(key), withColumn(c.raw.Key, "partition_key", key), withColumn(c.raw.Value, "partition_key", key)
}

// withColumn replaces a text column in a raw key or value, and leaves every other byte as Debezium wrote it.
func withColumn(raw []byte, column, text string) []byte {
	start := bytes.Index(raw, []byte(`"`+column+`":"`)) + len(column) + len(`"":`)
	end := start + 1
	for ; raw[end] != '"'; end++ {
		if raw[end] == '\\' {
			end++
		}
	}
	quoted, _ := json.Marshal(text) // a string always marshals
	return slices.Concat(raw[:start], quoted, raw[end+1:])
}

func rowsOf(changes []change) (rows []workload.Row, err error) {
	rows = make([]workload.Row, len(changes))
	return rows, inParallel(len(changes), func(i int) (err error) {
		rows[i], err = workload.ParseChange(changes[i].raw.Value)
		return err
	})
}
