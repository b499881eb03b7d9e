package avro

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"

	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/strictjson"
)

func writeNull(*state, strictjson.Token) fault { return 0 }

func writeBoolean(s *state, token strictjson.Token) fault {
	s.out = appendBoolean(s.out, s.in.Raw(token)[0] == 't')
	return 0
}

func appendBoolean(dst []byte, value bool) []byte {
	if value {
		return append(dst, 1)
	}
	return append(dst, 0)
}

func writeString(s *state, token strictjson.Token) fault {
	s.writeBytes(s.in.Text(token))
	return 0
}

// enumForm does not use the enum's default, which is for readers: here it would change the value.
func enumForm(n *node, symbols []string) form {
	unknown := "not a symbol of " + n.name + ": " + schema.Listed(symbols)
	return form{"a symbol of " + n.name, texts, func(s *state, token strictjson.Token) fault {
		index, known := n.symbols[string(s.in.Text(token))]
		if !known {
			return s.fail(unknown)
		}
		s.writeLong(int64(index))
		return 0
	}}
}

func base64Form(fixed bool, size int) form {
	encoding := base64.StdEncoding.Strict()
	wrongSize := fmt.Sprintf("must decode to exactly %d bytes", size)
	return form{"a base64 string", texts, func(s *state, token strictjson.Token) fault {
		var err error
		switch s.scratch, err = encoding.AppendDecode(s.scratch[:0], s.in.Text(token)); {
		case err != nil:
			return s.fail("not standard base64 with padding")
		case !fixed:
			s.writeBytes(s.scratch)
		case len(s.scratch) != size:
			return s.fail(wrongSize)
		default:
			s.out = append(s.out, s.scratch...)
		}
		return 0
	}}
}

const (
	uuidSize = 16
	notUUID  = "not a UUID of the form 8-4-4-4-12 hexadecimal digits"
)

func writeUUIDText(s *state, token strictjson.Token) fault {
	text := s.in.Text(token)
	if _, ok := parseUUID(text); !ok {
		return s.fail(notUUID)
	}
	s.writeBytes(text)
	return 0
}

func writeUUIDBytes(s *state, token strictjson.Token) fault {
	id, ok := parseUUID(s.in.Text(token))
	if !ok {
		return s.fail(notUUID)
	}
	s.out = append(s.out, id[:]...)
	return 0
}

func parseUUID(text []byte) (id [uuidSize]byte, ok bool) {
	if len(text) != 36 || text[8] != '-' || text[13] != '-' || text[18] != '-' || text[23] != '-' {
		return id, false
	}
	filled := 0
	for _, group := range [...][]byte{text[:8], text[9:13], text[14:18], text[19:23], text[24:]} {
		size, err := hex.Decode(id[filled:], group)
		if err != nil {
			return id, false
		}
		filled += size
	}
	return id, true
}
