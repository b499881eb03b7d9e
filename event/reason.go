package event

// A Reason says why an event became a dead letter. It is the value of the dlq_reason header.
type Reason string

// The reasons.
const (
	Undecodable    Reason = "undecodable"
	InvalidEvent   Reason = "invalid_event"
	NoRoute        Reason = "no_route"
	SchemaNotFound Reason = "schema_not_found"
	InvalidPayload Reason = "invalid_payload"
	TooLarge       Reason = "too_large"
	Rejected       Reason = "rejected"
	Held           Reason = "held"
)

// Reasons lists every Reason.
func Reasons() []Reason {
	return []Reason{Undecodable, InvalidEvent, NoRoute, SchemaNotFound, InvalidPayload, TooLarge, Rejected, Held}
}
