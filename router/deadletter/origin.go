package deadletter

import (
	"cmp"
	"encoding/hex"
	"strconv"
	"strings"
)

// A Source is one partition of one incarnation of a raw topic.
type Source struct {
	Topic     string
	TopicID   [16]byte // zero on a broker that has no topic ids
	Partition int32
}

// For a row that was read from the table, a Source's Topic is the table and its Partition is one of these.
const (
	RowsBySeq  = -1 // Offset is the row's seq
	RowsByTime = -2 // Offset is a hash of the row's id, and TimeMs gives the order
)

// An Origin identifies a raw record, and so its letter. The topic id and the time keep it unique
// when a topic is recreated or a log is truncated.
type Origin struct {
	Source
	Offset int64
	TimeMs int64 // the raw record's timestamp, or the row's created_at
}

// Compare orders two events of one key as they were committed.
func (o Origin) Compare(other Origin) int {
	if o.Source == other.Source && o.Partition != RowsByTime {
		return cmp.Or(cmp.Compare(o.Offset, other.Offset), cmp.Compare(o.TimeMs, other.TimeMs))
	}
	return cmp.Or(cmp.Compare(o.TimeMs, other.TimeMs), cmp.Compare(o.Partition, other.Partition), cmp.Compare(o.Offset, other.Offset))
}

// Key is the record key of the letter for this origin: pipeline/topic/partition/offset/time/topic id.
// The same event always gets the same key, so writing its letter again leaves one letter.
func (o Origin) Key(pipeline string) []byte {
	const numbersAndID = 80
	key := make([]byte, 0, len(pipeline)+len(o.Topic)+numbersAndID)
	key = append(append(append(key, pipeline...), '/'), o.Topic...)
	for _, number := range [...]int64{int64(o.Partition), o.Offset, o.TimeMs} {
		key = strconv.AppendInt(append(key, '/'), number, 10)
	}
	return hex.AppendEncode(append(key, '/'), o.TopicID[:])
}

// ParseKey reads a letter's key. It reports false for any record that is not a letter.
func ParseKey(key []byte) (pipeline string, origin Origin, ok bool) {
	parts := strings.Split(string(key), "/")
	if len(parts) != 6 {
		return "", Origin{}, false
	}
	partition, partitionErr := strconv.ParseInt(parts[2], 10, 32)
	offset, offsetErr := strconv.ParseInt(parts[3], 10, 64)
	timeMs, timeErr := strconv.ParseInt(parts[4], 10, 64)
	id, idErr := hex.DecodeString(parts[5])
	if cmp.Or(partitionErr, offsetErr, timeErr, idErr) != nil || len(id) != len(origin.TopicID) {
		return "", Origin{}, false
	}
	return parts[0], Origin{Source{parts[1], [16]byte(id), int32(partition)}, offset, timeMs}, true
}
