package schemas

import (
	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/registry"
)

// Subject builds a subject from a schema file, without a registry. Its one version is schema.FromFile.
func Subject(name, path string) (*schema.Subject, error) {
	file, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	version := schema.Version{Number: schema.FromFile, Type: schema.Type(file.Type.String()), Text: file.Schema}
	version.Codec, err = registry.Compile(version.Type, version.Text, nil)
	return &schema.Subject{Name: name, Versions: []schema.Version{version}}, err
}
