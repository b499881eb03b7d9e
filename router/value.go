package router

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/schema"
)

// isTombstone reports whether a row asks to clear its key. EventRouter sends NULL on as it is even
// when it is not told to, and takes JSON's null for a payload like any other.
func (r *Router) isTombstone(rt *route, row *Row) bool {
	if row.Payload == nil {
		return row.NullPayload && (rt.Tombstones || r.eventRouter && rt.Subject == NoSubject && !row.hasEnvelope())
	}
	if !rt.Tombstones {
		return false
	}
	text := row.Payload
	if !row.BinaryPayload { // in Avro a line feed is the number 5
		text = bytes.Trim(text, " \t\r\n")
	}
	return len(text) == 0 || !r.eventRouter && string(text) == "null"
}

// payload gives what the value is made from.
func (rt *route) payload(row *Row, space *Workspace) ([]byte, error) {
	payload := row.Payload
	switch {
	case payload == nil && !row.NullPayload:
		return nil, errors.New("the row has no payload; check source.columns.payload")
	case payload == nil && !row.hasEnvelope():
		return nil, errors.New("the row's payload is NULL; if that is meant to clear its key, give the route `tombstones: true`")
	case (rt.QuotePayload || row.hasEnvelope()) && !utf8.Valid(payload):
		return nil, errors.New("the payload is not UTF-8, so JSON cannot hold it; remove quote_payload and any envelope placement, " +
			"or set source.payload_encoding to text to keep it as Debezium spells it")
	case payload != nil && rt.QuotePayload:
		payload = space.quoted(payload)
	}
	return space.enveloped(payload, row.Placed), nil
}

// encode fills in the value, or else says in d what is needed or wrong.
func (rt *route) encode(row *Row, payload []byte, facts Facts, space *Workspace, d *Decision) bool {
	if rt.Subject == NoSubject {
		d.Value = space.keep(payload)
		return true
	}
	name, choice, err := rt.contract(row, d.Topic)
	if err != nil {
		d.Basis = Basis{}
		d.Refuse(event.InvalidEvent, err)
		return false
	}
	d.Basis = Basis{KindSubject, name, rt.subjectConfigured}
	subject := facts.Subjects[name]
	if subject == nil {
		return false
	}
	if subject.Absence != "" {
		d.Refuse(event.SchemaNotFound, AbsenceError(d.Basis, subject.Absence))
		return false
	}
	if err := checkVersion(name, subject, choice.Version); err != nil {
		d.MissingVersion = choice.Version
		d.Refuse(event.SchemaNotFound, err)
		return false
	}
	if subject.GoesByEventType() {
		choice.EventType = string(row.EventType)
	}
	value := space.spare(len(payload))
	// No JSON starts with the wire format's zero byte.
	if _, _, notFramed := schema.Unframe(payload); notFramed != nil {
		if value, err = subject.AppendAs(value, payload, choice); subject.Guesses(choice) {
			d.GuessedFor = choice.EventType
		}
	} else {
		value, err = append(value, payload...), subject.Check(payload, choice)
	}
	if err != nil {
		d.Refuse(event.InvalidPayload, err)
		return false
	}
	d.Value, d.Subject = space.claim(value), subject
	return true
}

func checkVersion(name string, subject *schema.Subject, version int) error {
	if version != 0 && subject.Version(version) == nil {
		return fmt.Errorf("subject %q has no version %d; register it, or correct the route", name, version)
	}
	return nil
}

// contract names the subject that a row is held to, and what the route chooses within it.
func (rt *route) contract(row *Row, target string) (string, schema.Choice, error) {
	choice := schema.Choice{Version: rt.Version, Message: rt.Message}
	if rt.Versions != nil {
		if choice.Version = rt.Versions[string(row.EventVersion)]; choice.Version == 0 {
			return "", choice, fmt.Errorf("the route's versions do not list event_version %.20q; add it there", row.EventVersion)
		}
	}
	if rt.fixedSubject != "" {
		return rt.fixedSubject, choice, nil
	}
	if len(row.EventVersion) == 0 && strings.Contains(rt.Subject, versionPlaceholder) {
		return "", choice, fmt.Errorf("the route's subject is %s, and the row has no event_version; check source.columns.event_version", rt.Subject)
	}
	name := SubjectName(rt.Subject, target, string(row.EventType), string(row.EventVersion))
	if err := checkSubjectName(name, rt.Subject); err != nil {
		return "", choice, fmt.Errorf("the row gives subject %.100q: %w", name, err)
	}
	return name, choice, nil
}
