package embedded

import (
	"context"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Load writes records to a topic. Each line is {"key": "…", "headers": [["name", "value"]], "value": "…" or null}.
func (s *Stack) Load(ctx context.Context, topic, lines string) error {
	var records []*kgo.Record
	for line := range strings.Lines(lines) {
		var stored struct {
			Key     string      `json:"key"`
			Headers [][2]string `json:"headers"`
			Value   *string     `json:"value"`
		}
		if err := json.Unmarshal([]byte(line), &stored); err != nil {
			return err
		}
		record := &kgo.Record{Topic: topic, Key: []byte(stored.Key)}
		if stored.Value != nil {
			record.Value = []byte(*stored.Value)
		}
		for _, header := range stored.Headers {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: header[0], Value: []byte(header[1])})
		}
		records = append(records, record)
	}
	return s.Client.ProduceSync(ctx, records...).FirstErr()
}
