package config

import (
	"cmp"
	"strings"
	"time"
)

// fixedDefaults holds the defaults for which zero is also a value that a file may give.
func fixedDefaults() *Config {
	return &Config{DeadLetter: DeadLetter{Patience: time.Minute}, ShutdownTimeout: 25 * time.Second}
}

func (c *Config) deriveDefaults() {
	fill := func(setting *string, value string) { *setting = cmp.Or(*setting, value) }
	fill(&c.Name, "outbox")
	fill(&c.Delivery, AtLeastOnce)
	fill(&c.Source.Group, c.Name+"-router")
	fill(&c.Source.Mode, ModeDebezium)
	fill(&c.Source.Layout, LayoutEventOutbox)
	fill(&c.Source.Ordering, OrderingPerKey)
	fill(&c.DeadLetter.Topic, c.Name+".dlq")
	fill(&c.Database.Table, "event_outbox")
	fill(&c.Database.Slot, postgresName(c.Name))
	fill(&c.Database.Publication, postgresName(c.Name))
	fill(&c.Connect.Connector, c.Name)
	fill(&c.HTTP.Listen, "127.0.0.1:9464")
	fill(&c.Log.Format, LogJSON)
	c.Source.deriveLayout()
	for i := range c.Routes {
		fill(&c.Routes[i].Subject, "{topic}-value")
		fill(&c.Routes[i].OnFailure, HoldKey)
	}
	if !strings.Contains(c.Database.Table, ".") {
		c.Database.Table = "public." + c.Database.Table
	}
	if c.Source.Topics == nil {
		c.Source.Topics = []string{c.debeziumPrefix() + "." + c.Database.Table}
	}
}

// postgresName makes a pipeline's name legal for a replication slot.
func postgresName(name string) string {
	return strings.NewReplacer("-", "_", ".", "_").Replace(strings.ToLower(name))
}
