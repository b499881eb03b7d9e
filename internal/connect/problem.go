package connect

import (
	"regexp"
	"slices"
)

// Problem says why the connector is not running and what to do, or "" if it is.
func (s Status) Problem() string {
	switch s.State() {
	case Running:
		return ""
	case Failed:
		return "it has failed. " + s.next() + " The cause: " + s.Cause()
	case Paused, Stopped:
		return "it is " + s.State() + ", and its slot holds back WAL meanwhile. " + s.next()
	default:
		return "it has no running task yet; if that lasts, see the worker's log"
	}
}

var (
	tooLarge = regexp.MustCompile(`RecordTooLargeException`)
	// Debezium's words, then PostgreSQL's.
	slotLost = regexp.MustCompile(`no longer available on the server|Cannot seek to the last known offset|Unable to obtain valid replication slot|` +
		`removed from the database write-ahead log|` +
		`(can no longer (get changes from|access)|cannot read from logical) replication slot|replication slot "\w+" does not exist|has been invalidated`)
)

// next is the step for a connector that has failed or rests. It quotes no trace, so it may be shown to anyone.
func (s Status) next() string {
	traced := func(cause *regexp.Regexp) bool {
		return slices.ContainsFunc(s.instances(), func(i Instance) bool { return cause.MatchString(i.Trace) })
	}
	switch state := s.State(); {
	case state == Paused || state == Stopped:
		return "Resume it with `curl -X PUT '" + s.url + "/resume'`, and `-u USER` if Connect asks for a login."
	case state != Failed:
		return ""
	case traced(tooLarge):
		return "A row is too large for Kafka, and a restart meets it again. Set `producer.override.max.request.size` in `connect.config`, and the raw topic's " +
			"`max.message.bytes` in `topics.overrides`, above its size. Then run `outbox-router topics apply` and `outbox-router connector apply`; " +
			"see docs/connector.md#a-row-that-is-too-large."
	case traced(slotLost):
		return "Its slot is lost or unusable, which a restart does not mend. Run `outbox-router connector recover`."
	}
	return "Mend the cause, then run `outbox-router connector restart`."
}
