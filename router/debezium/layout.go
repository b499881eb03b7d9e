package debezium

import (
	"errors"
	"slices"
	"strings"
	"time"
)

// A Layout says where a table keeps the parts of an event, and how raw records spell them.
type Layout struct {
	Columns       Columns
	Placements    []Placement
	TopicTemplate string        // TopicPlaceholder stands for the topic column; empty takes the column as it is
	Payload       Encoding      // empty leaves it to the record
	TimeUnit      time.Duration // of a created_at that is a number; zero leaves it to the record
}

// ColumnsRead lists the columns that an event is made from, sorted and each once.
func (l Layout) ColumnsRead() []string {
	c := l.Columns
	names := []string{c.ID, c.AggregateType, c.AggregateID, c.EventType, c.EventVersion, c.Topic, c.PartitionKey, c.Payload, c.Headers, c.Tracing, c.CreatedAt, c.Status}
	for _, placement := range l.Placements {
		names = append(names, placement.Column)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// TopicPlaceholder is the one placeholder of a Layout's TopicTemplate.
const TopicPlaceholder = "{topic}"

// Columns names the column for each part of an event, in the catalog's exact case.
// An empty name means that there is none. One column may serve several parts.
type Columns struct {
	ID            string
	AggregateType string
	AggregateID   string
	EventType     string
	EventVersion  string
	Topic         string
	PartitionKey  string
	Payload       string
	Headers       string
	Tracing       string // a trace context in the text form of java.util.Properties
	CreatedAt     string
	Status        string
	Seq           string
	PublishedAt   string
}

// EventOutbox is the layout of the table that ships with the router.
func EventOutbox() Layout {
	return Layout{Columns: Columns{
		ID: "id", AggregateType: "aggregate_type", AggregateID: "aggregate_id", EventType: "event_type", EventVersion: "event_version",
		Topic: "topic", PartitionKey: "partition_key", Payload: "payload", Headers: "headers", CreatedAt: "created_at",
		Status: "status", Seq: "seq", PublishedAt: "published_at",
	}}
}

// EventRouter is the layout that Debezium's EventRouter expects by default.
func EventRouter() Layout {
	return Layout{TopicTemplate: "outbox.event." + TopicPlaceholder, Columns: Columns{
		ID: "id", AggregateType: "aggregatetype", AggregateID: "aggregateid", EventType: "type",
		Topic: "aggregatetype", PartitionKey: "aggregateid", Payload: "payload", Tracing: "tracingspancontext", Seq: "seq",
	}}
}

// An Encoding is how a raw record's JSON spells the payload column.
type Encoding string

// The encodings. All but Text are for bytea, by the connector's binary.handling.mode.
const (
	Text      Encoding = "text"
	Base64    Encoding = "base64"
	Base64URL Encoding = "base64-url-safe"
	Hex       Encoding = "hex"
)

// BinaryMember says, in a row read from the table, whether its payload is bytea in base64.
const BinaryMember = "__binary_payload"

// A Placement carries one more column into the record.
type Placement struct {
	Column   string
	Name     string // of the header, or of the envelope's member
	Envelope bool
}

// ParsePlacement reads one entry in the syntax of EventRouter's table.fields.additional.placement.
func ParsePlacement(text string) (Placement, error) {
	parts := strings.Split(text, ":")
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	if len(parts) == 2 {
		parts = append(parts, parts[0])
	}
	if len(parts) == 3 && parts[0] != "" && parts[2] != "" {
		switch place := strings.ToLower(parts[1]); place {
		case "header", "envelope":
			return Placement{Column: parts[0], Name: parts[2], Envelope: place == "envelope"}, nil
		case "partition":
			return Placement{}, errors.New("a column cannot choose the partition, because the key does")
		}
	}
	return Placement{}, errors.New("a placement is column:header or column:envelope, with :name after it to rename the column")
}
