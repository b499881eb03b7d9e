package schemas

import (
	"fmt"

	"github.com/outboxrouter/outbox-router/schema"
)

// Subject builds a subject from a schema file and the files that it imports, without a registry.
// Its one version is schema.FromFile.
func Subject(name, path string) (*schema.Subject, error) {
	f, err := newLoader().load(path)
	if err != nil {
		return nil, err
	}
	codec, err := f.compile(func(importer *file, wanted imported) ([]schema.Reference, error) {
		return nil, fmt.Errorf("%s uses %s, which no file near it defines; without a registry it must be a file", importer.path, wanted.name)
	})
	if err != nil {
		return nil, err
	}
	version := schema.Version{Number: schema.FromFile, Type: schema.Type(f.kind.String()), Text: f.text, Codec: codec}
	return &schema.Subject{Name: name, Versions: []schema.Version{version}}, nil
}
