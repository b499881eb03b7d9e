package config

import (
	"slices"

	"github.com/outboxrouter/outbox-router/router"
)

// Router gives the routing options.
func (c *Config) Router() router.Options {
	options := router.Options{TopicPrefix: c.TopicPrefix, Reserved: c.ReservedTopics()}
	for _, route := range c.Routes {
		options.Routes = append(options.Routes, router.Route{
			Topic: route.Topic, EventTypes: route.EventTypes, Subject: route.Subject,
			RequireHeaders: route.RequireHeaders, Continue: route.OnFailure == Continue,
		})
	}
	return options
}

// NeedsRegistry reports whether any route checks its payloads.
func (c *Config) NeedsRegistry() bool {
	return slices.ContainsFunc(c.Routes, func(route Route) bool { return route.Subject != router.NoSubject })
}
