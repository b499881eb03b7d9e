package router

import (
	"path"
	"slices"
)

// Reaches reports whether a route can send events to a topic. The target is the route's topic with its prefix.
func Reaches(target, topic string, reserved []string) bool {
	if !IsGlob(target) {
		return target == topic
	}
	matched, _ := path.Match(target, topic) // the configuration has refused malformed patterns
	return matched && checkRowTarget(topic, reserved) == nil
}

// Reaches reports whether any of the routes can send events to a topic.
func (o Options) Reaches(topic string) bool {
	return slices.ContainsFunc(o.Routes, func(route Route) bool { return Reaches(o.TopicPrefix+route.Topic, topic, o.Reserved) })
}
