package event

// The reasons that only a consumer gives.
const (
	HandlerFailed    Reason = "handler_failed"
	HandlerPanicked  Reason = "handler_panicked"
	RetriesExhausted Reason = "retries_exhausted"
)

// ConsumerReasons lists the reasons of a consumer's letters.
func ConsumerReasons() []Reason {
	return []Reason{Undecodable, InvalidEvent, HandlerFailed, HandlerPanicked, RetriesExhausted}
}
