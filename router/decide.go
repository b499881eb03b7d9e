package router

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/outboxrouter/outbox-router/event"
)

// Decide says what becomes of a row, given the facts. The decision's bytes live in the workspace.
func (r *Router) Decide(row *Row, facts Facts, space *Workspace) Decision {
	var d Decision
	headersErr := space.buildHeaders(row, &d)
	if len(row.PartitionKey) <= MaxKeyBytes {
		d.Key = space.keep(row.PartitionKey)
	}
	rt, routeErr := r.route(row, &d)

	switch err := cmp.Or(checkColumns(row), headersErr); {
	case err != nil:
		d.Refuse(event.InvalidEvent, err)
	case routeErr != nil:
		d.Refuse(event.NoRoute, routeErr)
	default:
		rt.admit(row, facts, space, &d)
	}
	return d
}

func checkColumns(row *Row) error {
	switch {
	case len(row.ID) == 0:
		return errors.New("the row has no id")
	case len(row.EventType) == 0:
		return errors.New("the row has no event_type")
	case len(row.PartitionKey) == 0:
		return errors.New("the row's partition_key is null or empty; write the key that orders this event, such as the aggregate's id")
	case len(row.PartitionKey) > MaxKeyBytes:
		return fmt.Errorf("the row's partition_key has %d bytes; the limit is %d", len(row.PartitionKey), MaxKeyBytes)
	case row.Payload == nil:
		return errors.New("the row has no payload")
	}
	return nil
}

// route finds the row's route and fills in its topic. An event with no route still holds its key on
// the topic that it names, so that adding the route and replaying keeps order.
func (r *Router) route(row *Row, d *Decision) (*route, error) {
	rt := r.match(row.Topic, row.EventType)
	if rt == nil && len(row.Topic) == 0 {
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
func (rt *route) admit(row *Row, facts Facts, space *Workspace, d *Decision) {
	for _, name := range rt.RequireHeaders {
		if len(event.HeaderValue(d.Headers, name)) == 0 {
			d.Refuse(event.InvalidEvent, fmt.Errorf("the route requires header %s, and the row's headers lack it", name))
			return
		}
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

	if !rt.encode(row, facts, space, d) {
		return
	}

	d.Basis = topicBasis
	if size := BatchBytes(d.Key, d.Value, d.Headers); topic.MaxBytes > 0 && size > topic.MaxBytes {
		d.Refuse(event.TooLarge, fmt.Errorf("the record takes %d bytes and topic %s allows %d; raise its max.message.bytes", size, d.Topic, topic.MaxBytes))
		return
	}
	d.Action = Publish
}

// encode fills in the value, or else says in d what is needed or wrong.
func (rt *route) encode(row *Row, facts Facts, space *Workspace, d *Decision) bool {
	if rt.Subject == NoSubject {
		d.Value = space.keep(row.Payload)
		return true
	}
	name, err := rt.subject(row, d.Topic)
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
	value, err := subject.Append(space.spare(len(row.Payload)), row.Payload)
	if err != nil {
		d.Refuse(event.InvalidPayload, err)
		return false
	}
	d.Value = space.claim(value)
	return true
}

func (rt *route) subject(row *Row, target string) (string, error) {
	if rt.fixedSubject != "" {
		return rt.fixedSubject, nil
	}
	if len(row.EventVersion) == 0 && strings.Contains(rt.Subject, versionPlaceholder) {
		return "", fmt.Errorf("the route's subject is %s, and the row has no event_version", rt.Subject)
	}
	name := SubjectName(rt.Subject, target, string(row.EventType), string(row.EventVersion))
	if err := checkSubjectName(name, rt.Subject); err != nil {
		return "", fmt.Errorf("the row gives subject %.100q: %w", name, err)
	}
	return name, nil
}

// AbsenceError words the absence of a topic or subject.
func AbsenceError(of Basis, absence string) error {
	return fmt.Errorf("%s %q %s", of.Kind, of.Name, absence)
}
