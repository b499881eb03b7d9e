package router

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/outboxrouter/outbox-router/event"
)

// A Workspace holds the bytes of decisions, so that deciding does not allocate for each event.
// The zero value is ready. It serves one goroutine at a time.
type Workspace struct {
	text    slab[byte]
	headers slab[event.Header]

	names    map[string]headerName
	source   bytes.Buffer
	decoder  jsontext.Decoder
	unquoted []byte
}

// Reset reuses the memory of all decisions made so far, which must no longer be read.
func (w *Workspace) Reset() {
	w.text.reset()
	w.headers.reset()
}

const textBlock, headerBlock = 64 << 10, 1 << 10

// spare returns an empty slice to append about n bytes to, and then to claim.
func (w *Workspace) spare(n int) []byte { return w.text.spare(n, textBlock) }

func (w *Workspace) claim(text []byte) []byte { return w.text.claim(text) }

// keep copies text into the workspace. The copy is never nil, which Kafka would take for a tombstone.
func (w *Workspace) keep(text []byte) []byte { return w.claim(append(w.spare(len(text)), text...)) }

// A slab hands out pieces of a few large blocks.
type slab[T any] struct {
	blocks [][]T
	opened int // how many blocks are in use
	free   []T // the empty rest of the last of them
}

func (s *slab[T]) spare(n, blockSize int) []T {
	if n > blockSize/4 {
		return make([]T, 0, n)
	}
	if cap(s.free) <= n {
		if s.opened == len(s.blocks) {
			s.blocks = append(s.blocks, make([]T, 0, blockSize))
		}
		s.free = s.blocks[s.opened]
		s.opened++
	}
	return s.free
}

// claim marks as used what was appended to the last spare slice, unless that has its own memory.
func (s *slab[T]) claim(piece []T) []T {
	if len(piece) > 0 && cap(s.free) > 0 && &piece[0] == &s.free[:1][0] {
		s.free = piece[len(piece):]
	}
	return piece[:len(piece):len(piece)]
}

func (s *slab[T]) reset() { s.opened, s.free = 0, nil }
