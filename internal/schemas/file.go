// Package schemas reads the schema files that routes name, and checks and registers them.
package schemas

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/outboxrouter/outbox-router/internal/textfile"
	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/avro"
	"github.com/outboxrouter/outbox-router/schema/jsonschema"
	"github.com/outboxrouter/outbox-router/schema/protobuf"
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
	case ".proto":
		return sr.TypeProtobuf, nil
	}
	return 0, fmt.Errorf("%q must end in .avsc for Avro, .json for JSON Schema or .proto for Protobuf", path)
}

// A file is one schema file.
type file struct {
	path    string
	kind    sr.SchemaType
	text    string
	name    string // what it calls itself: an Avro full name or an $id
	imports []imported
}

// An imported schema is another file, or else the latest version of a subject.
type imported struct {
	name    string // as the importer writes it
	subject string
	file    *file
}

// readFile gives a file's schema without what editors change, so that saving it again is no new version.
func readFile(path string) (*file, error) {
	kind, err := TypeOf(path)
	if err != nil {
		return nil, err
	}
	data, err := textfile.Read(path, maxFileMiB)
	if err != nil {
		return nil, err
	}
	if !utf8.Valid(data) || slices.Contains(data, 0) {
		return nil, fmt.Errorf("%s is not in UTF-8, and has no byte order mark to say what it is in; save it as UTF-8", path)
	}
	f := &file{path: path, kind: kind}
	if kind == sr.TypeProtobuf {
		f.text = strings.TrimRight(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), " \t\n") + "\n"
	} else if f.text, err = compact(data); err != nil {
		return nil, fmt.Errorf("%s is not JSON: %w", path, err)
	}
	var names []string
	switch kind {
	case sr.TypeAvro:
		f.name, names, err = avro.Outline(f.text)
	case sr.TypeJSON:
		f.name, names, err = jsonschema.Outline(f.text)
	case sr.TypeProtobuf:
		names, err = protobuf.Imports(f.text)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for _, name := range names {
		f.imports = append(f.imports, imported{name: name, subject: subjectFor(name)})
	}
	return f, nil
}

func compact(data []byte) (string, error) {
	var text jsontext.Value
	err := json.Unmarshal(data, &text)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return "", fmt.Errorf("line %d: %w", 1+strings.Count(string(data[:min(int(syntax.ByteOffset), len(data))]), "\n"), syntax.Err)
	}
	if err == nil {
		err = text.Compact()
	}
	return string(text), err
}

// subjectFor names an import's subject as Confluent's serializers do, but for a path's leading dots.
func subjectFor(name string) string {
	for strings.HasPrefix(name, "./") || strings.HasPrefix(name, "../") {
		_, name, _ = strings.Cut(name, "/")
	}
	return name
}

// A fetcher gives an import that is no file, after all that it imports itself.
type fetcher func(importer *file, wanted imported) ([]schema.Reference, error)

func (f *file) compile(fetch fetcher) (schema.Codec, error) {
	var references []schema.Reference
	if err := f.collect(fetch, &references); err != nil {
		return nil, err
	}
	codec, err := registry.Compile(schema.Type(f.kind.String()), f.text, references)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.path, err)
	}
	return codec, nil
}

// collect adds what a file imports to the references, each once and after its own imports.
func (f *file) collect(fetch fetcher, references *[]schema.Reference) (err error) {
	named := func(name string) int {
		return slices.IndexFunc(*references, func(r schema.Reference) bool { return r.Name == name })
	}
	for _, wanted := range f.imports {
		var found []schema.Reference
		switch at := named(wanted.name); {
		case wanted.file == nil:
			found, err = fetch(f, wanted)
		case at < 0:
			found, err = []schema.Reference{{Name: wanted.name, Text: wanted.file.text}}, wanted.file.collect(fetch, references)
		case (*references)[at].Text != wanted.file.text:
			return fmt.Errorf("%s: %s is %s here and another schema elsewhere, but a registry knows a reference by its name alone; rename one",
				f.path, wanted.name, wanted.file.path)
		}
		if err != nil {
			return err
		}
		for _, reference := range found {
			if named(reference.Name) < 0 {
				*references = append(*references, reference)
			}
		}
	}
	return nil
}
