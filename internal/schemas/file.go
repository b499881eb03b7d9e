// Package schemas registers the schema files that routes name.
package schemas

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/outboxrouter/outbox-router/internal/textfile"
	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/registry"
)

const maxFileMiB = 4

// TypeOf tells a schema file's type from its name.
func TypeOf(path string) (sr.SchemaType, error) {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".avsc":
		return sr.TypeAvro, nil
	case ".json":
		return sr.TypeJSON, nil
	}
	return 0, fmt.Errorf("%q must end in .avsc for Avro or .json for JSON Schema", path)
}

// ReadFile gives a file's schema without its white space, so that reformatting is no new version.
func ReadFile(path string) (sr.Schema, error) {
	schemaType, err := TypeOf(path)
	if err != nil {
		return sr.Schema{}, err
	}
	data, err := textfile.Read(path, maxFileMiB)
	if err != nil {
		return sr.Schema{}, err
	}
	var text jsontext.Value
	if err = json.Unmarshal(data, &text); err == nil {
		err = text.Compact()
	}
	if err != nil {
		return sr.Schema{}, fmt.Errorf("%s is not JSON in UTF-8: %w", path, err)
	}
	// Once registered, a schema that the router cannot use would turn events into dead letters.
	if _, err := registry.Compile(schema.Type(schemaType.String()), string(text), nil); err != nil {
		return sr.Schema{}, fmt.Errorf("%s: %w", path, err)
	}
	return sr.Schema{Schema: string(text), Type: schemaType}, nil
}
