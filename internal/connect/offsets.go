package connect

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// An Offset is the position that Connect has stored for the connector. It is zero if there is none.
type Offset struct {
	LSN       int64 `json:"lsn"`
	Processed int64 `json:"lsn_proc,omitempty"`
	Committed int64 `json:"lsn_commit,omitempty"`
	Micros    int64 `json:"ts_usec"`

	Snapshot          json.RawMessage `json:"snapshot,omitempty"` // a boolean or a kind, by Debezium's version
	SnapshotCompleted bool            `json:"snapshot_completed,omitempty"`
}

// Streams reports whether the connector has got past its snapshot.
func (o Offset) Streams() bool { return o.LSN != 0 && (o.Snapshot == nil || o.SnapshotCompleted) }

// Furthest is the highest position that the connector can have confirmed to its slot.
func (o Offset) Furthest() int64 { return max(o.LSN, o.Processed, o.Committed) }

type offsets struct {
	Offsets []storedOffset `json:"offsets"`
}

type storedOffset struct {
	Partition struct {
		Server string `json:"server"`
	} `json:"partition"`
	Offset Offset `json:"offset"`
}

// Offset gives the stored offset of the connector that has these properties. It needs Kafka Connect 3.5.
func (c Client) Offset(ctx context.Context, properties Properties) (Offset, error) {
	var answer offsets
	err := c.callConnector(ctx, http.MethodGet, "/offsets", nil, &answer)
	for _, stored := range answer.Offsets {
		if stored.Partition.Server == properties["topic.prefix"] {
			return stored.Offset, err
		}
	}
	return Offset{}, err
}

// SetOffset makes a stopped connector stream from a position, with no snapshot. It needs Kafka Connect 3.6.
//
// With no last commit in the offset, Debezium skips nothing that the slot gives it.
func (c Client) SetOffset(ctx context.Context, properties Properties, lsn int64) error {
	stored := storedOffset{Offset: Offset{LSN: lsn, Micros: time.Now().UnixMicro()}}
	stored.Partition.Server = properties["topic.prefix"]
	return c.callConnector(ctx, http.MethodPatch, "/offsets", offsets{[]storedOffset{stored}}, nil)
}

// Stop ends the connector's task, and returns once Connect says that it has.
func (c Client) Stop(ctx context.Context) error {
	if err := c.callConnector(ctx, http.MethodPut, "/stop", nil, nil); err != nil {
		return err
	}
	return c.await(ctx, "stop", func(s Status) bool { return s.Connector.State == Stopped && len(s.Tasks) == 0 })
}

// Resume starts a stopped or paused connector again, and returns once it is neither.
func (c Client) Resume(ctx context.Context) error {
	if err := c.callConnector(ctx, http.MethodPut, "/resume", nil, nil); err != nil {
		return err
	}
	return c.await(ctx, "resume", func(s Status) bool { return s.State() != Stopped && s.State() != Paused })
}

func (c Client) await(ctx context.Context, what string, reached func(Status) bool) error {
	_, err := backoff.Retry(ctx, func() (Status, error) {
		status, err := c.Status(ctx)
		if err != nil || reached(status) {
			return status, backoff.Permanent(err)
		}
		return status, errors.New("it is " + status.State())
	}, backoff.WithBackOff(newBackOff()))
	if err != nil {
		return fmt.Errorf("connector %s did not %s; see the worker's log: %w", c.Connector, what, err)
	}
	return nil
}

// Slot names the replication slot that the connector reads.
func (p Properties) Slot() string { return cmp.Or(p["slot.name"], "debezium") }

// SnapshotsAgain reports whether the connector may take a snapshot although it has an offset.
func (p Properties) SnapshotsAgain() bool {
	mode := cmp.Or(p["snapshot.mode"], "initial")
	return mode != "initial" && mode != "no_data" && mode != "never"
}
