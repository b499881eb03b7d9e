package router

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/outboxrouter/outbox-router/event"
)

// Decide says what becomes of a row, given the facts. The decision's bytes live in the workspace.
func (r *Router) Decide(row *Row, facts Facts, space *Workspace) Decision {
	var d Decision
	headersErr := space.buildHeaders(row, r.eventRouter, &d)
	if len(row.PartitionKey) <= MaxKeyBytes {
		d.Key = space.keep(row.PartitionKey)
	}
	rt, routeErr := r.route(row, &d)
	if rt != nil && rt.QuoteKey && !row.BareKey && len(d.Key) > 0 {
		if d.Key = space.quoted(d.Key); len(d.Key) > MaxKeyBytes {
			d.Key, d.Holds = nil, false
			headersErr = fmt.Errorf("in quotes the row's partition_key passes the limit of %d bytes", MaxKeyBytes)
		}
	}

	switch err := cmp.Or(r.checkColumns(row), row.Flaw, headersErr); {
	case err != nil:
		d.Refuse(event.InvalidEvent, err)
	case routeErr != nil:
		d.Refuse(event.NoRoute, routeErr)
	default:
		r.admit(rt, row, facts, space, &d)
	}
	return d
}

func (r *Router) checkColumns(row *Row) error {
	switch {
	case len(row.ID) == 0:
		return errors.New("the row has no id; check source.layout and source.columns.id")
	case len(row.EventType) == 0 && !r.typeOptional:
		return errors.New("the row has no event_type; check source.layout and source.columns.event_type")
	case len(row.PartitionKey) == 0:
		return errors.New("the row's partition_key is null or empty; write the key that orders this event, such as the aggregate's id")
	case len(row.PartitionKey) > MaxKeyBytes:
		return fmt.Errorf("the row's partition_key has %d bytes; the limit is %d", len(row.PartitionKey), MaxKeyBytes)
	}
	return nil
}

// route finds the row's route and fills in its topic. An event with no route still holds its key on
// the topic that it names, so that adding the route and replaying keeps order.
func (r *Router) route(row *Row, d *Decision) (*route, error) {
	rt := r.match(row.Topic, row.EventType)
	switch {
	case rt == nil && len(row.Topic) == 0 && len(r.anyType) > 1:
		return nil, fmt.Errorf("the row has no topic, and the routes to both %s and %s take any type; add event type %.100q to one route's event_types",
			r.anyType[0].Topic, r.anyType[1].Topic, row.EventType)
	case rt == nil && len(row.Topic) == 0:
		return nil, fmt.Errorf("the row has no topic, and no route takes event type %.100q; add it to a route's event_types", row.EventType)
	}
	if rt != nil && rt.target != "" {
		d.Topic = rt.target
	} else {
		target := r.prefix + string(row.Topic)
		if err := checkRowTarget(target, r.reserved); err != nil {
			return nil, fmt.Errorf("no event may go to topic %.100q: %w", target, err)
		}
		d.Topic = target
	}
	d.Holds = len(d.Key) > 0 && (rt == nil || !rt.Continue)
	if rt == nil {
		return nil, fmt.Errorf("no route takes topic %q with event type %.100q; add one under routes", row.Topic, row.EventType)
	}
	return rt, nil
}

// admit checks an event against its route, topic and schema.
func (r *Router) admit(rt *route, row *Row, facts Facts, space *Workspace, d *Decision) {
	var payload []byte
	err := rt.checkRequired(row, d)
	tombstone := r.isTombstone(rt, row)
	if err == nil && !tombstone {
		payload, err = rt.payload(row, space)
	}
	if err != nil {
		d.Refuse(event.InvalidEvent, err)
		return
	}

	topicBasis := Basis{KindTopic, d.Topic, rt.target != ""}
	d.Basis = topicBasis
	topic := facts.Topics[d.Topic]
	if topic == nil {
		return
	}
	if topic.Absence != "" {
		d.Refuse(event.Rejected, AbsenceError(topicBasis, topic.Absence))
		return
	}

	if !tombstone && !rt.encode(row, payload, facts, space, d) {
		return
	}
	if rt.CloudEvents {
		r.addCloudEvents(row, space, d)
	}

	d.Basis = topicBasis
	if size := BatchBytes(d.Key, d.Value, d.Headers); topic.MaxBytes > 0 && size > topic.MaxBytes {
		d.Refuse(event.TooLarge, fmt.Errorf("the record takes %d bytes and topic %s allows %d; raise its max.message.bytes", size, d.Topic, topic.MaxBytes))
		return
	}
	d.Action = Publish
}

func (rt *route) checkRequired(row *Row, d *Decision) error {
	for _, name := range rt.RequireHeaders {
		if len(event.HeaderValue(d.Headers, name)) == 0 || name == event.HeaderCorrelationID && d.uncorrelated {
			return fmt.Errorf("the route requires header %s, and the row's headers lack it; write it with the event, or take it out of require_headers", name)
		}
	}
	if rt.CloudEvents && len(row.EventType) == 0 {
		return errors.New("a CloudEvent needs a type, and the row has no event_type; check source.columns.event_type")
	}
	return nil
}

// AbsenceError words the absence of a topic or subject.
func AbsenceError(of Basis, absence string) error {
	return fmt.Errorf("%s %q %s", of.Kind, of.Name, absence)
}
