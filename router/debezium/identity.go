package debezium

import (
	"bytes"
	"cmp"
	"hash/maphash"

	"github.com/outboxrouter/outbox-router/router"
)

// A Sequence is source.sequence: the LSN of the commit before a change's transaction, and the
// change's own. Either is zero where Debezium gives none. Fresh changes rise in this order.
type Sequence struct{ PreviousCommit, LSN uint64 }

// Compare orders two sequences.
func (s Sequence) Compare(other Sequence) int {
	return cmp.Or(cmp.Compare(s.PreviousCommit, other.PreviousCommit), cmp.Compare(s.LSN, other.LSN))
}

// parseSequence reads text that starts as ["22565776","22566024"] or [null,"22276616"], however it is escaped.
// It is only a hint, so what cannot be read is zero.
func parseSequence(text []byte) Sequence {
	first, second, _ := bytes.Cut(text, []byte(","))
	return Sequence{leadingNumber(first), leadingNumber(second)}
}

func leadingNumber(text []byte) (number uint64) {
	for len(text) > 0 && (text[0] == '[' || text[0] == '"' || text[0] == '\\' || text[0] == ' ') {
		text = text[1:]
	}
	for _, digit := range text {
		if digit < '0' || digit > '9' {
			break
		}
		number = 10*number + uint64(digit-'0')
	}
	return number
}

// A Fingerprint is 128 bits that are equal for two rows with the same id, topic, key, type, time and
// payload. It means nothing outside the Fingerprinter that made it. Zero is none.
type Fingerprint [2]uint64

// A Fingerprinter makes fingerprints. Its seeds are random, so no row can be made to collide with another.
type Fingerprinter [2]maphash.Seed

// NewFingerprinter returns one with new seeds.
func NewFingerprinter() Fingerprinter { return Fingerprinter{maphash.MakeSeed(), maphash.MakeSeed()} }

// Of gives a row's fingerprint. A row with no id has none.
func (f Fingerprinter) Of(row *router.Row) (fingerprint Fingerprint) {
	if len(row.ID) == 0 {
		return Fingerprint{}
	}
	for half, seed := range f {
		var columns [6]uint64
		for i, column := range [...][]byte{row.ID, row.Topic, row.PartitionKey, row.EventType, row.CreatedAt, row.Payload} {
			columns[i] = maphash.Bytes(seed, column)
		}
		fingerprint[half] = maphash.Comparable(seed, columns)
	}
	return fingerprint
}
