package config

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/router"
	"github.com/outboxrouter/outbox-router/router/debezium"
)

// noColumn in source.columns says that the table has no such column.
const noColumn = "none"

// Columns is debezium.Columns as the file spells it. Once loaded, an empty name means that there is none.
type Columns struct {
	ID            string `yaml:"id"`
	AggregateType string `yaml:"aggregate_type"`
	AggregateID   string `yaml:"aggregate_id"`
	EventType     string `yaml:"event_type"`
	EventVersion  string `yaml:"event_version"`
	Topic         string `yaml:"topic"`
	PartitionKey  string `yaml:"partition_key"`
	Payload       string `yaml:"payload"`
	Headers       string `yaml:"headers"`
	Tracing       string `yaml:"tracing"`
	CreatedAt     string `yaml:"created_at"`
	Status        string `yaml:"status"`
	Seq           string `yaml:"seq"`
	PublishedAt   string `yaml:"published_at"`
}

// Layout says how rows are read, from raw records or from the table.
func (c *Config) Layout() debezium.Layout {
	layout := debezium.Layout{
		Columns: debezium.Columns(c.Source.Columns), TopicTemplate: c.Source.TopicTemplate,
		Payload: debezium.Encoding(c.Source.PayloadEncoding), TimeUnit: timeUnits()[c.Source.TimeUnit],
	}
	for _, text := range c.Source.Placements {
		placement, _ := debezium.ParsePlacement(text) // checkPlacements has refused the rest
		layout.Placements = append(layout.Placements, placement)
	}
	return layout
}

// RequiredColumns are those without which no row is an event.
func (c *Config) RequiredColumns() []string {
	columns := c.Source.Columns
	names := []string{columns.ID, columns.PartitionKey, columns.Payload}
	if !c.typeOptional() {
		names = append(names, columns.EventType)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// typeOptional holds under eventrouter too, because EventRouter never reads the type.
func (c *Config) typeOptional() bool {
	return c.Source.Columns.EventType == "" || c.Source.Layout == LayoutEventRouter
}

func timeUnits() map[string]time.Duration {
	return map[string]time.Duration{"days": 24 * time.Hour, "s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond}
}

// deriveLayout fills in what the file leaves to source.layout.
func (s *Source) deriveLayout() {
	base := debezium.EventOutbox()
	if s.Layout == LayoutEventRouter {
		base = debezium.EventRouter()
	}
	s.TopicTemplate = cmp.Or(s.TopicTemplate, base.TopicTemplate, debezium.TopicPlaceholder)
	given, defaults := reflect.ValueOf(&s.Columns).Elem(), reflect.ValueOf(base.Columns)
	for i := range given.NumField() {
		switch column := given.Field(i); column.String() {
		case "":
			column.Set(defaults.Field(i))
		case noColumn:
			column.SetZero()
		}
	}
}

func (s *Source) checkLayout(r *report) {
	r.choice("source.layout", s.Layout)
	columns := reflect.ValueOf(s.Columns)
	for i, part := range keysOf(columns.Type()) {
		key, name := child("source.columns", part), columns.Field(i).String()
		if name == "" && slices.Contains([]string{"id", "partition_key", "payload"}, part) {
			r.addf(key, "every event needs this column; name one, which may also serve another part")
		}
		r.columnName(key, name)
	}
	if s.PayloadEncoding != "" {
		r.choice("source.payload_encoding", s.PayloadEncoding)
	}
	if s.TimeUnit != "" {
		r.choice("source.time_unit", s.TimeUnit)
	}
	if !topicPattern.MatchString(strings.Replace(s.TopicTemplate, debezium.TopicPlaceholder, "t", 1)) {
		r.addf("source.topic_template", "%q is not a topic name with at most one %s in it", s.TopicTemplate, debezium.TopicPlaceholder)
	}
	s.checkPlacements(r)
}

func (r *report) columnName(key, name string) {
	const longest = 63
	if len(name) > longest || name != strings.TrimSpace(name) || strings.ContainsFunc(name, unicode.IsControl) || strings.Contains(name, `"`) {
		r.addf(key, "%q is not a column's name; write it as the catalog has it, without quotes", name)
	}
}

func (s *Source) checkPlacements(r *report) {
	taken := map[debezium.Placement]bool{{Name: router.EnvelopePayload, Envelope: true}: true, {Name: router.EventRouterID}: s.Layout == LayoutEventRouter}
	for i, text := range s.Placements {
		key := element("source.placements", i)
		placement, err := debezium.ParsePlacement(text)
		place := debezium.Placement{Name: placement.Name, Envelope: placement.Envelope}
		switch {
		case err != nil:
			r.addf(key, "%v", err)
		case taken[place] || !placement.Envelope && event.Reserved(placement.Name):
			r.addf(key, "the record has %s already; give the column another name, as in column:header:name", placement.Name)
		}
		r.columnName(key, placement.Column)
		taken[place] = true
	}
}
