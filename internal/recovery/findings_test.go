package recovery

import (
	"strings"
	"testing"

	"github.com/outboxrouter/outbox-router/internal/connect"
	"github.com/outboxrouter/outbox-router/internal/slot"
)

func TestAGapIsFoundBetweenTheOffsetAndTheSlot(t *testing.T) {
	for _, c := range []struct {
		state  *slot.State
		offset connect.Offset
		reason string
		gap    bool
	}{
		{nil, connect.Offset{LSN: 500}, "missing", true},
		{&slot.State{WALStatus: "lost"}, connect.Offset{LSN: 500}, "lost", true},
		{&slot.State{Conflicting: true}, connect.Offset{LSN: 500}, "lost", true},
		{&slot.State{Invalidation: "idle_timeout"}, connect.Offset{LSN: 500}, "lost", true},
		{&slot.State{Confirmed: 600}, connect.Offset{LSN: 500}, "starts after", true},
		{&slot.State{Confirmed: 600}, connect.Offset{LSN: 1500}, "past the end", true},
		{&slot.State{Confirmed: 600, Active: true}, connect.Offset{LSN: 1500}, "past the end", true},
		{&slot.State{Confirmed: 600}, connect.Offset{LSN: unusable}, "did not finish", true},
		{&slot.State{Confirmed: 600}, connect.Offset{LSN: 500, Committed: 600}, "follows on", false},
		{&slot.State{Confirmed: 600, Active: true}, connect.Offset{LSN: 500}, "being read", false},
		{&slot.State{Confirmed: 600}, connect.Offset{}, "yet to start", false},
	} {
		f := findings{offset: c.offset, sample: slot.Sample{Slot: c.state, Server: slot.Server{Position: 1000}}}
		if reason, gap := f.diagnose(); gap != c.gap || !strings.Contains(reason, c.reason) {
			t.Errorf("slot %+v at offset %+v: got %t because %s; want %t, %s", c.state, c.offset, gap, reason, c.gap, c.reason)
		}
	}
}

func TestOnlyASlotThatCannotBeReadIsDropped(t *testing.T) {
	for state, want := range map[*slot.State]bool{
		{Plugin: "pgoutput", Confirmed: 1000}:                   true,
		{Plugin: "pgoutput", Confirmed: 1001}:                   false,
		{Plugin: "pgoutput", Confirmed: 600, WALStatus: "lost"}: false,
		{Plugin: "pgoutput"}:                                    false,
		{Plugin: "test_decoding", Confirmed: 600}:               false,
		nil: false,
	} {
		f := findings{properties: connect.Properties{"plugin.name": "pgoutput"}, sample: slot.Sample{Slot: state, Server: slot.Server{Position: 1000}}}
		if f.slotServes() != want {
			t.Errorf("slot %+v: want %t", state, want)
		}
	}
}

func TestASlotThatKeepAlivesMoveIsKept(t *testing.T) {
	for strategy, want := range map[string]bool{"trust_slot": false, "trust_greater_lsn": false, "trust_offset": true} {
		f := findings{
			properties: connect.Properties{"lsn.flush.mode": "connector_and_driver", "offset.mismatch.strategy": strategy},
			offset:     connect.Offset{LSN: 500}, sample: slot.Sample{Slot: &slot.State{Confirmed: 600}, Server: slot.Server{Position: 1000}},
		}
		if reason, gap := f.diagnose(); gap != want {
			t.Errorf("%s: got %t, because %s", strategy, gap, reason)
		}
	}
}

func TestAnotherDatabaseIsRefused(t *testing.T) {
	for refusal, f := range map[string]findings{
		"make them agree":  {moves: []connect.Change{{Property: "database.dbname"}}},
		"standby":          {sample: slot.Sample{Server: slot.Server{Standby: true}}},
		"another database": {sample: slot.Sample{Slot: &slot.State{Database: "theirs"}}},
	} {
		if err := f.check(true); err == nil || !strings.Contains(err.Error(), refusal) {
			t.Errorf("got %v, want %q", err, refusal)
		}
	}
}

func TestOnlyAnUnknownRequestIsBlamedOnAnOldConnect(t *testing.T) {
	for status, want := range map[int]bool{404: true, 405: true, 401: false, 500: false} {
		if err := unreadableOffset(&connect.APIError{Status: status}); strings.Contains(err.Error(), "3.6") != want {
			t.Errorf("%d: got %v", status, err)
		}
	}
}
