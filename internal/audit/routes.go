package audit

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/outboxrouter/outbox-router/internal/scan"
	"github.com/outboxrouter/outbox-router/internal/table"
	"github.com/outboxrouter/outbox-router/router"
	"github.com/outboxrouter/outbox-router/router/debezium"
)

// Routes says which topics a pipeline's events go to.
type Routes struct {
	options router.Options
	router  *router.Router
	layout  debezium.Layout
}

// NewRoutes compiles the routes.
func NewRoutes(options router.Options, layout debezium.Layout) *Routes {
	return &Routes{options, router.New(options), layout}
}

// targets returns a function that gives a row's topic, as the router decides it, or "" if it has none.
// The function serves one goroutine.
func (r *Routes) targets() func(*table.Head) string {
	const mostKnown = 4096
	known := map[[2]string]string{}
	decoder := debezium.NewDecoder(r.layout)
	return func(head *table.Head) string {
		kind := [2]string{head.Topic, head.EventType}
		if target, found := known[kind]; found {
			return target
		}
		if len(known) == mostKnown {
			clear(known)
		}
		columns := map[string]string{r.layout.Columns.Topic: head.Topic, r.layout.Columns.EventType: head.EventType}
		value, _ := json.Marshal(columns) // strings always encode
		var change debezium.Change
		_ = decoder.DecodeRow(value, &change) // and they decode
		known[kind] = r.router.Decide(&change.Row, router.Facts{}, new(router.Workspace)).Topic
		return known[kind]
	}
}

// keys gives the key of each row's record, or "" if it has none.
func (r *Routes) keys(rows []table.Row) map[identity]string {
	keys := make(map[identity]string, len(rows))
	decoder := debezium.NewDecoder(r.layout)
	var space router.Workspace
	for i := range rows {
		space.Reset()
		var change debezium.Change
		if decoder.DecodeRow(rows[i].Input.Value, &change) == nil {
			keys[ofRow(&rows[i].Head)] = string(r.router.Decide(&change.Row, router.Facts{}, &space).Key)
		}
	}
	return keys
}

func (t *Topology) unreservedTopics(ctx context.Context) ([]string, error) {
	all, err := kadm.NewClient(t.Admin).ListTopics(ctx)
	if err != nil {
		return nil, fmt.Errorf("the topics cannot be listed: %w", scan.Explain(err))
	}
	return slices.DeleteFunc(all.Names(), func(topic string) bool { return slices.Contains(t.Routes.options.Reserved, topic) }), nil
}

// businessTopics lists the existing topics that some route reaches.
func (t *Topology) businessTopics(ctx context.Context) ([]string, error) {
	topics, err := t.unreservedTopics(ctx)
	return slices.DeleteFunc(topics, func(topic string) bool { return !t.Routes.options.Reaches(topic) }), err
}
