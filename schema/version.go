package schema

import "fmt"

// FromFile is the number of a version that was read from a file. What the registry will call it is
// unknown, so it stands for every number and id.
const FromFile = 0

// A Version is one registered schema.
type Version struct {
	Number   int // unknown for a schema that was looked up by its id
	ID       int
	Type     Type
	Text     string
	Codec    Codec
	Unusable error // why there is no Codec
}

// AppendJSON adds a body in this schema to dst as plain JSON.
func (v *Version) AppendJSON(dst, body []byte) ([]byte, error) {
	if v.Codec == nil {
		return dst, v.Unusable
	}
	return v.Codec.AppendJSON(dst, body)
}

func (v *Version) append(dst, payload []byte, message string) ([]byte, error) {
	codec, err := v.codec(message)
	if err != nil {
		return dst, err
	}
	return codec.Append(appendPrefix(dst, v.ID), payload)
}

// codec is that of the named message, or with no name the schema's own.
func (v *Version) codec(message string) (Codec, error) {
	if v.Codec == nil || message == "" {
		return v.Codec, v.Unusable
	}
	messages, ok := v.Codec.(Messages)
	if !ok {
		return nil, fmt.Errorf("the route names a message, but the schema's type is %s; remove the setting", v.Type)
	}
	if codec, ok := messages.Message(message); ok {
		return codec, nil
	}
	return nil, fmt.Errorf("the schema has no single message called %q; set the route's message to the full name of one that it declares", message)
}
