package router

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/schema"
)

// Options is the routing part of the configuration.
type Options struct {
	Routes      []Route
	TopicPrefix string
	Reserved    []string // the source and dead-letter topics

	Pipeline     string // the source of a CloudEvent that names no service
	TypeOptional bool   // a row need not have an event type
	EventRouter  bool   // records also get what Debezium's EventRouter gives them
}

// A Route admits events to a topic.
type Route struct {
	Topic          string   // without the prefix; may be a glob
	EventTypes     []string // none means any
	Subject        string   // a template, or NoSubject
	RequireHeaders []string
	Continue       bool // a dead letter does not hold its key

	Version  int            // the only version of the subject to write with
	Versions map[string]int // or that version, by event_version
	Message  string         // the Protobuf message, or the record of an Avro union

	Tombstones   bool // an empty payload clears its key
	CloudEvents  bool
	QuoteKey     bool // as a JSON string
	QuotePayload bool
}

// A Router is a compiled list of routes. It never changes, so it is safe for concurrent use.
type Router struct {
	prefix   string
	reserved []string
	routes   []*route
	literal  map[string][]*route // by topic, without the prefix
	globs    []*route
	byType   map[string]*route // for rows with no topic, like anyType
	anyType  []*route

	pipeline                  string
	typeOptional, eventRouter bool
}

type route struct {
	Route
	rank              int
	target            string // empty under a glob
	fixedSubject      string // empty if the name depends on the row
	subjectConfigured bool
}

// New compiles routes that have passed CheckTarget and CheckSubject.
func New(options Options) *Router {
	r := &Router{
		prefix: options.TopicPrefix, reserved: options.Reserved, literal: map[string][]*route{}, byType: map[string]*route{},
		pipeline: options.Pipeline, typeOptional: options.TypeOptional, eventRouter: options.EventRouter,
	}
	for rank, given := range options.Routes {
		rt := compile(given, rank, options.TopicPrefix)
		r.routes = append(r.routes, rt)
		if rt.target == "" {
			r.globs = append(r.globs, rt)
			continue
		}
		r.literal[rt.Topic] = append(r.literal[rt.Topic], rt)
		if len(rt.EventTypes) == 0 {
			r.anyType = append(r.anyType, rt)
		}
		for _, eventType := range rt.EventTypes {
			r.byType[eventType] = cmp.Or(r.byType[eventType], rt)
		}
	}
	return r
}

// IsGlob reports whether a route's topic is a pattern.
func IsGlob(topic string) bool { return strings.ContainsAny(topic, `*?[\`) }

func compile(given Route, rank int, prefix string) *route {
	rt := &route{Route: given, rank: rank}
	if !IsGlob(given.Topic) {
		rt.target = prefix + given.Topic
	}
	rt.RequireHeaders = nil
	for _, name := range given.RequireHeaders {
		rt.RequireHeaders = append(rt.RequireHeaders, event.StandardName(name))
	}
	subjects := given.Subjects(prefix)
	if rt.subjectConfigured = len(subjects) > 0; rt.subjectConfigured && !strings.Contains(given.Subject, typePlaceholder) {
		rt.fixedSubject = subjects[0]
	}
	return rt
}

func (rt *route) takes(eventType []byte) bool {
	return len(rt.EventTypes) == 0 || slices.ContainsFunc(rt.EventTypes, func(t string) bool { return t == string(eventType) })
}

func (rt *route) covers(topic string) bool {
	matched, _ := path.Match(rt.Topic, topic) // the configuration has refused malformed patterns
	return matched
}

// match finds the first route for a row's topic and type, or nil.
func (r *Router) match(topic, eventType []byte) *route {
	if len(topic) == 0 {
		return r.matchType(eventType)
	}
	var first *route
	for _, rt := range r.literal[string(topic)] {
		if rt.takes(eventType) {
			first = rt
			break
		}
	}
	for _, rt := range r.globs {
		if first != nil && first.rank < rt.rank {
			break
		}
		if rt.takes(eventType) && rt.covers(string(topic)) {
			return rt
		}
	}
	return first
}

// matchType finds the route for a row with no topic: the first that lists its type, or else the
// only one that takes any type. Among several of those, their order would be a guess.
func (r *Router) matchType(eventType []byte) *route {
	if rt := r.byType[string(eventType)]; rt != nil || len(r.anyType) != 1 {
		return rt
	}
	return r.anyType[0]
}

// KeepsOrder reports whether any route to the topic holds keys. If none does, open letters hold nothing there.
func (r *Router) KeepsOrder(target string) bool {
	topic := strings.TrimPrefix(target, r.prefix)
	return slices.ContainsFunc(r.literal[topic], func(rt *route) bool { return !rt.Continue }) ||
		slices.ContainsFunc(r.globs, func(rt *route) bool { return !rt.Continue && rt.covers(topic) })
}

// UsesRegistry reports whether any route checks its payloads.
func (r *Router) UsesRegistry() bool {
	return slices.ContainsFunc(r.routes, func(rt *route) bool { return rt.Subject != NoSubject })
}

// MissingVersions names each version that a route insists on and that its subject, where known, lacks.
func (r *Router) MissingVersions(subjects schema.Catalog) (missing []error) {
	for _, rt := range r.routes {
		subject := subjects[rt.fixedSubject]
		if subject == nil || subject.Absence != "" {
			continue
		}
		for _, version := range slices.Compact(append(slices.Sorted(maps.Values(rt.Versions)), rt.Version)) {
			if err := checkVersion(rt.fixedSubject, subject, version); err != nil {
				missing = append(missing, err)
			}
		}
	}
	return missing
}

// Configured lists each topic and subject that the routes name outright, once.
func (r *Router) Configured() []Basis {
	var names []Basis
	for _, rt := range r.routes {
		if rt.target != "" {
			names = append(names, Basis{KindTopic, rt.target, true})
		}
		for _, subject := range rt.Subjects(r.prefix) {
			names = append(names, Basis{KindSubject, subject, true})
		}
	}
	slices.SortFunc(names, func(a, b Basis) int { return cmp.Or(cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.Name, b.Name)) })
	return slices.Compact(names)
}
