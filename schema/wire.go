package schema

import (
	"encoding/binary"
	"errors"
)

const (
	magic      = 0
	prefixSize = 5
)

// ErrNotFramed says that a value is not in the registry's wire format.
var ErrNotFramed = errors.New("the value does not start with the registry's zero byte and schema id")

// Unframe splits a value in the registry's wire format.
func Unframe(framed []byte) (id int, body []byte, err error) {
	if len(framed) < prefixSize || framed[0] != magic {
		return 0, nil, ErrNotFramed
	}
	return int(binary.BigEndian.Uint32(framed[1:])), framed[prefixSize:], nil
}

func appendPrefix(dst []byte, id int) []byte {
	return binary.BigEndian.AppendUint32(append(dst, magic), uint32(id))
}
