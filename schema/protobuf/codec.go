// Package protobuf turns JSON into Protobuf and back, by Protobuf's own JSON mapping. Like the Avro
// encoder it writes each value as its tokens are read, which is what gives an error its path.
package protobuf

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/outboxrouter/outbox-router/schema"
)

// Past this size scratch space is given up, so that one huge payload does not pin its memory.
const maxPooledPayload = 1 << 20

// ErrNoMessage refuses a schema that is valid, but good only for importing.
var ErrNoMessage = errors.New("the Protobuf schema declares no message, so it can only be imported")

// A Codec writes one message of a schema, after its message indexes. It is safe for concurrent use.
type Codec struct {
	file    *file
	message *message
	indexes []byte
	chosen  bool // by name, so it reads no other message
}

// A file is what the codecs of one schema share.
type file struct {
	byName    map[string]*Codec // by each ending of a full name; nil where that is ambiguous
	byIndexes map[string]*Codec
	states    sync.Pool
}

// Compile parses a schema, and gives the codec of its first message.
func Compile(text string, references []schema.Reference) (*Codec, error) {
	linked, err := link(text, references)
	if err != nil {
		return nil, fmt.Errorf("invalid Protobuf schema: %w", err)
	}
	declared, err := declarations(text)
	if err != nil {
		return nil, fmt.Errorf("invalid Protobuf schema: %w", err)
	}
	if len(declared) == 0 {
		return nil, ErrNoMessage
	}
	messages, err := compileMessages(linked)
	if err != nil {
		return nil, fmt.Errorf("invalid Protobuf schema: %w", err)
	}
	f := &file{byName: map[string]*Codec{}, byIndexes: map[string]*Codec{}}
	f.states.New = func() any { return new(state) }
	for _, d := range declared {
		codec := &Codec{file: f, message: messages[d.name], indexes: d.indexes, chosen: true}
		f.byIndexes[string(d.indexes)] = codec
		for ending, more := string(d.name), true; more; _, ending, more = strings.Cut(ending, ".") {
			if _, taken := f.byName[ending]; taken {
				f.byName[ending] = nil
			} else {
				f.byName[ending] = codec
			}
		}
	}
	// A name as it is written in the package, and then a full name, wins over a nested namesake.
	for _, prefix := range []string{string(linked.Package()) + ".", ""} {
		for _, d := range declared {
			f.byName[strings.TrimPrefix(string(d.name), prefix)] = f.byIndexes[string(d.indexes)]
		}
	}
	return &Codec{file: f, message: messages[declared[0].name], indexes: declared[0].indexes}, nil
}

// Message implements schema.Messages.
func (c *Codec) Message(name string) (schema.Codec, bool) {
	if codec := c.file.byName[name]; codec != nil {
		return codec, true
	}
	return nil, false
}

// Declares implements schema.Messages.
func (c *Codec) Declares(name string) bool {
	_, declared := c.file.byName[name]
	return declared
}

// Append implements schema.Codec.
func (c *Codec) Append(dst, payload []byte) ([]byte, error) {
	s := c.file.states.Get().(*state)
	if len(payload) <= maxPooledPayload {
		defer c.file.states.Put(s)
	}
	s.in.Reset(payload)
	s.out, s.spans, s.anyDepth = append(s.out[:0], c.indexes...), s.spans[:0], 0
	if refusal := c.message.write(s, s.in.Next()); refusal != nil {
		return dst, refusal
	}
	if !s.in.Finish() {
		return dst, &schema.PayloadError{Rule: s.in.Problem()}
	}
	return append(dst, s.out...), nil
}

// AppendJSON implements schema.Codec.
func (c *Codec) AppendJSON(dst, body []byte) ([]byte, error) {
	indexes, encoded, ok := cutIndexes(body)
	found := c.file.byIndexes[string(indexes)]
	switch {
	case !ok || found == nil:
		return dst, &schema.PayloadError{Rule: "the message indexes name no message of the schema"}
	case c.chosen && found != c:
		return dst, &schema.PayloadError{Rule: fmt.Sprintf("expected a %s, found a %s", c.message.FullName(), found.message.FullName())}
	}
	p := printer{out: dst, limit: len(dst) + schema.MaxJSON(body), types: c.message.types}
	value, refusal := unmarshal(found.message, encoded)
	if refusal == nil {
		refusal = p.message(value)
	}
	if refusal != nil {
		return dst, refusal
	}
	return p.out, nil
}
