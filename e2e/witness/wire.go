package witness

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

// Verbatim is the Decoder for payloads whose bytes must not change.
func Verbatim(value []byte) (string, error) { return string(value), nil }

// Framed returns a Decoder that demands the registry's wire format with this schema id around body.
func Framed(schemaID int, body Decoder) Decoder {
	frame := binary.BigEndian.AppendUint32([]byte{0}, uint32(schemaID))
	return func(value []byte) (string, error) {
		rest, ok := bytes.CutPrefix(value, frame)
		if !ok {
			return "", fmt.Errorf("starts with %.5x, not %x", value, frame)
		}
		return body(rest)
	}
}
