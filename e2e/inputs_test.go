package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/IBM/sarama"
	cloudkafka "github.com/cloudevents/sdk-go/protocol/kafka_sarama/v2"
	"github.com/cloudevents/sdk-go/v2/binding"
	cloudevents "github.com/cloudevents/sdk-go/v2/event"
	"github.com/google/go-cmp/cmp"

	"github.com/outboxrouter/outbox-router/e2e/witness"
)

// cloudEvent reads a record with the CloudEvents SDK's Kafka binding.
func cloudEvent(t *testing.T, record witness.Record) *cloudevents.Event {
	t.Helper()
	message := &sarama.ConsumerMessage{Key: record.Key, Value: record.Value}
	for _, header := range record.Headers {
		message.Headers = append(message.Headers, &sarama.RecordHeader{Key: []byte(header.Key), Value: header.Value})
	}
	event, err := binding.ToEvent(t.Context(), cloudkafka.NewMessageFromConsumerMessage(message))
	check(t, err)
	check(t, event.Validate())
	return event
}

// The table is partitioned, has its own names and types, and keeps no streamed row.
func TestAForeignTableGivesTheSameCloudEventsUnderEachConnector(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ source, connector string }{
		"hex":          {source: "payload_encoding: hex"},
		"with schemas": {connector: `key.converter.schemas.enable: "true", value.converter.schemas.enable: "true", decimal.handling.mode: precise`},
		"flattened": {source: "payload_encoding: base64", connector: `time.precision.mode: nanoseconds, transforms: flat,
      transforms.flat.type: io.debezium.transforms.ExtractNewRecordState, transforms.flat.add.fields: "op,source.sequence,source.ts_ms"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newPipeline(t, fmt.Sprintf(`
routes: [{topic: orders, subject: none, cloudevents: true}]
source:
  columns: {id: "No", seq: "No", event_type: kind, partition_key: Account, payload: body, created_at: written at}
  %s
connect:
  config: {%s}`, c.source, c.connector))
			insert := func(day int, then string) {
				_, err := f.DB.Exec(t.Context(), fmt.Sprintf(`INSERT INTO event_outbox
					VALUES (9007199254740990 + %[1]d, 'Paid', 18446744073709551616.50, '{"day": %[1]d}', '2027-01-0%[1]d 10:00:00.123'); %s`, day, then))
				check(t, err)
				f.rows++
			}
			_, err := f.DB.Exec(t.Context(), fmt.Sprintf(`
				DROP TABLE event_outbox;
				CREATE TABLE event_outbox ("No" bigint, kind text, "Account" numeric(30, 2), body bytea, "written at" timestamp(3)) PARTITION BY RANGE ("written at");
				CREATE TABLE early PARTITION OF event_outbox FOR VALUES FROM (MINVALUE) TO ('2027-01-04');
				CREATE TABLE late PARTITION OF event_outbox DEFAULT;
				GRANT SELECT ON event_outbox TO %s, %s;
				ALTER PUBLICATION %s ADD TABLE event_outbox`, f.DebeziumRole(), f.RouterRole(), f.Name))
			check(t, err)
			insert(2, "")
			insert(1, "")
			f.setUp()
			router := f.startRouter()
			insert(3, "DELETE FROM event_outbox")
			insert(4, "DELETE FROM event_outbox")
			f.awaitDrained(router)
			f.expectLetters(nil)

			var got, want []string
			for _, record := range f.read(f.Topic("orders")) {
				e := cloudEvent(t, record)
				got = append(got, fmt.Sprintf("%s %s %s %s %s %s %s", record.Key, e.ID(), e.Type(), e.Source(), e.Time().Format(time.RFC3339Nano), e.DataContentType(), e.Data()))
			}
			for day := 1; day <= 4; day++ {
				want = append(want, fmt.Sprintf(`18446744073709551616.50 900719925474099%[1]d Paid /%[2]s 2027-01-0%[1]dT10:00:00.123Z application/json {"day": %[1]d}`, day, f.Name))
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
