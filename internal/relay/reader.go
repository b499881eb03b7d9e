package relay

import (
	"cmp"
	"context"
	"errors"

	"github.com/outboxrouter/outbox-router/router"
	"github.com/outboxrouter/outbox-router/router/deadletter"
	"github.com/outboxrouter/outbox-router/router/debezium"
)

// A RawReader decodes raw records as a round would, and decides nothing. It serves one goroutine,
// and may be used while rounds run.
type RawReader struct {
	relay  *Relay
	known  *view
	worker worker
}

// NewRawReader returns a reader.
func (r *Relay) NewRawReader() *RawReader { return &RawReader{relay: r, known: r.facts.view()} }

// Read gives a change that is valid until the next call, or nil for a record that is undecodable.
// It fails if that cannot be told, because the registry does not answer.
func (r *RawReader) Read(ctx context.Context, value []byte) (*debezium.Change, error) {
	input := Input{Format: deadletter.RawRecord, Value: value}
	for asked := false; ; asked = true {
		err := r.relay.decode(&r.worker, r.known, &input)
		if err == nil {
			return &r.worker.change, nil
		}
		missing, needsSchema := errors.AsType[*debezium.SchemaError](err)
		switch {
		case !needsSchema || missing.Absence != "":
			return nil, nil
		case asked:
			return nil, cmp.Or(r.relay.facts.outage(missing.Basis), err)
		}
		r.relay.readAll(ctx, []router.Basis{missing.Basis})
		r.known = r.relay.facts.view()
	}
}
