package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/outboxrouter/outbox-router/internal/connect"
	"github.com/outboxrouter/outbox-router/internal/slot"
)

// findings are how the connector and its slot stand before anything is changed.
type findings struct {
	properties connect.Properties
	moves      []connect.Change // of the database's address
	status     connect.Status
	offset     connect.Offset
	sample     slot.Sample
}

func (r *Recovery) inspect(ctx context.Context) (f findings, err error) {
	if f.properties, err = r.Connect.Config(ctx); err != nil {
		return f, err
	}
	if f.status, err = r.Connect.Status(ctx); err != nil {
		return f, err
	}
	// The slot comes before the offset, which a running connector stores before it confirms it.
	if f.sample = slot.Probe(ctx, r.Database, f.properties.Slot()); f.sample.Err != nil {
		return f, f.sample.Err
	}
	if f.offset, err = r.Connect.Offset(ctx, f.properties); err != nil {
		return f, unreadableOffset(err)
	}
	// The end of the WAL comes after the offset, which a running connector keeps moving.
	again := slot.Probe(ctx, r.Database, f.properties.Slot())
	if again.Err != nil {
		return f, again.Err
	}
	f.sample.Server.Position = again.Server.Position
	// The other differences are in spelling, or are no concern of the slot.
	f.moves = slices.DeleteFunc(f.properties.Moved(r.Wanted), func(change connect.Change) bool {
		return !strings.HasPrefix(change.Property, "database.") && change.Property != "slot.name"
	})
	return f, f.check(r.Move)
}

func unreadableOffset(err error) error {
	if refusal, ok := errors.AsType[*connect.APIError](err); ok && (refusal.Status == http.StatusNotFound || refusal.Status == http.StatusMethodNotAllowed) {
		return fmt.Errorf("the worker does not give the connector's offset; a recovery takes Kafka Connect 3.6 or later: %w", err)
	}
	return fmt.Errorf("the connector's offset cannot be read: %w", err)
}

// check refuses to work on any database but the connector's own, or its successor.
func (f *findings) check(mayMove bool) error {
	for _, change := range f.moves {
		switch {
		case change.Property != "database.hostname" && change.Property != "database.port":
			return fmt.Errorf("the connector's %s is %q, and the configuration has %q; make them agree first", change.Property, change.From, change.To)
		case !mayMove:
			return fmt.Errorf("the connector's %s is %q, and the configuration has %q. If the database has moved there, pass --move. "+
				"If the worker only knows it by another address, set that in connect.config", change.Property, change.From, change.To)
		}
	}
	switch server, state := f.sample.Server, f.sample.Slot; {
	case server.Standby:
		return errors.New("database.url leads to a standby; promote it, or give the primary's address")
	case state != nil && state.Database != server.Database:
		return fmt.Errorf("slot %s serves another database; give this pipeline its own database.slot", state.Name)
	}
	return nil
}

// diagnose says whether there is a gap between the connector's offset and its slot, and why.
func (f *findings) diagnose() (reason string, gap bool) {
	stored := slot.LSN(f.offset.Furthest())
	switch state := f.sample.Slot; {
	case stored == unusable:
		return "an earlier recovery did not finish", true
	case state == nil:
		return "the slot is missing", true
	case state.Lost():
		return "the slot is lost", true
	case stored > f.sample.Server.Position: // even if it is being read: the server passes over all commits before that offset
		return "the connector's offset is past the end of this server's WAL", true
	case state.Active:
		return "the slot is being read", false
	case stored == 0:
		return "the connector has yet to start from the slot", false
	case stored < state.Confirmed && f.slotRunsAhead():
		return "the connector lets it run ahead of its offset", false
	case stored < state.Confirmed:
		return "the slot starts after the connector's offset", true
	}
	return "the slot follows on from the connector's offset", false
}

// slotServes reports whether the connector can read on from where the slot is. Such a slot is never
// dropped: it may have the only copy of events whose rows are deleted.
func (f *findings) slotServes() bool {
	state := f.sample.Slot
	return state != nil && !state.Lost() && state.Plugin == f.plugin() && state.Confirmed != 0 && state.Confirmed <= f.sample.Server.Position
}

func (f *findings) plugin() string { return cmp.Or(f.properties["plugin.name"], "decoderbufs") } // Debezium's default

// openFor is how long before its commit a row may have been created.
const openFor = 5 * time.Minute

// gapStart is the earliest created_at of a row in the gap, or zero if the offset does not tell.
func (f *findings) gapStart() time.Time {
	if f.offset.Furthest() == unusable || f.offset.Micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(f.offset.Micros).Add(-openFor)
}

// slotRunsAhead reports whether a slot that is past the offset is in order, and the connector goes on from it.
func (f *findings) slotRunsAhead() bool {
	strategy := f.properties["offset.mismatch.strategy"]
	return f.properties["lsn.flush.mode"] == "connector_and_driver" && (strategy == "trust_slot" || strategy == "trust_greater_lsn")
}
