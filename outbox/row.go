package outbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"

	"github.com/google/uuid"

	"github.com/outboxrouter/outbox-router/event"
)

const (
	// The router's limits: past them, a committed event would become a dead letter.
	maxKeyBytes     = 8 << 10
	maxHeaders      = 256
	maxHeadersBytes = 256 << 10

	// With its tenant and type. An entry of PostgreSQL's index holds about 2,700 bytes.
	maxIdempotencyBytes = 2 << 10
)

// A row is an event as the table takes it.
type row struct {
	ID             string `json:"id"`
	AggregateType  string `json:"aggregate_type"`
	AggregateID    string `json:"aggregate_id"`
	Type           string `json:"event_type"`
	Version        int    `json:"event_version"`
	Topic          string `json:"topic"` // never NULL, which some tables refuse; the router reads both alike
	Key            string `json:"partition_key"`
	Payload        string `json:"payload"`
	Headers        string `json:"headers"`
	IdempotencyKey string `json:"idempotency_key,omitempty"`
}

func newRows(ctx context.Context, service string, events []Event) ([]row, error) {
	metadata := event.MetadataFrom(ctx)
	metadata.SourceService = cmp.Or(metadata.SourceService, service)
	rows, keys := make([]row, len(events)), map[string]bool{}
	for i, e := range events {
		r, err := newRow(e, metadata)
		if err == nil && r.IdempotencyKey != "" && keys[r.IdempotencyKey] {
			err = errors.New("an earlier one has the same Type and IdempotencyKey; give each a key of its own")
		}
		if err != nil && len(events) > 1 {
			return nil, fmt.Errorf("%w %.100q at index %d: %w", event.ErrInvalid, e.Type, i, err)
		} else if err != nil {
			return nil, fmt.Errorf("%w %.100q: %w", event.ErrInvalid, e.Type, err)
		}
		r.ID = newID()
		rows[i], keys[r.IdempotencyKey] = r, true
	}
	return rows, nil
}

// newID rises with each call in one process. Its source of randomness cannot fail.
func newID() string { return uuid.Must(uuid.NewV7()).String() }

func newRow(e Event, metadata event.Metadata) (row, error) {
	switch {
	case e.Type == "":
		return row{}, errors.New("it has no Type; name what happened, such as OrderPlaced")
	case e.Key == "":
		return row{}, errors.New("it has no Key; give the one that orders it, such as the aggregate's id")
	case len(e.Key) > maxKeyBytes:
		return row{}, fmt.Errorf("its Key has %d bytes; the limit is %d, so use an id or a hash", len(e.Key), maxKeyBytes)
	case e.Version < 0 || e.Version > math.MaxInt32:
		return row{}, fmt.Errorf("its Version is not from 1 to %d", math.MaxInt32)
	}
	headers, err := mergeHeaders(e, metadata)
	if err != nil {
		return row{}, err
	}
	r := row{
		AggregateType: e.AggregateType, AggregateID: cmp.Or(e.AggregateID, e.Key), Type: e.Type, Version: cmp.Or(e.Version, 1),
		Topic: e.Topic, Key: e.Key,
	}
	if e.IdempotencyKey != "" {
		// Clients choose keys, and one tenant's must not swallow another's event.
		r.IdempotencyKey = url.PathEscape(headers[event.HeaderTenantID]) + "/" + url.PathEscape(e.Type) + "/" + e.IdempotencyKey
		if len(r.IdempotencyKey) > maxIdempotencyBytes {
			return row{}, fmt.Errorf("its IdempotencyKey, tenant and Type have over %d bytes together; use a hash of the key", maxIdempotencyBytes)
		}
	}
	if slices.ContainsFunc(r.texts(), func(text string) bool { return !event.IsText(text) }) {
		return row{}, errors.New("its Type, Key, Topic, AggregateType and AggregateID must be UTF-8 with no NUL")
	}
	if r.Payload, err = marshal(e.Payload); err != nil {
		return row{}, fmt.Errorf("its Payload is not JSON: %w", err)
	}
	if r.Headers, err = marshal(headers); err != nil {
		return row{}, err
	}
	// PostgreSQL adds a space after each colon and comma.
	if len(headers) > maxHeaders || len(r.Headers)+2*len(headers) > maxHeadersBytes {
		return row{}, fmt.Errorf("it has over %d headers, or they take over %d bytes; move data into the Payload", maxHeaders, maxHeadersBytes)
	}
	return r, r.checkSize()
}

func mergeHeaders(e Event, metadata event.Metadata) (map[string]string, error) {
	headers := metadata.AsHeaders()
	for _, name := range slices.Sorted(maps.Keys(e.Headers)) {
		if event.Reserved(name) {
			return nil, fmt.Errorf("only the router sets header %.100q; choose another name", name)
		}
		headers[event.StandardName(name)] = e.Headers[name]
	}
	if e.IdempotencyKey != "" {
		headers[event.HeaderIdempotencyKey] = e.IdempotencyKey
	}
	for name, value := range headers {
		if !event.IsText(name) || !event.IsText(value) {
			return nil, fmt.Errorf("header %.100q must be UTF-8 with no NUL", name)
		}
	}
	return headers, nil
}

func marshal(value any) (string, error) {
	switch raw := value.(type) {
	case nil:
		return "{}", nil
	case []byte:
		value = json.RawMessage(raw)
	}
	text, err := json.Marshal(value)
	if err == nil && !event.IsText(string(text)) {
		err = errors.New("it is not UTF-8")
	}
	return string(text), err
}
