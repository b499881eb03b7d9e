package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/segmentio/kafka-go"

	"github.com/outboxrouter/outbox-router/e2e/stack"
	"github.com/outboxrouter/outbox-router/e2e/witness"
)

const (
	stringConverter = "org.apache.kafka.connect.storage.StringConverter"
	jsonConverter   = "org.apache.kafka.connect.json.JsonConverter"
)

// A migration is a table under the real EventRouter, with the files that init makes of its connector.
type migration struct {
	*fixture
	topics []string
}

// startEventRouter uses the pipeline's names for the old connector, so that the fixture cleans up after it.
func startEventRouter(t *testing.T, payloadType string, options map[string]string) *migration {
	m := &migration{fixture: newPipeline(t, "")}
	m.topics = []string{m.Name + ".event.order", m.Name + ".event.Customer"}
	m.sql(fmt.Sprintf(`
		CREATE TABLE outboxevent (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), aggregatetype varchar(255) NOT NULL, aggregateid varchar(255) NOT NULL,
			type varchar(255) NOT NULL, payload %s, region text, priority int DEFAULT 7, tracingspancontext text);
		GRANT SELECT ON outboxevent TO %s;
		CREATE PUBLICATION dbz_publication FOR ALL TABLES`, payloadType, m.DebeziumRole()))
	for _, topic := range m.topics {
		_, err := (&kafka.Client{Addr: kafka.TCP(m.Brokers...)}).CreateTopics(t.Context(), &kafka.CreateTopicsRequest{
			Topics: []kafka.TopicConfig{{Topic: topic, NumPartitions: 12, ReplicationFactor: 1}},
		})
		check(t, err)
	}

	host, port, _ := strings.Cut(m.PostgresFromConnect, ":")
	old := map[string]string{
		"name": m.Name, "connector.class": "io.debezium.connector.postgresql.PostgresConnector", "plugin.name": "pgoutput",
		"database.hostname": host, "database.port": port, "database.dbname": m.Name, "database.user": m.DebeziumRole(),
		"database.password": stack.DebeziumPassword, "slot.name": m.Name, "topic.prefix": m.Name, "table.include.list": "public.outboxevent",
		"poll.interval.ms": "20", "transforms": "outbox", "transforms.outbox.type": "io.debezium.transforms.outbox.EventRouter",
		"transforms.outbox.route.topic.replacement": m.Name + ".event.${routedByValue}",
	}
	maps.Copy(old, options)
	text, err := json.Marshal(old)
	check(t, err)
	check(t, m.WriteFile("old.json", string(text)))
	m.eventually("Connect to take the old connector", func() error {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, m.ConnectURL+"/connectors/"+m.Name+"/config", strings.NewReader(string(text)))
		check(t, err)
		request.Header.Set("Content-Type", "application/json")
		response, err := http.DefaultClient.Do(request)
		if err == nil && response.Body.Close() == nil && response.StatusCode >= http.StatusMultipleChoices {
			err = errors.New(response.Status)
		}
		return err
	})
	m.eventually("the old connector to stream", func() error {
		return m.DB.QueryRow(t.Context(), `SELECT FROM pg_replication_slots s JOIN pg_stat_replication r ON r.pid = s.active_pid
			WHERE slot_name = $1 AND state <> 'startup'`, m.Name).Scan()
	})

	m.expectExit(0, "wrote", "init", "--force", "--from-connector", "old.json", "--name", m.Name, "--brokers", m.Brokers[0], "--connect", m.ConnectURL)
	written, err := os.ReadFile(m.Path("outbox-router.yaml"))
	check(t, err)
	check(t, m.WriteFile("outbox-router.yaml", string(written)+"http: {listen: '${ROUTER_LISTEN}'}\n"))
	m.expectExit(0, "", "topics", "apply")
	return m
}

func (m *migration) sql(statements string) {
	m.t.Helper()
	_, err := m.DB.Exec(m.t.Context(), statements)
	check(m.t, err)
}

// awaitRecords reads all business topics until their records satisfy done.
func (m *migration) awaitRecords(done func(records []witness.Record) bool) (records []witness.Record) {
	m.t.Helper()
	m.eventually("the events to arrive", func() error {
		records = nil
		for _, topic := range m.topics {
			records = append(records, m.read(topic)...)
		}
		if !done(records) {
			return fmt.Errorf("%d have", len(records))
		}
		return nil
	})
	return records
}

func byRouter(record witness.Record) bool { return record.Header("event_id") != "" }

// firstByID gives each event's first record from the router, or else from EventRouter.
func firstByID(records []witness.Record, fromRouter bool) map[string]witness.Record {
	byID := map[string]witness.Record{}
	for _, record := range slices.Backward(records) {
		if byRouter(record) == fromRouter {
			byID[record.Header("id")] = record
		}
	}
	return byID
}

