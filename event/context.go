package event

import (
	"cmp"
	"context"
)

// Metadata says where an event comes from. It travels in a context, and then in the event's headers.
type Metadata struct {
	CorrelationID string // shared by all events that one request leads to
	CausationID   string // the event or command that led to this one
	TenantID      string
	Actor         string // who asked for it
	SourceService string
	Traceparent   string // W3C trace context
	Tracestate    string
}

func (m *Metadata) fields() map[string]*string {
	return map[string]*string{
		HeaderCorrelationID: &m.CorrelationID, HeaderCausationID: &m.CausationID, HeaderTenantID: &m.TenantID, HeaderActor: &m.Actor,
		HeaderSourceService: &m.SourceService, HeaderTraceparent: &m.Traceparent, HeaderTracestate: &m.Tracestate,
	}
}

// AsHeaders gives the fields that are set, by their headers' names.
func (m Metadata) AsHeaders() map[string]string {
	headers := map[string]string{}
	for name, field := range m.fields() {
		if *field != "" {
			headers[name] = *field
		}
	}
	return headers
}

type metadataKey struct{}

// MetadataFrom gives the context's metadata, which may be empty.
func MetadataFrom(ctx context.Context) Metadata {
	m, _ := ctx.Value(metadataKey{}).(Metadata)
	return m
}

// WithMetadata lays the fields of m that are set over the context's. Traceparent and Tracestate go as a pair.
func WithMetadata(ctx context.Context, m Metadata) context.Context {
	old := MetadataFrom(ctx)
	if m.Traceparent != "" {
		old.Tracestate = ""
	}
	oldFields := old.fields()
	for name, field := range m.fields() {
		*field = cmp.Or(*field, *oldFields[name])
	}
	return context.WithValue(ctx, metadataKey{}, m)
}

// CausedBy gives the context in which to handle e. An event written in it has e as its cause, and
// e's correlation id, tenant, actor and trace. Only the source service stays the context's own.
func CausedBy(ctx context.Context, e Event) context.Context {
	m := e.Metadata
	m.CorrelationID, m.CausationID, m.SourceService = cmp.Or(e.CorrelationID, e.ID), e.ID, MetadataFrom(ctx).SourceService
	return context.WithValue(ctx, metadataKey{}, m)
}
