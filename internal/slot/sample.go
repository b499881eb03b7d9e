// Package slot reads a PostgreSQL replication slot and judges it from a window of samples.
package slot

import "time"

// An LSN is a position in the WAL, in bytes. Zero is no position, as in PostgreSQL.
type LSN int64

// A Sample is one look at the server.
type Sample struct {
	At     time.Time
	Name   string // of the watched slot
	Err    error  // why the server could not be read; the fields below are then empty
	Server Server
	Slot   *State // nil if the server has no slot of that name
	Others []State
}

// Server is what a sample knows about the server as a whole.
type Server struct {
	Version     int // major
	Database    string
	Standby     bool
	Position    LSN           // written on a primary, replayed on a standby
	KeepLimit   *int64        // max_slot_wal_keep_size in bytes; nil if unlimited
	IdleTimeout time.Duration // idle_replication_slot_timeout; zero if off

	// The rest is zero where the server keeps it from this login.
	SystemID      int64
	Timeline      int64
	Checkpoint    LSN // where the last checkpoint began, which dates a position without any history
	CheckpointAge time.Duration
	StatsSince    time.Time // moves when a crash wipes all statistics
}

// State is a row of pg_replication_slots. What the server's version lacks is zero.
type State struct {
	Name         string        `json:"slot_name"`
	Database     string        `json:"database"` // empty for a physical slot
	Plugin       string        `json:"plugin"`
	Active       bool          `json:"active"`
	Temporary    bool          `json:"temporary"`
	InactiveFor  time.Duration `json:"inactive_for"`
	Restart      LSN           `json:"restart"`
	Confirmed    LSN           `json:"confirmed"`
	WALStatus    string        `json:"wal_status"`
	SafeWALSize  *int64        `json:"safe_wal_size"` // nil if unlimited or lost; can be negative
	Conflicting  bool          `json:"conflicting"`
	Invalidation string        `json:"invalidation_reason"`
	Failover     bool          `json:"failover"`
	Synced       bool          `json:"synced"`

	// From pg_stat_replication_slots, for the watched slot only.
	DecodedBytes *int64    `json:"-"`
	StatsReset   time.Time `json:"-"`
}

// Lost reports whether the server has invalidated the slot.
func (s State) Lost() bool { return s.WALStatus == "lost" || s.Invalidation != "" || s.Conflicting }

// copied reports whether the slot is a standby's copy, whose reader is on the primary and unseen.
func (s Sample) copied() bool { return s.Server.Standby && s.Slot.Synced }

// bytesSince is nil for no position. A standby can be behind a position that it was told of.
func (s Server) bytesSince(position LSN) *int64 {
	if position == 0 {
		return nil
	}
	return new(max(0, int64(s.Position-position)))
}
