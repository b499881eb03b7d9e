package schema

import (
	"encoding/binary"
	"fmt"
)

// Type is the language that a schema is written in, as the registry spells it.
type Type string

// The schema types.
const (
	Avro       Type = "AVRO"
	JSONSchema Type = "JSON"
	Protobuf   Type = "PROTOBUF"
)

// A Catalog is what is known of the registry, by subject name. It never changes once shared.
type Catalog map[string]*Subject

// A Subject is the registry's answer about one subject name.
type Subject struct {
	Name     string
	Versions []Version // newest first; none if the subject is absent
	Absence  string    // why there are no versions, as a phrase that follows the subject's name
}

// A Version is one registered schema.
type Version struct {
	Number   int
	ID       int
	Type     Type
	Text     string
	Encoder  Encoder
	Unusable error // why there is no Encoder
}

// Append adds the payload to dst in the registry's wire format. It uses the newest version that
// takes the whole payload, but under JSON Schema only the latest: an old open schema accepts anything.
// The error is the latest version's, since that is the one that applications write for.
func (s *Subject) Append(dst, payload []byte) ([]byte, error) {
	latest := &s.Versions[0]
	framed, refusal := latest.append(dst, payload)
	if refusal == nil {
		return framed, nil
	}
	tried := 0
	for i := 1; i < len(s.Versions) && latest.Type != JSONSchema; i++ {
		if older := &s.Versions[i]; older.Type == latest.Type {
			if framed, err := older.append(dst, payload); err == nil {
				return framed, nil
			}
			tried++
		}
	}
	return dst, &RefusalError{Subject: s.Name, Version: latest.Number, OlderTried: tried, Err: refusal}
}

func (v *Version) append(dst, payload []byte) ([]byte, error) {
	if v.Encoder == nil {
		return dst, v.Unusable
	}
	const magic = 0
	return v.Encoder.Append(binary.BigEndian.AppendUint32(append(dst, magic), uint32(v.ID)), payload)
}

// A RefusalError says that no version of a subject takes a payload.
type RefusalError struct {
	Subject    string
	Version    int
	OlderTried int
	Err        error // the latest version's objection
}

func (e *RefusalError) Error() string {
	if e.OlderTried > 0 {
		return fmt.Sprintf("%v (subject %s, version %d; no older version takes it either)", e.Err, e.Subject, e.Version)
	}
	return fmt.Sprintf("%v (subject %s, version %d)", e.Err, e.Subject, e.Version)
}

func (e *RefusalError) Unwrap() error { return e.Err }
