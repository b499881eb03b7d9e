package router

// Names that Debezium's EventRouter gives, and that its consumers rely on.
const (
	EventRouterID   = "id"      // the header with the event's id
	EnvelopePayload = "payload" // the member of an envelope that holds the payload
)
