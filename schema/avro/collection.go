package avro

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/outboxrouter/outbox-router/schema/strictjson"
)

func (n *node) writeArray(s *state, _ strictjson.Token) fault {
	start, count := len(s.out), 0
	s.out = openBlock(s.out)
	for item := s.in.Next(); item.Kind != strictjson.End; item = s.in.Next() {
		if failed := s.encode(n.items, item); failed != 0 {
			return s.inElement(count, failed)
		}
		count++
	}
	s.out = closeBlock(s.out, start, count)
	return 0
}

func (n *node) writeMap(s *state, _ strictjson.Token) fault {
	start, base := len(s.out), len(s.spans)
	s.out = openBlock(s.out)
	for key := s.in.Next(); key.Kind != strictjson.End; key = s.in.Next() {
		if key.Kind == strictjson.Invalid {
			return s.fail(s.in.Problem())
		}
		from := len(s.out)
		s.writeBytes(s.in.Text(key))
		s.spans = append(s.spans, span{from, len(s.out), key})
		if failed := s.encode(n.items, s.in.Next()); failed != 0 {
			return s.inKey(key, failed)
		}
	}
	keys := s.spans[base:]
	s.spans = s.spans[:base]
	// Sorting finds a repeat without building a set, and jsonb's keys come nearly sorted.
	compare := func(a, b span) int { return bytes.Compare(s.out[a.start:a.end], s.out[b.start:b.end]) }
	slices.SortFunc(keys, compare)
	for i := 1; i < len(keys); i++ {
		if compare(keys[i-1], keys[i]) == 0 {
			return s.inKey(keys[i].name, s.fail(strictjson.RepeatedMember))
		}
	}
	s.out = closeBlock(s.out, start, len(keys))
	return 0
}

// openBlock leaves one byte for the count of an array or map, which is known only at its end.
func openBlock(dst []byte) []byte { return append(dst, 0) }

// closeBlock writes the count of the block opened at start, and the empty block that ends the series.
func closeBlock(dst []byte, start, count int) []byte {
	if count == 0 {
		return dst
	}
	var varint [binary.MaxVarintLen64]byte
	size := binary.PutVarint(varint[:], int64(count))
	dst[start] = varint[0]
	return append(slices.Insert(dst, start+1, varint[1:size]...), 0)
}
