package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	connectconfig "github.com/outboxrouter/outbox-router/connect-config"
	"github.com/outboxrouter/outbox-router/internal/connect"
	"github.com/outboxrouter/outbox-router/internal/topics"
	"github.com/outboxrouter/outbox-router/router/debezium"
)

// Pipeline gives the names that the SQL and the connector use.
func (c *Config) Pipeline() connectconfig.Pipeline {
	schema, table, _ := strings.Cut(c.Database.Table, ".")
	columns := c.Source.Columns
	return connectconfig.Pipeline{
		RolePrefix:     postgresName(c.Name),
		Schema:         schema,
		Table:          table,
		Slot:           c.Database.Slot,
		Publication:    c.Database.Publication,
		TopicPrefix:    c.debeziumPrefix(),
		Columns:        connectconfig.Columns{Key: columns.PartitionKey, Seq: columns.Seq, CreatedAt: columns.CreatedAt},
		AfterSeq:       c.Database.Baseline.Seq,
		AfterCreatedAt: c.Database.Baseline.CreatedAt,
	}
}

// Connector gives the shipped connector with this pipeline's names and database, and then with
// connect.config laid over it.
func (c *Config) Connector() (connect.Properties, error) {
	if c.Polls() {
		return nil, errors.New("a pipeline with source.mode: poll has no connector; `outbox-router run` reads the table itself")
	}
	properties := connect.Properties(c.Pipeline().Connector())
	delete(properties, "database.hostname")
	delete(properties, "database.dbname")
	if c.Database.URL != "" {
		address, err := databaseProperties(c.Database.URL)
		if err != nil {
			return nil, err
		}
		maps.Copy(properties, address)
	}
	c.fitLayout(properties)
	rawTopic := c.debeziumPrefix() + "." + c.Database.Table
	maps.Copy(properties, creationProperties(c.topicSpec(rawTopic, topics.Raw)))
	for name, value := range c.Connect.Config {
		properties[name] = value.Reveal()
	}
	maps.DeleteFunc(properties, func(_, value string) bool { return value == "" })

	switch {
	case properties["database.hostname"] == "" || properties["database.dbname"] == "":
		return nil, errors.New("the connector needs the database's TCP address: set database.url, or database.hostname and database.dbname in connect.config")
	case !slices.Contains(c.Source.Topics, rawTopic) && properties["transforms"] == "" && properties["topic.naming.strategy"] == "":
		return nil, fmt.Errorf("the connector would write to %s, which the router does not read; add it to source.topics, or correct database.table", rawTopic)
	}
	return properties, nil
}

// fitLayout makes the connector write every column that the router reads, spelled as it expects.
func (c *Config) fitLayout(properties connect.Properties) {
	const excludeList = "column.exclude.list"
	layout, excluded := c.Layout(), regexp.MustCompile("^"+properties[excludeList]+"$")
	if slices.ContainsFunc(layout.ColumnsRead(), func(name string) bool { return excluded.MatchString(c.Database.Table + "." + name) }) {
		delete(properties, excludeList)
	}
	if layout.Payload == debezium.Hex || layout.Payload == debezium.Base64URL {
		properties["binary.handling.mode"] = string(layout.Payload)
	}
}

func databaseProperties(address Secret) (connect.Properties, error) {
	database, err := ParseDatabaseURL(address)
	if err != nil {
		return nil, err
	}
	host := database.Host
	switch {
	case strings.HasPrefix(host, "/"): // Debezium cannot use a Unix socket.
		host = ""
	case strings.Contains(host, ":"):
		host = "[" + host + "]"
	}
	return connect.Properties{
		"database.hostname": host,
		"database.port":     strconv.Itoa(int(database.Port)),
		"database.dbname":   database.Database,
		"database.sslmode":  sslMode(database),
	}, nil
}

// creationProperties let Connect create the raw topic as configured, should it get there before
// `topics apply`: that command can mend any setting but these two.
func creationProperties(raw topics.Spec) connect.Properties {
	properties := connect.Properties{}
	if raw.Partitions > 0 {
		properties["topic.creation.default.partitions"] = strconv.Itoa(int(raw.Partitions))
	}
	if raw.Replication > 0 {
		properties["topic.creation.default.replication.factor"] = strconv.Itoa(int(raw.Replication))
	}
	return properties
}
