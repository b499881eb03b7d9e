// Package recovery gets a connector going again after its slot is lost or its database has failed over.
package recovery

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/outboxrouter/outbox-router/internal/audit"
	"github.com/outboxrouter/outbox-router/internal/connect"
	"github.com/outboxrouter/outbox-router/internal/slot"
)

// unusable is an offset before any slot. While it is stored, Debezium refuses to stream, and a
// recovery that was interrupted is known to be unfinished.
const unusable = 1

// A Recovery is one run of `connector recover`.
type Recovery struct {
	Connect  connect.Client
	Wanted   connect.Properties // the connector as the configuration has it
	Database *pgx.ConnConfig
	Password string // the connector's own, for when the database's login may not make slots

	Auditor *audit.Auditor
	Repair  *audit.Repair
	Scope   audit.Scope

	Move    bool // the connector may be given the database's new address
	DryRun  bool
	Timeout time.Duration // for each step but the repair
	Step    func(string)  // is told of each step as it begins
}

// A Result says what a recovery found and did.
type Result struct {
	Slot    string `json:"slot"`
	Renewed bool   `json:"slot_renewed"`
	Reason  string `json:"reason"`
	State   string `json:"state"` // of the connector, in the end
	audit.Report
	NotInTable audit.Orphans `json:"not_in_table"`
}

// Run recovers, and tells missing of the events in the gap. It is safe to interrupt and run again.
func (r *Recovery) Run(ctx context.Context, missing func(id string) error) (result Result, err error) {
	var found findings
	if err := r.step(ctx, "", func(ctx context.Context) (err error) { found, err = r.inspect(ctx); return err }); err != nil {
		return result, err
	}
	result.Slot, result.State = found.sample.Name, found.status.State()
	result.Reason, result.Renewed = found.diagnose()

	switch {
	case r.DryRun:
		result.Report, err = r.Auditor.Verify(ctx, r.Scope, r.Repair, missing)
	case result.Renewed:
		if result.Report, err = r.renew(ctx, found, missing); err == nil {
			result.State, err = r.start(ctx, found)
		}
	default:
		if result.State, err = r.start(ctx, found); err == nil {
			r.Step("Looking for missing events.")
			result.Report, err = r.Auditor.Verify(ctx, r.Scope, r.Repair, missing)
		}
	}
	if err != nil {
		return result, err
	}
	// Before the oldest row that the table still has, an absent row is one that was cleaned up.
	since := result.OldestDelivered
	if since.IsZero() {
		since = r.Scope.Since
	}
	result.NotInTable, err = r.Auditor.Orphans(ctx, since)
	return result, err
}

func (r *Recovery) step(ctx context.Context, what string, do func(context.Context) error) error {
	if what != "" {
		r.Step(what)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, r.Timeout, fmt.Errorf("--timeout of %s passed", r.Timeout))
	defer cancel()
	return do(ctx)
}

// renew makes a new slot and repairs what came before it. The slot's snapshot parts the rows exactly:
// those in it are the repair's, and all others are the slot's.
func (r *Recovery) renew(ctx context.Context, found findings, missing func(string) error) (report audit.Report, err error) {
	var session *session
	if err := r.step(ctx, "", func(ctx context.Context) (err error) { session, err = r.openSession(ctx, found.properties); return err }); err != nil {
		return report, err
	}
	defer session.close(ctx)
	defer func() {
		if err != nil {
			err = fmt.Errorf("%w\nThe connector may be left stopped, and nothing is lost; run the command again", err)
		}
	}()

	err = r.step(ctx, "Stopping the connector.", func(ctx context.Context) error {
		if err := r.Connect.Stop(ctx); err != nil {
			return err
		}
		return r.Connect.SetOffset(ctx, found.properties, unusable)
	})
	if err != nil {
		return report, err
	}
	var start slot.LSN
	scope := r.Scope
	err = r.step(ctx, "Making a new slot, once the transactions that are open have ended.", func(ctx context.Context) (err error) {
		start, scope.Snapshot, err = session.renewSlot(ctx, found)
		return err
	})
	if err != nil {
		return report, err
	}

	r.Step("Repairing the gap.")
	auditor := *r.Auditor
	auditor.Source = audit.Always(audit.SlotGone) // for the rows of the snapshot
	if report, err = auditor.Verify(ctx, scope, r.Repair, missing); err != nil {
		return report, err
	}
	return report, r.step(ctx, "", func(ctx context.Context) error { return r.Connect.SetOffset(ctx, found.properties, int64(start)) })
}

// start gets the connector running, at its new address if it has one.
func (r *Recovery) start(ctx context.Context, found findings) (state string, err error) {
	err = r.step(ctx, "Starting the connector.", func(ctx context.Context) error {
		if len(found.moves) > 0 {
			moved := maps.Clone(found.properties)
			for _, change := range found.moves {
				moved[change.Property] = change.To
			}
			if err := r.Connect.Put(ctx, moved); err != nil {
				return err
			}
		}
		if err := r.Connect.Resume(ctx); err != nil {
			return err
		}
		if err := r.Connect.Restart(ctx, true); err != nil {
			return err
		}
		state, err = r.Connect.AwaitRunning(ctx)
		return err
	})
	return state, err
}
