package audit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/outboxrouter/outbox-router/internal/connect"
	"github.com/outboxrouter/outbox-router/internal/slot"
)

// A Source takes a look at what comes before the raw topic.
type Source func(context.Context) (Upstream, error)

// Always is a source whose state never changes.
func Always(state SlotState) Source {
	return func(context.Context) (Upstream, error) { return Upstream{State: state}, nil }
}

// An Upstream is one look at what comes before the raw topic.
type Upstream struct {
	State     SlotState
	Position  slot.LSN // the end of the server's WAL
	Confirmed slot.LSN // every commit before it that the slot had is in the raw topic
	Xmin      uint32   // and so is every transaction older than this one; 0 if that is not known
}

// A SlotState says whether more events can come from the slot.
type SlotState uint8

// The states.
const (
	SlotRead    SlotState = iota // it has a reader
	SlotUnread                   // it has none now
	SlotGone                     // it is missing or lost
	SlotAwaited                  // it is yet to be made, and then a snapshot brings the rows
	NoSlot                       // the table is polled
)

// holdsNone reports whether the slot is known to be past a transaction. Their numbers wrap around.
func (u Upstream) holdsNone(xmin uint32) bool { return u.Xmin != 0 && int32(xmin-u.Xmin) < 0 }

// settleTime lets a connector send what it has already read, or come back from a restart.
const settleTime = 3 * time.Second

// A passage follows the slot until it can no longer hold the rows that were visible at its start.
type passage struct {
	barrier slot.LSN
	state   SlotState
	since   time.Time // of that state
}

func newPassage(u Upstream, now time.Time) passage { return passage{u.Position, u.State, now} }

// next says whether those rows have left the slot, and if not, whether waiting can change that.
func (p *passage) next(u Upstream, now time.Time) (emptied, hopeful bool) {
	if p.state != u.State {
		if p.state == SlotGone || p.state == SlotAwaited {
			p.barrier = u.Position // a new slot starts past any barrier, before its snapshot is sent
		}
		p.state, p.since = u.State, now
	}
	settling := now.Sub(p.since) < settleTime
	switch u.State {
	case NoSlot:
		return true, false
	case SlotGone:
		return !settling, true
	case SlotAwaited:
		return false, false
	default:
		return u.Confirmed > p.barrier, u.State == SlotRead || settling
	}
}

// A SlotSource looks at a Debezium connector's slot.
type SlotSource struct {
	Topology *Topology
	Database *pgxpool.Pool
	Slot     string
	Connect  *connect.Client // nil if none is configured
}

// Look takes one look.
func (s *SlotSource) Look(ctx context.Context) (u Upstream, err error) {
	// The connector comes first: it may finish its snapshot at any time, but it never goes back to it.
	name, streams, told := s.askConnector(ctx)
	var standby, usable, active bool
	var xmin int64
	err = s.Database.QueryRow(ctx, `
		SELECT pg_is_in_recovery(), CASE WHEN pg_is_in_recovery() THEN 0 ELSE (pg_current_wal_insert_lsn() - '0/0')::bigint END,
			coalesce(wal_status <> 'lost' AND to_jsonb(s)->>'invalidation_reason' IS NULL, false), coalesce(active, false),
			coalesce((confirmed_flush_lsn - '0/0')::bigint, 0), coalesce(catalog_xmin::text::bigint, 0)
		FROM (SELECT) AS one LEFT JOIN pg_replication_slots AS s ON slot_name = $1 AND database = current_database()`, name,
	).Scan(&standby, (*int64)(&u.Position), &usable, &active, (*int64)(&u.Confirmed), &xmin)
	switch {
	case err != nil:
		return u, fmt.Errorf("the replication slots cannot be read; check database.url: %w", err)
	case standby:
		return u, errors.New("database.url leads to a standby, which cannot tell what the primary's slot still holds; give the primary's address")
	case usable && u.Confirmed == 0: // it is being made, and will start past any barrier
		u.State = SlotAwaited
		return u, nil
	case usable:
		if !active {
			u.State = SlotUnread
		}
		if streams {
			u.Xmin = uint32(xmin)
		}
		return u, nil
	case !told:
		streams, err = s.rawHasHadRecords(ctx)
	}
	u.State = SlotAwaited
	if streams {
		u.State = SlotGone
	}
	return u, err
}

// askConnector gives the slot that the connector reads, and whether no snapshot is to come.
func (s *SlotSource) askConnector(ctx context.Context) (name string, streams, told bool) {
	if s.Connect == nil {
		return s.Slot, false, false
	}
	ctx, cancel := context.WithTimeout(ctx, settleTime)
	defer cancel()
	properties, err := s.Connect.Config(ctx)
	if err != nil {
		return s.Slot, false, false
	}
	offset, err := s.Connect.Offset(ctx, properties)
	return properties.Slot(), err == nil && offset.Streams() && !properties.SnapshotsAgain(), err == nil
}

func (s *SlotSource) rawHasHadRecords(ctx context.Context) (bool, error) {
	for _, topic := range s.Topology.RawTopics {
		ranges, err := s.Topology.ranges(ctx, topic)
		if err != nil {
			return false, err
		}
		for _, held := range ranges {
			if held.To > 0 {
				return true, nil
			}
		}
	}
	return false, nil
}
