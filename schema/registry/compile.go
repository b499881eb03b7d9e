package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/avro"
	"github.com/outboxrouter/outbox-router/schema/jsonschema"
	"github.com/outboxrouter/outbox-router/schema/protobuf"
)

var errReferenceGone = errors.New("the schema cannot be used, because a schema that it references is gone; restore that, or register a version without it")

// compile turns a registered schema into a version. One that we cannot use is an answer, not an error.
func (r *Reader) compile(ctx context.Context, subject string, registered sr.SubjectSchema) (schema.Version, error) {
	version := schema.Version{Number: registered.Version, ID: registered.ID, Type: schema.Type(registered.Type.String()), Text: registered.Schema.Schema}
	references, err := r.Resolve(ctx, subject, registered.References)
	if response, ok := errors.AsType[*sr.ResponseError](err); ok && response.StatusCode == http.StatusNotFound && response.ErrorCode != 0 {
		version.Unusable = fmt.Errorf("%w: %w", errReferenceGone, err)
		return version, nil
	}
	if err != nil {
		return version, err
	}
	if version.Codec, err = Compile(version.Type, registered.Schema.Schema, references); err != nil {
		version.Codec, version.Unusable = nil, fmt.Errorf("the schema cannot be used, so register a corrected version: %w", err)
	}
	return version, nil
}

// references fetches what a subject's schema imports, each after its own imports. As in Confluent's
// serializers, the first use of a name settles which schema it means.
func (r *Reader) references(ctx context.Context, subject string, direct []sr.SchemaReference, seen map[string]bool) ([]schema.Reference, error) {
	var all []schema.Reference
	for _, reference := range direct {
		if seen[reference.Name] {
			continue
		}
		seen[reference.Name] = true
		reference.Subject = InContextOf(subject, reference.Subject)
		registered, err := r.client.SchemaByVersion(ctx, reference.Subject, reference.Version)
		if err != nil {
			return nil, err
		}
		indirect, err := r.references(ctx, reference.Subject, registered.References, seen)
		if err != nil {
			return nil, err
		}
		all = append(append(all, indirect...), schema.Reference{Name: reference.Name, Text: registered.Schema.Schema})
	}
	return all, nil
}

// Resolve fetches all that a schema of the subject reaches through these references.
func (r *Reader) Resolve(ctx context.Context, subject string, direct []sr.SchemaReference) ([]schema.Reference, error) {
	return r.references(ctx, subject, direct, map[string]bool{})
}

// InContextOf names a subject as a reference from the parent subject means it: in the parent's
// context, unless it has its own.
func InContextOf(parent, subject string) string {
	if contextOf(subject) != "" {
		return subject
	}
	return contextOf(parent) + subject
}

// contextOf is the ":.context:" with which a subject starts, or "".
func contextOf(subject string) string {
	if !strings.HasPrefix(subject, ":.") {
		return ""
	}
	name, _, _ := strings.Cut(subject[1:], ":")
	return ":" + name + ":"
}

// Compile builds the codec for a schema of any type.
func Compile(kind schema.Type, text string, references []schema.Reference) (schema.Codec, error) {
	switch kind {
	case schema.Avro:
		return avro.Compile(text, references)
	case schema.JSONSchema:
		return jsonschema.Compile(text, references)
	case schema.Protobuf:
		return protobuf.Compile(text, references)
	}
	return nil, fmt.Errorf("schemas of type %s are not supported; use Avro, JSON Schema or Protobuf", kind)
}
