package config

import (
	"slices"

	"github.com/outboxrouter/outbox-router/router"
)

// Router gives the routing options.
func (c *Config) Router() router.Options {
	options := router.Options{
		TopicPrefix: c.TopicPrefix, Reserved: c.ReservedTopics(),
		Pipeline: c.Name, TypeOptional: c.typeOptional(), EventRouter: c.Source.Layout == LayoutEventRouter,
	}
	for _, route := range c.Routes {
		options.Routes = append(options.Routes, router.Route{
			Topic: route.Topic, EventTypes: route.EventTypes, Subject: route.Subject,
			RequireHeaders: route.RequireHeaders, Continue: route.OnFailure == Continue,
			Version: int(route.Version), Versions: route.versions(), Message: route.Message,
			Tombstones: route.Tombstones, CloudEvents: route.CloudEvents, QuoteKey: route.QuoteKey, QuotePayload: route.QuotePayload,
		})
	}
	return options
}

func (r Route) versions() map[string]int {
	if r.Versions == nil {
		return nil
	}
	versions := map[string]int{}
	for eventVersion, version := range r.Versions {
		versions[eventVersion] = int(version)
	}
	return versions
}

// NeedsRegistry reports whether any route checks its payloads.
func (c *Config) NeedsRegistry() bool {
	return slices.ContainsFunc(c.Routes, func(route Route) bool { return route.Subject != router.NoSubject })
}
