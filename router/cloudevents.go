package router

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/schema"
)

const contentType = "content-type"

// addCloudEvents adds the headers of the Kafka binding's binary mode. Of those, a row may set its own
// source and subject, and its own content type if no schema gives one.
func (r *Router) addCloudEvents(row *Row, space *Workspace, d *Decision) {
	const most = 8
	headers := append(space.headers.spare(len(d.Headers)+most, headerBlock), d.Headers...)
	set := func(name string, value []byte, yields bool) {
		if len(value) > 0 {
			headers = setHeader(headers, headerName{key: name, respelled: yields}, space.keep(value))
		}
	}
	source := r.pipeline
	if service := event.HeaderValue(headers, event.HeaderSourceService); len(service) > 0 {
		source = string(service)
	}
	set("ce_specversion", []byte("1.0"), false)
	set("ce_id", row.ID, false)
	set("ce_source", asPath(source), true)
	set("ce_type", row.EventType, false)
	set("ce_time", event.HeaderValue(headers, event.HeaderTime), false)
	set("ce_subject", row.AggregateID, true)
	set("ce_partitionkey", row.PartitionKey, false)
	set(contentType, []byte(mediaType(d)), d.Subject == nil)
	d.Headers = space.headers.claim(headers)
}

// asPath makes a name a URI reference.
func asPath(name string) []byte {
	path := append(make([]byte, 0, 1+len(name)), '/')
	for _, b := range []byte(name) {
		if 'a' <= b|0x20 && b|0x20 <= 'z' || strings.IndexByte("0123456789-._~", b) >= 0 {
			path = append(path, b)
		} else {
			path = fmt.Appendf(path, "%%%02X", b)
		}
	}
	return path
}

func mediaType(d *Decision) string {
	switch {
	case d.Value == nil:
		return ""
	case d.Subject != nil && d.Subject.Versions[0].Type == schema.Avro:
		return "application/avro"
	case d.Subject != nil && d.Subject.Versions[0].Type == schema.Protobuf:
		return "application/protobuf"
	case d.Subject != nil: // JSON after the schema's id is not application/json
		return "application/octet-stream"
	case jsontext.Value(d.Value).IsValid(jsontext.AllowDuplicateNames(true)):
		return "application/json"
	case utf8.Valid(d.Value) && bytes.IndexByte(d.Value, 0) < 0:
		return "text/plain"
	}
	return "application/octet-stream"
}
