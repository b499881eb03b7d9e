package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/twmb/franz-go/pkg/sr"
)

// AnyContext stands for the subject of a value whose context is not known.
const AnyContext = ":.*:"

// contextWith finds the context, as a subject starts with it, in which to read an id. A value read
// with another context's schema may well decode, and be wrong.
func (r *Reader) contextWith(ctx context.Context, id int) (string, error) {
	names, err := r.client.Contexts(ctx)
	if err != nil && !notForUs(err) {
		return "", Explain(err)
	}
	if names = slices.DeleteFunc(names, func(name string) bool { return name == "." }); len(names) == 0 {
		return "", nil
	}
	var first, text, prefix string
	for _, name := range append([]string{"."}, names...) {
		qualifier := ":" + name + ":"
		registered, err := r.client.SchemaByID(sr.WithParams(ctx, sr.Subject(qualifier)), id)
		switch {
		case notForUs(err):
		case err != nil:
			return "", Explain(err)
		case first == "":
			if first, text = name, registered.Schema; name != "." {
				prefix = qualifier
			}
		case registered.Schema != text:
			return "", fmt.Errorf("schema id %d, in %q and %q: %w", id, first, name, ErrAmbiguousID)
		}
	}
	return prefix, nil
}

// notForUs reports whether the registry has no such thing, or none for this account.
func notForUs(err error) bool {
	response, ok := errors.AsType[*sr.ResponseError](err)
	return ok && (aboutTheRequest(response.StatusCode) || response.StatusCode == http.StatusMethodNotAllowed || response.StatusCode == http.StatusNotImplemented)
}
