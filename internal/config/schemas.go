package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/outboxrouter/outbox-router/internal/schemas"
	"github.com/outboxrouter/outbox-router/router"
)

// SchemaSpecs pairs each route's schema file with the subjects that the route reads.
func (c *Config) SchemaSpecs() ([]schemas.Spec, error) {
	var specs []schemas.Spec
	var problems []error
	fileOf := map[string]string{}
	for i, route := range c.Routes {
		if route.SchemaFile == "" {
			continue
		}
		subjects := c.subjectsOf(route)
		if len(subjects) == 0 {
			problems = append(problems, fmt.Errorf("routes[%d]: the subject %s depends on the event, so %s has no one place to go; "+
				"give the route a literal topic, event_types or subject", i, route.Subject, route.SchemaFile))
		}
		for _, subject := range subjects {
			switch file, taken := fileOf[subject]; {
			case !taken:
				fileOf[subject] = route.SchemaFile
				specs = append(specs, schemas.Spec{Subject: subject, File: route.SchemaFile})
			case file != route.SchemaFile:
				problems = append(problems, fmt.Errorf("routes[%d]: both %s and %s would go to the subject %s; "+
					"give each event type its own, with a subject such as \"{topic}-{event_type}\"", i, file, route.SchemaFile, subject))
			}
		}
	}
	return specs, errors.Join(problems...)
}

// subjectsOf is empty if the configuration alone does not settle the route's subjects.
func (c *Config) subjectsOf(route Route) []string {
	const unknown = "\x00"
	topic, eventTypes := c.TopicPrefix+route.Topic, route.EventTypes
	if route.IsGlob() {
		topic = unknown
	}
	if len(eventTypes) == 0 {
		eventTypes = []string{unknown}
	}
	subjects := make([]string, len(eventTypes))
	for i, eventType := range eventTypes {
		if subjects[i] = router.SubjectName(route.Subject, topic, eventType, unknown); strings.Contains(subjects[i], unknown) {
			return nil
		}
	}
	return subjects
}
