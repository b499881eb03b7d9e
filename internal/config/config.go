// Package config reads outbox-router.yaml into plain data with every default filled in, and turns
// it into each package's own options.
package config

import (
	"cmp"
	"log/slog"
	"strings"
	"time"

	"github.com/outboxrouter/outbox-router/router"
)

// Config describes one pipeline.
type Config struct {
	Name            string        `yaml:"name"`
	Kafka           Kafka         `yaml:"kafka"`
	Source          Source        `yaml:"source"`
	Delivery        string        `yaml:"delivery"`
	Registry        Registry      `yaml:"registry"`
	TopicPrefix     string        `yaml:"topic_prefix"`
	Routes          []Route       `yaml:"routes"`
	DeadLetter      DeadLetter    `yaml:"dead_letter"`
	Topics          Topics        `yaml:"topics"`
	Database        Database      `yaml:"database"`
	Connect         Connect       `yaml:"connect"`
	HTTP            HTTP          `yaml:"http"`
	Log             Log           `yaml:"log"`
	ShutdownTimeout time.Duration `yaml:"shutdown_timeout"`
}

// The values of the settings that offer a choice.
const (
	AtLeastOnce       = "at_least_once"  // delivery
	ExactlyOnce       = "exactly_once"   // delivery
	ModePoll          = "poll"           // source.mode
	ModeDebezium      = "debezium"       // source.mode
	LayoutEventOutbox = "event_outbox"   // source.layout
	LayoutEventRouter = "eventrouter"    // source.layout
	OrderingPerKey    = "per_key"        // source.ordering
	OrderingNone      = "none"           // source.ordering
	HoldKey           = "hold_key"       // routes[].on_failure
	Continue          = "continue"       // routes[].on_failure
	NoSubject         = router.NoSubject // routes[].subject
	LogJSON           = "json"           // log.format
	LogText           = "text"           // log.format
)

// Kafka says how to reach the cluster.
type Kafka struct {
	Brokers []string `yaml:"brokers"`
	TLS     TLS      `yaml:"tls"`
	SASL    SASL     `yaml:"sasl"`
}

// Source says where events come from.
type Source struct {
	Topics   []string `yaml:"topics"`
	Group    string   `yaml:"group"`
	Mode     string   `yaml:"mode"`
	Layout   string   `yaml:"layout"`
	Ordering string   `yaml:"ordering"`

	Columns         Columns  `yaml:"columns"`
	Placements      []string `yaml:"placements"`
	TopicTemplate   string   `yaml:"topic_template"`
	PayloadEncoding string   `yaml:"payload_encoding"`
	TimeUnit        string   `yaml:"time_unit"`
}

// Registry says how to reach the Schema Registry. Credentials written into the URL are moved to
// Username and Password, so URL is safe to print.
type Registry struct {
	URL      string `yaml:"url"`
	Username string `yaml:"username"`
	Password Secret `yaml:"password"`
	Token    Secret `yaml:"token"`
	TLS      TLS    `yaml:"tls"`
}

// A Route lets events reach a topic.
type Route struct {
	Topic          string   `yaml:"topic"`       // without the prefix; may be a path.Match pattern
	EventTypes     []string `yaml:"event_types"` // empty means any
	Subject        string   `yaml:"subject"`
	SchemaFile     string   `yaml:"schema_file"` // Load resolves it against the file's folder
	RequireHeaders []string `yaml:"require_headers"`
	OnFailure      string   `yaml:"on_failure"`

	Version      int32            `yaml:"version"`
	Versions     map[string]int32 `yaml:"versions"` // by event_version
	Message      string           `yaml:"message"`
	Tombstones   bool             `yaml:"tombstones"`
	CloudEvents  bool             `yaml:"cloudevents"`
	QuoteKey     bool             `yaml:"quote_key"`
	QuotePayload bool             `yaml:"quote_payload"`
}

