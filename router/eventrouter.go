package router

import (
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Names that Debezium's EventRouter gives, and that its consumers rely on.
const (
	EventRouterID   = "id"      // the header with the event's id
	EnvelopePayload = "payload" // the member of an envelope that holds the payload
)

// enveloped puts the payload into an object with the columns that are placed there, if any are.
func (w *Workspace) enveloped(payload []byte, placed []Placed) []byte {
	var envelope []byte
	for _, column := range placed {
		if !column.Envelope {
			continue
		}
		if envelope == nil {
			envelope = append(w.spare(2*len(payload)), `{"`+EnvelopePayload+`":`...)
			switch {
			case payload == nil:
				envelope = append(envelope, "null"...)
			case jsontext.Value(payload).IsValid(jsontext.AllowDuplicateNames(true)):
				envelope = append(envelope, payload...)
			default:
				envelope = appendQuoted(envelope, payload)
			}
		}
		envelope = append(append(appendQuoted(append(envelope, ','), []byte(column.Name)), ':'), column.JSON...)
	}
	if envelope == nil {
		return payload
	}
	return w.claim(append(envelope, '}'))
}

func (w *Workspace) quoted(text []byte) []byte {
	return w.claim(appendQuoted(w.spare(2*len(text)), text))
}

// appendQuoted escapes exactly as Kafka Connect's JsonConverter does, since a key's bytes choose its partition.
func appendQuoted(dst, text []byte) []byte {
	const escaped, escapes = "\"\\\b\t\n\f\r", `"\btnfr`
	dst = append(dst, '"')
	for _, r := range string(text) {
		switch short := strings.IndexRune(escaped, r); {
		case short >= 0:
			dst = append(dst, '\\', escapes[short])
		case r < ' ':
			dst = fmt.Appendf(dst, `\u%04X`, r)
		case utf16.RuneLen(r) == 2:
			high, low := utf16.EncodeRune(r)
			dst = fmt.Appendf(dst, `\u%04X\u%04X`, high, low)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '"')
}
