package registry

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/outboxrouter/outbox-router/schema"
)

var (
	// ErrUnknownID is the registry's answer that it has no schema with an id.
	ErrUnknownID = errors.New("the registry has no schema with this id")
	// ErrAmbiguousID means that a value's context must be known in order to decode it.
	ErrAmbiguousID = errors.New("the registry's contexts have different schemas with this id")
	// ErrUndecodable marks a value that another try will not decode either.
	ErrUndecodable = errors.New("the value cannot be decoded")
)

// ByID reads the schema with an id. Each context has its own ids, and the subject, which may be
// empty, says only which context is meant. An error other than ErrUnknownID is no answer to trust.
func (r *Reader) ByID(ctx context.Context, id int, subject string) (*schema.Version, error) {
	if id > math.MaxInt32 { // a registry would not even parse the path
		return nil, fmt.Errorf("schema id %d: %w", id, ErrUnknownID)
	}
	lookUp := ctx
	if contextOf(subject) != "" {
		lookUp = sr.WithParams(ctx, sr.Subject(contextOf(subject)))
	}
	registered, err := r.client.SchemaByID(lookUp, id)
	if response, ok := errors.AsType[*sr.ResponseError](err); ok && response.ErrorCode == sr.ErrSchemaNotFound.Code {
		if err := r.checkNotEmpty(ctx); err != nil {
			return nil, err
		}
		return nil, fmt.Errorf("schema id %d: %w", id, ErrUnknownID)
	}
	if err != nil {
		return nil, Explain(err)
	}
	version, err := r.compile(ctx, subject, sr.SubjectSchema{ID: id, Schema: registered})
	if err != nil {
		return nil, Explain(err)
	}
	return &version, nil
}

// A Decoder reads values in the wire format, and keeps the schemas that they name.
// It is safe for concurrent use.
type Decoder struct {
	reader   *Reader
	versions sync.Map // from contextID to *schema.Version
}

type contextID struct {
	context string
	id      int
}

// NewDecoder returns a decoder that knows no schema yet.
func NewDecoder(reader *Reader) *Decoder { return &Decoder{reader: reader} }

// AppendJSON adds a value to dst as plain JSON. The subject is as for ByID, or AnyContext.
// An error other than ErrUndecodable is not the value's fault, and worth another try.
func (d *Decoder) AppendJSON(ctx context.Context, dst, framed []byte, subject string) ([]byte, error) {
	id, body, err := schema.Unframe(framed)
	if err != nil {
		return dst, fmt.Errorf("%w: %w", ErrUndecodable, err)
	}
	version, err := d.version(ctx, id, subject)
	if errors.Is(err, ErrUnknownID) {
		return dst, fmt.Errorf("%w: %w", ErrUndecodable, err)
	}
	if err != nil {
		return dst, err
	}
	if dst, err = version.AppendJSON(dst, body); err != nil {
		return dst, fmt.Errorf("%w with schema id %d: %w", ErrUndecodable, id, err)
	}
	return dst, nil
}

func (d *Decoder) version(ctx context.Context, id int, subject string) (*schema.Version, error) {
	key := contextID{contextOf(subject), id}
	if known, ok := d.versions.Load(key); ok {
		return known.(*schema.Version), nil
	}
	if subject == AnyContext {
		var err error
		if subject, err = d.reader.contextWith(ctx, id); err != nil {
			return nil, err
		}
	}
	version, err := d.reader.ByID(ctx, id, subject)
	if err == nil {
		d.versions.Store(key, version)
	}
	return version, err
}
