// Package event holds what both ends of the pipeline agree on: header names and dead-letter reasons.
package event

import "strings"

// A Header is one Kafka record header. Its value is UTF-8 text.
type Header struct {
	Key   string
	Value []byte
}

// Headers that the router sets from a row's columns, or on a replay. A row's headers cannot set them.
const (
	HeaderID            = "event_id"
	HeaderType          = "event_type"
	HeaderVersion       = "event_version"
	HeaderAggregateType = "aggregate_type"
	HeaderAggregateID   = "aggregate_id"
	HeaderTime          = "event_time"
	HeaderReplayCount   = "replay_count"
	HeaderReplayEdited  = "replay_edited"
)

// Headers that an application sets, under these names or their usual other spellings.
const (
	HeaderCorrelationID  = "correlation_id"
	HeaderCausationID    = "causation_id"
	HeaderTenantID       = "tenant_id"
	HeaderSourceService  = "source_service"
	HeaderActor          = "actor"
	HeaderCommandID      = "command_id"
	HeaderIdempotencyKey = "idempotency_key"
	HeaderTraceparent    = "traceparent"
	HeaderTracestate     = "tracestate"
)

// StandardName maps a spelling such as correlationId or X-Correlation-Id to the name that records
// carry. Any other name comes back as it is.
func StandardName(name string) string {
	bare := strings.TrimPrefix(strings.ReplaceAll(strings.ToLower(name), "_", "-"), "x-")
	switch strings.ReplaceAll(bare, "-", "") {
	case "correlationid":
		return HeaderCorrelationID
	case "causationid":
		return HeaderCausationID
	case "tenantid":
		return HeaderTenantID
	case "sourceservice":
		return HeaderSourceService
	case "actor":
		return HeaderActor
	case "commandid":
		return HeaderCommandID
	case "idempotencykey":
		return HeaderIdempotencyKey
	case "traceparent":
		return HeaderTraceparent
	case "tracestate":
		return HeaderTracestate
	}
	return name
}

// Reserved reports whether only the router may set a header of this name.
func Reserved(name string) bool {
	switch name = strings.ToLower(name); name {
	case HeaderID, HeaderType, HeaderVersion, HeaderAggregateType, HeaderAggregateID, HeaderTime, HeaderReplayCount, HeaderReplayEdited:
		return true
	}
	return strings.HasPrefix(name, "dlq_") || strings.HasPrefix(name, "__")
}

// HeaderValue returns the value of the named header, or nil.
func HeaderValue(headers []Header, name string) []byte {
	for i := range headers {
		if headers[i].Key == name {
			return headers[i].Value
		}
	}
	return nil
}
