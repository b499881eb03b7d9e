package letters

import (
	"context"
	"errors"

	"github.com/outboxrouter/outbox-router/schema/registry"
)

// ErrNoRegistry is Payload's answer to a value that needs a decoder when there is none.
var ErrNoRegistry = errors.New("the value is in the registry's wire format, and no registry is configured")

// Payload gives the value of a consumed record as JSON. Only the wire format starts with a zero
// byte; any other value comes back as it is. The decoder may be nil, and the subject is as for it.
func Payload(ctx context.Context, decoder *registry.Decoder, value []byte, subject string) ([]byte, error) {
	switch {
	case len(value) == 0 || value[0] != 0:
		return value, nil
	case decoder == nil:
		return nil, ErrNoRegistry
	}
	return decoder.AppendJSON(ctx, nil, value, subject)
}
