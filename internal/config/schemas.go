package config

import (
	"errors"
	"fmt"

	"github.com/outboxrouter/outbox-router/internal/schemas"
)

// SchemaSpecs pairs each route's schema file with the subjects that the route reads.
func (c *Config) SchemaSpecs() ([]schemas.Spec, error) {
	var specs []schemas.Spec
	var problems []error
	fileOf := map[string]string{}
	routes := c.Router().Routes
	for i, route := range c.Routes {
		if route.SchemaFile == "" {
			continue
		}
		subjects := routes[i].Subjects(c.TopicPrefix)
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
