package schema

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"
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

	undeclared atomic.Pointer[map[string]bool] // event types that were found to name no message
}

// A Choice narrows how a subject writes a payload. The zero value leaves it to the subject.
type Choice struct {
	Version   int    // the only version to use
	Message   string // the Protobuf message or Avro record, by its full name or an unambiguous end of it
	EventType string // with no Message, the message of this name is used if there is one, else the first
}

// Version returns the version with this number, or nil.
func (s *Subject) Version(number int) *Version {
	return s.find(func(v *Version) bool { return v.Number == number })
}

func (s *Subject) find(wanted func(*Version) bool) *Version {
	for i := range s.Versions {
		if v := &s.Versions[i]; wanted(v) || v.Number == FromFile {
			return v
		}
	}
	return nil
}

// AppendAs adds the payload to dst in the registry's wire format. Unless a version is chosen it uses
// the newest that takes the whole payload, but under JSON Schema only the latest: an old open schema
// accepts anything. The error is the latest version's, since that is the one that applications write for.
func (s *Subject) AppendAs(dst, payload []byte, choice Choice) ([]byte, error) {
	first, older := &s.Versions[0], s.Versions[1:]
	if choice.Version != 0 {
		if first, older = s.Version(choice.Version), nil; first == nil {
			return dst, &RefusalError{Subject: s.Name, Version: choice.Version, Err: errors.New("the route's version is not registered; register it, or change the route's version")}
		}
	}
	message := choice.Message
	if message == "" && s.GoesByEventType() {
		message = s.messageFor(choice.EventType)
	}
	framed, refusal := first.append(dst, payload, message)
	if refusal == nil {
		return framed, nil
	}
	tried := 0
	for i := 0; i < len(older) && first.Type != JSONSchema; i++ {
		if older[i].Type == first.Type {
			if framed, err := older[i].append(dst, payload, message); err == nil {
				return framed, nil
			}
			tried++
		}
	}
	return dst, &RefusalError{Subject: s.Name, Version: first.Number, OlderTried: tried, Err: refusal}
}

// GoesByEventType reports whether a Choice's EventType matters: under Protobuf, and an Avro union.
func (s *Subject) GoesByEventType() bool {
	union, ok := s.Versions[0].Codec.(interface{ IsUnion() bool })
	return ok && union.IsUnion() || s.Versions[0].Type == Protobuf
}

// Guesses reports whether the choice names no message that is known here, so that the first serves.
func (s *Subject) Guesses(choice Choice) bool {
	return choice.Message == "" && choice.Version == 0 && s.GoesByEventType() && s.messageFor(choice.EventType) == ""
}

// messageFor asks all versions, so that an event is never written as the first message of a version
// that merely lacks its own, or has two of that name.
func (s *Subject) messageFor(eventType string) string {
	var undeclared map[string]bool
	if known := s.undeclared.Load(); known != nil {
		undeclared = *known
	}
	if undeclared[eventType] {
		return ""
	}
	for i := range s.Versions {
		if messages, ok := s.Versions[i].Codec.(Messages); ok && s.Versions[i].Type == s.Versions[0].Type && messages.Declares(eventType) {
			return eventType
		}
	}
	const mostTypes, longestType = 256, 256 // rows choose them
	if len(undeclared) < mostTypes && len(eventType) <= longestType {
		more := map[string]bool{strings.Clone(eventType): true}
		maps.Copy(more, undeclared)
		s.undeclared.Store(&more)
	}
	return ""
}

// Check makes sure that a value which is already in the wire format has the id of one of the
// subject's versions and a body that decodes. A chosen version or message must be the value's own.
func (s *Subject) Check(framed []byte, choice Choice) error {
	_, err := s.decode(nil, framed, choice)
	return err
}

// AppendJSON adds a value that one of the subject's versions wrote to dst as plain JSON.
func (s *Subject) AppendJSON(dst, framed []byte) ([]byte, error) {
	return s.decode(dst, framed, Choice{})
}

func (s *Subject) decode(dst, framed []byte, choice Choice) ([]byte, error) {
	id, body, err := Unframe(framed)
	if err != nil {
		return dst, &RefusalError{Subject: s.Name, Err: err}
	}
	version := s.find(func(v *Version) bool { return v.ID == id && (choice.Version == 0 || v.Number == choice.Version) })
	if version == nil {
		return dst, &RefusalError{Subject: s.Name, Version: choice.Version, Err: fmt.Errorf("the value's schema id, %d, is not registered here; have the application serialize with a version of this subject", id)}
	}
	codec, err := version.codec(choice.Message)
	if err == nil {
		dst, err = codec.AppendJSON(dst, body)
	}
	if err != nil {
		return dst, &RefusalError{Subject: s.Name, Version: version.Number, Err: err}
	}
	return dst, nil
}

// A RefusalError says that no version of a subject takes a payload.
type RefusalError struct {
	Subject    string
	Version    int // 0 if the refusal is not that of a numbered version
	OlderTried int
	Err        error // the latest version's objection
}

func (e *RefusalError) Error() string {
	if e.Version == 0 {
		return fmt.Sprintf("%v (subject %s)", e.Err, e.Subject)
	}
	if e.OlderTried > 0 {
		return fmt.Sprintf("%v (subject %s, version %d; no older version takes it either)", e.Err, e.Subject, e.Version)
	}
	return fmt.Sprintf("%v (subject %s, version %d)", e.Err, e.Subject, e.Version)
}

func (e *RefusalError) Unwrap() error { return e.Err }