func TestTheRouterWritesWhatEventRouterDoes(t *testing.T) {
	t.Parallel()
	const (
		placements = "transforms.outbox.table.fields.additional.placement"
		documents  = `'{"n": 9007199254740993, "a": [], "b": null, "s": "Zoë 東京 😀 \"q\" \\ \n/"}', '[1, 2.50]', 'null', '"text"', '{}', NULL`
	)
	plainJSON := map[string]string{
		"key.converter": jsonConverter, "key.converter.schemas.enable": "false", "value.converter": jsonConverter, "value.converter.schemas.enable": "false",
	}
	with := func(more map[string]string) map[string]string {
		maps.Insert(more, maps.All(plainJSON))
		return more
	}
	for name, c := range map[string]struct {
		payloadType, payloads string
		options               map[string]string
		respaced              bool // EventRouter writes the JSON anew
	}{
		"strings": {payloadType: "jsonb", payloads: documents, options: map[string]string{
			"key.converter": stringConverter, "value.converter": stringConverter, placements: "type:header:eventType, region:header, priority:header",
		}},
		"quoted text with tombstones": {payloadType: "text", payloads: documents + `, '', '  ', 'ping', E'\x01\x1f\x7f\t'`, options: with(map[string]string{
			"transforms.outbox.route.tombstone.on.empty.payload": "true",
		})},
		"expanded envelope": {payloadType: "jsonb", payloads: `'{"n": 1, "s": "é"}', '{"in": {"list": [1, 2]}}', NULL`, respaced: true, options: with(map[string]string{
			"transforms.outbox.table.expand.json.payload": "true", placements: "type:envelope:eventType,region:envelope,priority:envelope",
		})},
		"bytes": {payloadType: "bytea", payloads: `'\x00000000010a6f72642d31', '\xfbff', '', NULL`, options: map[string]string{
			"key.converter": stringConverter, "value.converter": "org.apache.kafka.connect.converters.ByteArrayConverter",
			"transforms.outbox.table.field.event.key": "priority",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := startEventRouter(t, c.payloadType, c.options)
			// Each row is deleted in its own transaction, and then written again for the router.
			m.sql(fmt.Sprintf(`CREATE TABLE sample AS
				SELECT gen_random_uuid() AS id, kind, key, 'Happened' AS type, payload, nullif(kind, 'order') AS region, length(key) AS priority
				FROM unnest(ARRAY[%s]::%s[]) payload, unnest(ARRAY['order', 'Customer']) kind, unnest(ARRAY['41', 'é "😀"/\', 'a longer key']) key`,
				c.payloads, c.payloadType))
			var count int
			check(t, m.DB.QueryRow(t.Context(), "SELECT count(*) FROM sample").Scan(&count))
			write := func(fromRouter bool) map[string]witness.Record {
				m.sql("INSERT INTO outboxevent SELECT * FROM sample; DELETE FROM outboxevent")
				return firstByID(m.awaitRecords(func(records []witness.Record) bool { return len(firstByID(records, fromRouter)) == count }), fromRouter)
			}
			theirs := write(false)
			m.startRouter()
			m.expectExit(0, "", "connector", "apply")
			ours := write(true)

			for id, want := range theirs {
				got := ours[id]
				if c.respaced && sameJSON(want.Value, got.Value) {
					got.Value = want.Value
				}
				if diff := cmp.Diff(asConsumed(want, want), asConsumed(got, want)); diff != "" {
					t.Errorf("(-EventRouter +router):\n%s", diff)
				}
			}
			m.expectLetters(nil)
		})
	}
}

// asConsumed describes a record, with those headers that EventRouter's has, other than Debezium's own.
func asConsumed(record, theirs witness.Record) []string {
	lines := []string{fmt.Sprintf("%s/%d key %q value %q, null %v", record.Topic, record.Partition, record.Key, record.Value, record.Value == nil)}
	for _, wanted := range theirs.Headers {
		for _, header := range record.Headers {
			if header.Key == wanted.Key && !strings.HasPrefix(header.Key, "__debezium") {
				lines = append(lines, fmt.Sprintf("%s: %q, null %v", header.Key, header.Value, header.Value == nil))
			}
		}
	}
	return lines
}

func sameJSON(a, b []byte) bool {
	var first, second any
	return json.Unmarshal(a, &first) == nil && json.Unmarshal(b, &second) == nil && reflect.DeepEqual(first, second)
}

func TestCutOverFromEventRouterUnderTrafficLeavesNoGap(t *testing.T) {
	t.Parallel()
	m := startEventRouter(t, "jsonb", map[string]string{"key.converter": stringConverter, "value.converter": stringConverter})
	stop, written := make(chan struct{}), make(chan int, 1)
	go func() {
		n := 0
		defer func() { written <- n }()
		for ; ; n++ {
			select {
			case <-stop:
				return
			case <-time.After(10 * time.Millisecond):
			}
			// Rows do not stay, so no snapshot can make up for a gap.
			_, err := m.DB.Exec(t.Context(), fmt.Sprintf(`INSERT INTO outboxevent (aggregatetype, aggregateid, type, payload)
				VALUES ('order', %d, 'Happened', '%d'); DELETE FROM outboxevent`, n%20, n))
			if err != nil {
				t.Error(err)
				return
			}
		}
	}()
	m.awaitRecords(func(records []witness.Record) bool { return len(records) > 50 })
	m.startRouter()
	m.expectExit(0, "", "connector", "apply")
	m.awaitRecords(func(records []witness.Record) bool { return len(firstByID(records, true)) > 50 })
	close(stop)
	count := <-written

	distinct := func(records []witness.Record) (first []witness.Record) {
		seen := map[string]bool{}
		return slices.DeleteFunc(slices.Clone(records), func(record witness.Record) bool {
			defer func() { seen[record.Header("id")] = true }()
			return seen[record.Header("id")]
		})
	}
	records := m.awaitRecords(func(records []witness.Record) bool { return len(distinct(records)) == count })
	next := map[string]int{}
	for key := range 20 {
		next[fmt.Sprint(key)] = key
	}
	for _, record := range distinct(records) {
		if want := fmt.Sprint(next[string(record.Key)]); string(record.Value) != want {
			t.Fatalf("key %s has event %s where %s is due", record.Key, record.Value, want)
		}
		next[string(record.Key)] += 20
	}
	t.Logf("%d events, %d from EventRouter, %d repeated", count, len(firstByID(records, false)), len(records)-count)
	m.expectLetters(nil)
}
