package connect

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// An Action is what Apply does to the connector.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	None   Action = "none"
)

// A Plan is a checked change to the connector.
type Plan struct {
	Action  Action   `json:"action"`
	Changes []Change `json:"changes"`
	Risk    string   `json:"risk,omitempty"` // of the worker's Debezium, which only force accepts
}

// ErrOtherSource means that the existing connector reads another database, table or slot.
var ErrOtherSource = errors.New("it reads another source")

// Plan validates wanted and compares it with what Connect has. Unless forced, it refuses to point
// an existing connector elsewhere, and a Debezium that skips events.
func (c Client) Plan(ctx context.Context, wanted Properties, force bool) (Plan, error) {
	current, err := c.Config(ctx)
	exists := err == nil
	if !exists && !errors.Is(err, ErrNotFound) {
		return Plan{}, err
	}
	if moved := current.Moved(wanted); exists && !force && len(moved) > 0 {
		var differences strings.Builder
		for _, change := range moved {
			fmt.Fprintf(&differences, "\n  %s is %q, not %q", change.Property, change.From, change.To)
		}
		return Plan{}, fmt.Errorf("connector %s is left as it is, because %w:%s", c.Connector, ErrOtherSource, &differences)
	}
	version, err := c.PluginVersion(ctx, wanted[classProperty])
	if err != nil {
		return Plan{}, err
	}
	if version == "" {
		return Plan{}, fmt.Errorf("the worker has no %s; put Debezium's PostgreSQL connector on its plugin.path", wanted[classProperty])
	}
	plan := Plan{Action: Update, Changes: Diff(current, wanted.named(c.Connector))}
	if risk := versionRisk(wanted[classProperty], version); risk != nil {
		if !force {
			return Plan{}, fmt.Errorf("nothing was changed, because %w", risk)
		}
		plan.Risk = risk.Error()
	}
	if err := c.check(ctx, wanted); err != nil {
		return Plan{}, err
	}
	switch {
	case !exists:
		plan.Action = Create
	case len(plan.Changes) == 0:
		plan.Action = None
	}
	return plan, nil
}

// Put creates the connector or replaces its properties, which restarts it.
func (c Client) Put(ctx context.Context, properties Properties) error {
	return c.callConnector(ctx, http.MethodPut, "/config", properties.named(c.Connector), nil)
}

func (c Client) check(ctx context.Context, wanted Properties) error {
	objections, err := c.Validate(ctx, wanted)
	if err != nil || len(objections) == 0 {
		return err
	}
	var text strings.Builder
	for _, objection := range objections {
		fmt.Fprintf(&text, "\n  %s: %s", objection.Property, objection.Message)
	}
	// Debezium blames the host name for every failed login.
	if strings.Contains(text.String(), "database.hostname:") {
		fmt.Fprintf(&text, "\nThe worker logs in to %s:%s as %s, with the password %s. Check that outbox.sql has been run, "+
			"that the worker has that config provider and its value, and that it can reach that address; connect.config can set another.",
			wanted["database.hostname"], wanted["database.port"], wanted["database.user"], wanted.shown("database.password"))
	}
	return fmt.Errorf("the worker refuses connector %s, so nothing was changed:%s", c.Connector, &text)
}
