package config

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/outboxrouter/outbox-router/internal/schemas"
	"github.com/outboxrouter/outbox-router/router"
)

func (c *Config) checkRoutes(r *report) {
	if len(c.Routes) == 0 {
		r.addf("routes", "required; list at least one, such as `- topic: orders`")
	}
	if c.TopicPrefix != "" && !topicPattern.MatchString(c.TopicPrefix) {
		r.addf("topic_prefix", "%q may hold only letters, digits, dots, dashes and underscores", c.TopicPrefix)
	}
	for i, route := range c.Routes {
		key := element("routes", i)
		c.checkRouteTopic(r, key+".topic", route)
		c.checkRouteSchema(r, key, route)
		r.choice(key+".on_failure", route.OnFailure)
		r.names(key+".event_types", route.EventTypes)
		r.names(key+".require_headers", route.RequireHeaders)
		if route.EventTypes != nil && len(route.EventTypes) == 0 {
			r.addf(key+".event_types", "the list is empty; leave the key out to take any type")
		}
		if earlier := shadowedBy(c.Routes[:i], route); earlier >= 0 && route.Topic != "" {
			r.addf(key, "never used, because the route on line %d takes its events first; move it above that one, or remove it",
				r.lines[element("routes", earlier)])
		}
	}
}

func (c *Config) checkRouteTopic(r *report, key string, route Route) {
	switch {
	case route.Topic == "":
		r.addf(key, "required; name the topic that this route's events go to")
	case route.IsGlob():
		if _, err := path.Match(route.Topic, ""); err != nil || !globPattern.MatchString(route.Topic) {
			r.addf(key, "%q is not a pattern for topic names; use *, ? and [a-z] among letters, digits, dots, dashes and underscores", route.Topic)
		}
	case !r.failed["topic_prefix"]:
		if err := router.CheckTarget(c.TopicPrefix+route.Topic, c.ReservedTopics()); err != nil {
			r.addf(key, "cannot route to %q: %v", c.TopicPrefix+route.Topic, err)
		}
	}
}

func (c *Config) checkRouteSchema(r *report, key string, route Route) {
	if route.Subject == NoSubject {
		for _, setting := range []string{"schema_file", "version", "versions", "message"} {
			if r.has(child(key, setting)) {
				r.addf(child(key, setting), "has no use with `subject: none`; remove one of them")
			}
		}
		return
	}
	c.checkRouteVersions(r, key, route)
	if route.QuotePayload {
		r.addf(key+".quote_payload", "would hide the payload from its schema; it needs `subject: none`")
	}
	if err := router.CheckSubject(route.Subject); err != nil {
		r.addf(key+".subject", "%v", err)
	}
	if c.Registry.URL == "" && (!r.offline || route.SchemaFile == "") {
		r.addf("registry.url", "required, unless every route has `subject: none`")
	}
	if _, err := schemas.TypeOf(route.SchemaFile); err != nil && route.SchemaFile != "" {
		r.addf(key+".schema_file", "%v", err)
	}
}

func (c *Config) checkRouteVersions(r *report, key string, route Route) {
	switch key += ".versions"; {
	case route.Versions == nil:
	case route.Version != 0:
		r.addf(key, "give version or versions, not both")
	case c.Source.Columns.EventVersion == "":
		r.addf(key, "needs source.columns.event_version")
	case len(route.Versions) == 0 || slices.Contains(slices.Collect(maps.Values(route.Versions)), 0):
		r.addf(key, "give each event_version its version in the registry, as in {1: 3, 2: 5}")
	}
}

func (r *report) names(key string, names []string) {
	for i, name := range names {
		if name == "" || name != strings.TrimSpace(name) || strings.Contains(name, ",") {
			r.addf(element(key, i), "%q is not one name; write a list as [First, Second]", name)
		}
	}
}

// shadowedBy gives the index of the earlier route that takes the last of route's events, or -1.
func shadowedBy(earlier []Route, route Route) int {
	left := slices.Clone(route.EventTypes)
	for i, other := range earlier {
		if !coversTopic(other, route) {
			continue
		}
		left = slices.DeleteFunc(left, func(eventType string) bool { return slices.Contains(other.EventTypes, eventType) })
		if len(other.EventTypes) == 0 || len(route.EventTypes) > 0 && len(left) == 0 {
			return i
		}
	}
	return -1
}

// coversTopic reports whether wide surely matches every topic that narrow does.
func coversTopic(wide, narrow Route) bool {
	if wide.Topic == narrow.Topic || wide.Topic == "*" {
		return true
	}
	// Matching one pattern against another's text is sound only when stars take the wildcards.
	if narrow.IsGlob() && (strings.ContainsAny(wide.Topic, "?[") || strings.Contains(narrow.Topic, "[")) {
		return false
	}
	matched, _ := path.Match(wide.Topic, narrow.Topic)
	return matched
}