// IsGlob reports whether the route's topic is a pattern.
func (r Route) IsGlob() bool { return router.IsGlob(r.Topic) }

// DeadLetter says where failed events go.
type DeadLetter struct {
	Topic    string        `yaml:"topic"`
	Patience time.Duration `yaml:"patience"`
}

// Topics holds the settings for `topics apply`.
type Topics struct {
	Defaults  TopicSettings            `yaml:"defaults"`
	Overrides map[string]TopicSettings `yaml:"overrides"` // by full name, prefix included
	Consumed  map[string]ConsumedTopic `yaml:"consumed"`  // likewise
}

// TopicSettings are the wishes for one topic. Zero means that the file does not say.
type TopicSettings struct {
	Partitions        int32             `yaml:"partitions"`
	Replication       int16             `yaml:"replication"`
	MinInsyncReplicas int16             `yaml:"min_insync_replicas"`
	Retention         Retention         `yaml:"retention"`
	Config            map[string]string `yaml:"config"` // any other Kafka topic setting
}

// Retention is how long a topic keeps records.
type Retention time.Duration

// Forever keeps records without a time limit.
const Forever = Retention(-time.Millisecond)

// Database says where the outbox table is. URL is empty when no database is configured.
type Database struct {
	URL           Secret   `yaml:"url"`
	Table         string   `yaml:"table"` // always schema.table, in the catalog's exact case
	Slot          string   `yaml:"slot"`
	Publication   string   `yaml:"publication"`
	MarkPublished bool     `yaml:"mark_published"`
	Baseline      Baseline `yaml:"baseline"`
}

// A Baseline leaves a table's old rows out of the pipeline: only rows above it are events.
// At most one field is set; the zero value leaves out nothing.
type Baseline struct {
	Seq       int64     `yaml:"seq"`
	CreatedAt time.Time `yaml:"created_at"`
}

// Connect says how to reach Kafka Connect. URL is empty when it is not configured, and is safe to
// print, as Registry's is.
type Connect struct {
	URL       string            `yaml:"url"`
	Username  string            `yaml:"username"`
	Password  Secret            `yaml:"password"`
	Connector string            `yaml:"connector"`
	Config    map[string]Secret `yaml:"config"` // laid over the rendered properties; empty removes one
}

// HTTP says where the service answers.
type HTTP struct {
	Listen string `yaml:"listen"`
}

// Log says what the service logs, and how.
type Log struct {
	Level  slog.Level `yaml:"level"`
	Format string     `yaml:"format"`
}

// Polls reports whether the table itself is the source, with no connector, slot or raw topic.
func (c *Config) Polls() bool { return c.Source.Mode == ModePoll }

// Stamps reports whether the pipeline marks each row that it has delivered.
func (c *Config) Stamps() bool { return c.Database.MarkPublished || c.Polls() }

// RawTopics are the source topics that are read, which is none when polling.
func (c *Config) RawTopics() []string {
	if c.Polls() {
		return nil
	}
	return c.Source.Topics
}

// HeartbeatTopic is where Debezium writes this pipeline's heartbeats.
func (c *Config) HeartbeatTopic() string {
	return cmp.Or(c.Connect.Config["topic.heartbeat.prefix"].Reveal(), "__debezium-heartbeat") + "." + c.debeziumPrefix()
}

// ReservedTopics are the pipeline's own topics, which no route may reach.
func (c *Config) ReservedTopics() []string {
	return append([]string{c.DeadLetter.Topic, c.HeartbeatTopic()}, c.Source.Topics...)
}

// debeziumPrefix is the topic.prefix under which Debezium writes the table to a source topic.
func (c *Config) debeziumPrefix() string {
	if prefix := c.Connect.Config["topic.prefix"]; prefix != "" {
		return prefix.Reveal()
	}
	for _, topic := range c.Source.Topics {
		if prefix, ok := strings.CutSuffix(topic, "."+c.Database.Table); ok {
			return prefix
		}
	}
	return c.Name
}
