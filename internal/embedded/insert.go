package embedded

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A Row is a row of event_outbox, as Debezium writes it: jsonb columns are strings.
type Row struct {
	ID            string    `json:"id"`
	AggregateType string    `json:"aggregate_type"`
	AggregateID   string    `json:"aggregate_id"`
	EventType     string    `json:"event_type"`
	EventVersion  int       `json:"event_version"`
	Topic         string    `json:"topic"`
	PartitionKey  string    `json:"partition_key"`
	Payload       string    `json:"payload"`
	Headers       string    `json:"headers"`
	CreatedAt     time.Time `json:"created_at"`
}

type envelope struct {
	Before *Row   `json:"before"`
	After  Row    `json:"after"`
	Source source `json:"source"`
	Op     string `json:"op"`
	TimeMs int64  `json:"ts_ms"`
}

type source struct {
	Connector string `json:"connector"`
	TimeMs    int64  `json:"ts_ms"`
	Sequence  string `json:"sequence"`
	Schema    string `json:"schema"`
	Table     string `json:"table"`
	LSN       int64  `json:"lsn"`
}

// Insert gives the raw record that the shipped connector writes when the row is committed at that LSN.
func Insert(rawTopic string, row Row, lsn int64) (*kgo.Record, error) {
	now := time.Now().UnixMilli()
	value, err := json.Marshal(envelope{After: row, Op: "c", TimeMs: now, Source: source{
		Connector: "postgresql", TimeMs: now, Sequence: fmt.Sprintf(`["%d","%d"]`, lsn, lsn), Schema: "public", Table: "event_outbox", LSN: lsn,
	}})
	if err != nil {
		return nil, err
	}
	key, err := json.Marshal(map[string]string{"partition_key": row.PartitionKey})
	return &kgo.Record{Topic: rawTopic, Key: key, Value: value}, err
}
