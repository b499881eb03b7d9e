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
	"github.com/outboxrouter/outbox-router/internal/waits"
)

// unusable is an offset before any slot. While it is stored, Debezium refuses to stream, and a
// recovery that was interrupted is known to be unfinished.
const unusable = 1

// releaseEvery is how often to look whether the stopped connector has let go of its slot.
const releaseEvery = 100 * time.Millisecond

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
	var gap bool
	result.Reason, gap = found.diagnose()
	result.Renewed = gap && !found.slotServes()
	scope := r.Scope
	if gap {
		scope.Gap = new(found.gapStart())
	}

	switch {
	case r.DryRun:
		result.Report, err = r.Auditor.Verify(ctx, scope, r.Repair, missing)
	case gap:
		err = r.closeGap(ctx, found, scope, missing, &result)
	default:
		result.State, result.Report, err = r.startAndRepair(ctx, found, scope, missing)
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

// closeGap repairs what came before the slot while the connector is stopped, and starts it from there.
func (r *Recovery) closeGap(ctx context.Context, found findings, scope audit.Scope, missing func(string) error, result *Result) (err error) {
	var session *session
	if result.Renewed { // a wrong login is refused before anything is changed
		if err := r.step(ctx, "", func(ctx context.Context) (err error) { session, err = r.openSession(ctx, found.properties); return err }); err != nil {
			return err
		}
		defer session.close(ctx)
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("%w\nThe connector may be left stopped; delete no outbox rows, and run the command again", err)
		}
	}()
	if err := r.step(ctx, "Stopping the connector.", func(ctx context.Context) error { return r.halt(ctx, &found) }); err != nil {
		return err
	}

	if result.Renewed = !found.slotServes(); result.Renewed {
		if session == nil {
			return fmt.Errorf("slot %s became unusable while the connector stopped", found.sample.Name)
		}
		if result.Report, err = r.renew(ctx, session, found, scope, missing); err == nil {
			result.State, err = r.start(ctx, found)
		}
		return err
	}
	// A slot that is kept has no snapshot. Rows from around its start are known to be missing only once it has been read.
	first, err := r.repairBefore(ctx, found, found.sample.Slot.Confirmed, r.Auditor, scope, missing)
	if err != nil {
		return err
	}
	if result.State, result.Report, err = r.startAndRepair(ctx, found, scope, missing); err == nil {
		result.Report = result.After(first)
	}
	return err
}

// halt stops the connector and looks at the slot again, which it may have made or moved until then.
func (r *Recovery) halt(ctx context.Context, found *findings) error {
	if err := r.Connect.Stop(ctx); err != nil {
		return err
	}
	if err := r.Connect.SetOffset(ctx, found.properties, unusable); err != nil {
		return err
	}
	for {
		found.sample = slot.Probe(ctx, r.Database, found.sample.Name)
		if state := found.sample.Slot; state == nil || !state.Active {
			return found.sample.Err
		}
		if err := waits.Sleep(ctx, releaseEvery); err != nil {
			return fmt.Errorf("slot %s still has a reader; end the process that is its active_pid in pg_replication_slots: %w", found.sample.Name, err)
		}
	}
}

// renew makes a new slot and repairs what came before it. The slot's snapshot parts the rows exactly:
// those in it are the repair's, and all others are the slot's.
func (r *Recovery) renew(ctx context.Context, session *session, found findings, scope audit.Scope, missing func(string) error) (audit.Report, error) {
	var start slot.LSN
	err := r.step(ctx, "Making a new slot, once the transactions that are open have ended.", func(ctx context.Context) (err error) {
		start, scope.Snapshot, err = session.renewSlot(ctx, found)
		return err
	})
	if err != nil {
		return audit.Report{}, err
	}
	auditor := *r.Auditor
	auditor.Source = audit.Always(audit.SlotGone) // for the rows of the snapshot
	return r.repairBefore(ctx, found, start, &auditor, scope, missing)
}

// repairBefore sends the gap, and only then gives the connector the offset at which its slot starts.
func (r *Recovery) repairBefore(ctx context.Context, found findings, start slot.LSN, auditor *audit.Auditor, scope audit.Scope, missing func(string) error) (audit.Report, error) {
	r.Step("Repairing the gap.")
	report, err := auditor.Verify(ctx, scope, r.Repair, missing)
	if err != nil {
		return report, err
	}
	return report, r.step(ctx, "", func(ctx context.Context) error { return r.Connect.SetOffset(ctx, found.properties, int64(start)) })
}

func (r *Recovery) startAndRepair(ctx context.Context, found findings, scope audit.Scope, missing func(string) error) (state string, report audit.Report, err error) {
	if state, err = r.start(ctx, found); err == nil {
		r.Step("Looking for missing events.")
		report, err = r.Auditor.Verify(ctx, scope, r.Repair, missing)
	}
	return state, report, err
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
