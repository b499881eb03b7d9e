package stream

import (
	"encoding/hex"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/router/debezium"
)

const metadataFormat = 1

// A position is how far a raw partition is settled, with what the repeat filter needs to go on from there.
type position struct {
	kgo.EpochOffset // Offset is negative if nothing has been committed
	topicID         [16]byte
	bookmark
}

// A bookmark is the lasting part of the repeat filter.
type bookmark struct {
	floor  int64             // this group has settled every record from here on
	mark   debezium.Sequence // the highest sequence among them
	markAt int64             // no record before this offset has that sequence
}

// metadata is a position as it is stored with an offset commit.
type metadata struct {
	Format  int       `json:"outbox_router"`
	Offset  int64     `json:"offset"`
	TopicID string    `json:"topic_id"`
	Floor   int64     `json:"floor"`
	Mark    [2]uint64 `json:"mark"`
	MarkAt  int64     `json:"mark_at"`
}

func (p position) metadata() string {
	text, _ := json.Marshal(metadata{ // nothing in it can fail to marshal
		metadataFormat, p.Offset, hex.EncodeToString(p.topicID[:]), p.floor, [2]uint64{p.mark.PreviousCommit, p.mark.LSN}, p.markAt,
	})
	return string(text)
}

var errNewerMetadata = errors.New("a newer release has written this offset's metadata; repeats of earlier events will be delivered")

// readPosition reads a committed offset. Metadata that is missing, foreign or written for another
// offset means that somebody has moved the group: nothing before the offset is known to be settled.
func readPosition(at kgo.EpochOffset, text string) (position, error) {
	moved := position{EpochOffset: at, bookmark: bookmark{floor: at.Offset, markAt: at.Offset}}
	var stored metadata
	err := json.Unmarshal([]byte(text), &stored)
	if stored.Format > metadataFormat {
		return moved, errNewerMetadata
	}
	id, idErr := hex.DecodeString(stored.TopicID)
	if err != nil || idErr != nil || len(id) != len(moved.topicID) || stored.Format != metadataFormat || stored.Offset != at.Offset {
		return moved, nil //nolint:nilerr // other tools' metadata is no fault
	}
	return position{at, [16]byte(id), bookmark{stored.Floor, debezium.Sequence{PreviousCommit: stored.Mark[0], LSN: stored.Mark[1]}, stored.MarkAt}}, nil
}
