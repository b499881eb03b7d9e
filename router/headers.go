package router

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/schema/strictjson"
)

// buildHeaders fills in the record's headers: the router's own, then the row's. On an error they
// hold what could be read, for the dead letter.
func (w *Workspace) buildHeaders(row *Row, eventRouter bool, d *Decision) error {
	const usualCount = 16
	headers := w.headers.spare(usualCount, headerBlock)
	add := func(name string, value []byte) {
		if len(value) > 0 {
			headers = append(headers, event.Header{Key: name, Value: w.keep(value)})
		}
	}
	eventTime, timeErr := utcTime(row.CreatedAt)
	add(event.HeaderID, row.ID)
	add(event.HeaderType, row.EventType)
	add(event.HeaderVersion, row.EventVersion)
	add(event.HeaderAggregateType, row.AggregateType)
	add(event.HeaderAggregateID, row.AggregateID)
	add(event.HeaderTime, eventTime)
	if row.ReplayCount > 0 {
		add(event.HeaderReplayCount, strconv.AppendInt(nil, int64(row.ReplayCount), 10))
	}
	if row.Edited {
		add(event.HeaderReplayEdited, []byte("true"))
	}

	headers, rowErr := w.appendRowHeaders(headers, row.Headers)
	headers = w.appendPlaced(headers, row.Placed)
	if eventRouter && len(row.ID) > 0 {
		headers = setHeader(headers, headerName{key: EventRouterID}, w.keep(row.ID))
	}
	if len(row.Traceparent) > 0 && event.HeaderValue(headers, event.HeaderTraceparent) == nil {
		add(event.HeaderTraceparent, row.Traceparent)
		if event.HeaderValue(headers, event.HeaderTracestate) == nil {
			add(event.HeaderTracestate, row.Tracestate)
		}
	}

	if traceparent := event.HeaderValue(headers, event.HeaderTraceparent); event.TraceID(traceparent) == nil {
		d.TraceDropped = traceparent != nil
		headers = slices.DeleteFunc(headers, func(h event.Header) bool {
			return h.Key == event.HeaderTraceparent || h.Key == event.HeaderTracestate
		})
	}
	if d.uncorrelated = event.HeaderValue(headers, event.HeaderCorrelationID) == nil; d.uncorrelated {
		add(event.HeaderCorrelationID, row.ID)
	}
	d.Headers = w.headers.claim(headers)
	return cmp.Or(timeErr, rowErr)
}

// appendPlaced keeps each name as it was given, and a NULL as a null, because EventRouter does.
// One that is another spelling of a standard header also appears under the standard name.
func (w *Workspace) appendPlaced(headers []event.Header, placed []Placed) []event.Header {
	for _, column := range placed {
		if column.Envelope {
			continue
		}
		var value []byte
		if column.Text != nil {
			value = w.keep(column.Text)
		}
		standard := event.StandardName(column.Name)
		if standard != column.Name && len(value) > 0 {
			headers = setHeader(headers, headerName{key: standard, respelled: true}, value)
		}
		if value != nil || !filledIn(column.Name) {
			headers = setHeader(headers, headerName{key: column.Name}, value)
		}
	}
	return headers
}

// filledIn holds for the headers that get a value from elsewhere when the row gives none.
func filledIn(name string) bool {
	return name == event.HeaderCorrelationID || name == event.HeaderTraceparent || name == event.HeaderTracestate
}

func utcTime(text []byte) ([]byte, error) {
	if len(text) == 0 {
		return nil, nil
	}
	var t time.Time
	if t.UnmarshalText(text) != nil {
		return nil, errors.New("the row's created_at is not a finite time such as 2027-01-02T10:00:00Z; check source.columns.created_at")
	}
	if text[len(text)-1] == 'Z' {
		return text, nil
	}
	return t.UTC().AppendFormat(nil, time.RFC3339Nano), nil
}

func (w *Workspace) appendRowHeaders(headers []event.Header, object []byte) ([]event.Header, error) {
	if len(object) == 0 || string(object) == "null" {
		return headers, nil
	}
	if len(object) > MaxHeadersBytes {
		return headers, fmt.Errorf("the row's headers take %d bytes; the limit is %d", len(object), MaxHeadersBytes)
	}
	malformed := func() ([]event.Header, error) {
		return headers, errors.New(`the row's headers are not a JSON object such as {"correlation_id": "…"}`)
	}
	w.source = *bytes.NewBuffer(object)
	in := &w.decoder
	in.Reset(&w.source, jsontext.AllowDuplicateNames(true))
	if open, err := in.ReadToken(); err != nil || open.Kind() != '{' {
		return malformed()
	}
	for count := 1; in.PeekKind() != '}'; count++ {
		if count > MaxHeaders {
			return headers, fmt.Errorf("the row has more than %d headers", MaxHeaders)
		}
		quoted, err := in.ReadValue()
		if err != nil {
			return malformed()
		}
		name := w.headerName(quoted)
		value, err := in.ReadValue()
		if err != nil {
			return malformed()
		}
		// An empty correlation id is as good as none.
		if name.reserved || value.Kind() == 'n' || name.key == event.HeaderCorrelationID && string(value) == `""` {
			continue
		}
		headers = setHeader(headers, name, w.headerText(value))
	}
	if _, err := in.ReadToken(); err != nil {
		return malformed()
	}
	if len(bytes.TrimLeft(object[in.InputOffset():], " \t\r\n")) > 0 {
		return malformed()
	}
	return headers, nil
}

// setHeader keeps one header of a name. The standard spelling wins over any other.
func setHeader(headers []event.Header, name headerName, value []byte) []event.Header {
	for i := range headers {
		if headers[i].Key == name.key {
			if !name.respelled {
				headers[i].Value = value
			}
			return headers
		}
	}
	return append(headers, event.Header{Key: name.key, Value: value})
}

// headerText gives a string without its quotes, and any other value as compact JSON.
func (w *Workspace) headerText(value jsontext.Value) []byte {
	if value[0] == '"' {
		w.unquoted = w.unquoted[:0]
		return w.keep(strictjson.Unquote(&w.unquoted, value))
	}
	text, _ := jsontext.AppendFormat(w.spare(len(value)), value, jsontext.AllowDuplicateNames(true)) // the decoder has checked it
	return w.claim(text)
}

type headerName struct {
	key       string
	respelled bool
	reserved  bool
}

// headerName remembers the few names that rows use again and again.
func (w *Workspace) headerName(quoted jsontext.Value) headerName {
	const mostNames, longestName = 256, 128
	if name, known := w.names[string(quoted)]; known {
		return name
	}
	written, _ := jsontext.AppendUnquote(nil, quoted) // the decoder has checked it
	key := event.StandardName(string(written))
	name := headerName{key: key, respelled: key != string(written), reserved: event.Reserved(key)}
	if w.names == nil || len(w.names) == mostNames {
		w.names = map[string]headerName{}
	}
	if len(quoted) <= longestName {
		w.names[string(quoted)] = name
	}
	return name
}
