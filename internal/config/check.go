package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/outboxrouter/outbox-router/router/debezium"
)

var (
	// The name leaves room for a suffix within PostgreSQL's 63 bytes.
	namePattern      = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,49}$`)
	topicPattern     = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)
	globPattern      = regexp.MustCompile(`^[A-Za-z0-9._*?^\[\]-]+$`)
	slotPattern      = regexp.MustCompile(`^[a-z0-9_]{1,63}$`)
	tablePattern     = regexp.MustCompile(`^[A-Za-z_]\w{0,62}\.[A-Za-z_]\w{0,62}$`)
	connectorPattern = regexp.MustCompile(`^\w[\w.-]*$`)
)

func (c *Config) check(r *report, folder string) {
	if !namePattern.MatchString(c.Name) {
		r.addf("name", "%q is not up to 50 letters, digits, dots, dashes and underscores, starting with a letter or digit", c.Name)
	}
	r.choice("delivery", c.Delivery)
	r.choice("log.format", c.Log.Format)
	if c.ShutdownTimeout == 0 {
		r.addf("shutdown_timeout", "must be more than 0s")
	}
	c.checkAddresses(r, folder)
	c.checkSource(r)
	c.checkDatabase(r)
	c.checkRoutes(r)
	c.checkTopics(r)
	if r.has("connect.connector") && !connectorPattern.MatchString(c.Connect.Connector) {
		r.addf("connect.connector", "%q may hold only letters, digits, dots, dashes and underscores", c.Connect.Connector)
	}
}

func (c *Config) checkSource(r *report) {
	r.choice("source.mode", c.Source.Mode)
	c.Source.checkLayout(r)
	r.choice("source.ordering", c.Source.Ordering)
	switch {
	case c.Polls() && c.Database.URL == "" && !r.failed["database.url"]:
		r.addf("source.mode", "poll needs database.url")
	case !c.Polls() && len(c.Source.Topics) == 0:
		r.addf("source.topics", "the list is empty; name the raw topic, or leave the key out")
	}
	for i, topic := range c.Source.Topics {
		if r.has("source.topics") {
			r.topicName(element("source.topics", i), topic)
		}
		if slices.Index(c.Source.Topics, topic) < i {
			r.addf(element("source.topics", i), "%q is listed twice", topic)
		}
	}
	if r.has("dead_letter.topic") {
		r.topicName("dead_letter.topic", c.DeadLetter.Topic)
	}
	if slices.Contains(c.Source.Topics, c.DeadLetter.Topic) {
		r.addf("dead_letter.topic", "%q is also a source topic; dead letters need a topic of their own", c.DeadLetter.Topic)
	}
}

func (c *Config) checkDatabase(r *report) {
	database := c.Database
	if !tablePattern.MatchString(database.Table) {
		r.addf("database.table", "%q is not schema.table, in letters, digits and underscores and without quotes", database.Table)
	}
	postgresName := func(key, name string) {
		if r.has(key) && !slotPattern.MatchString(name) {
			r.addf(key, "%q is not up to 63 lower-case letters, digits and underscores", name)
		}
	}
	postgresName("database.slot", database.Slot)
	postgresName("database.publication", database.Publication)
	if database.MarkPublished && database.URL == "" && !r.failed["database.url"] {
		r.addf("database.mark_published", "needs database.url")
	}
	for part, column := range map[string]string{"seq": c.Source.Columns.Seq, "created_at": c.Source.Columns.CreatedAt} {
		if r.has("database.baseline."+part) && column == "" {
			r.addf("database.baseline."+part, "needs source.columns.%s", part)
		}
	}
	if r.has("database.baseline.seq") && r.has("database.baseline.created_at") {
		r.addf("database.baseline", "give seq or created_at, not both")
	}
}

// choices gives the words that a setting takes, or nil if it takes any text.
func choices(key string) []string {
	return map[string][]string{
		"delivery":         {AtLeastOnce, ExactlyOnce},
		"format":           {LogJSON, LogText},
		"layout":           {LayoutEventOutbox, LayoutEventRouter},
		"mode":             {ModeDebezium, ModePoll},
		"on_failure":       {HoldKey, Continue},
		"ordering":         {OrderingPerKey, OrderingNone},
		"payload_encoding": {string(debezium.Text), string(debezium.Base64), string(debezium.Base64URL), string(debezium.Hex)},
		"time_unit":        slices.Sorted(maps.Keys(timeUnits())),
	}[key[strings.LastIndex(key, ".")+1:]]
}

func (r *report) choice(key, value string) {
	if allowed := choices(key); !slices.Contains(allowed, value) {
		r.addf(key, "unknown value %q; %s", value, suggest(value, allowed))
	}
}

func (r *report) topicName(key, topic string) {
	if !topicPattern.MatchString(topic) || topic == "." || topic == ".." {
		r.addf(key, "%q is not a Kafka topic name: up to 249 letters, digits, dots, dashes and underscores", topic)
	}
}
