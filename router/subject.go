package router

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
)

// NoSubject as a route's subject passes payloads on unchecked.
const NoSubject = "none"

const (
	topicPlaceholder   = "{topic}"
	typePlaceholder    = "{event_type}"
	versionPlaceholder = "{event_version}"

	maxSubjectBytes = 512
)

// CheckSubject says what is wrong with a route's subject template, if anything.
func CheckSubject(template string) error {
	name := SubjectName(template, "t", "e", "1")
	if strings.ContainsAny(name, "{}") {
		return fmt.Errorf("the only placeholders are %s, %s and %s", topicPlaceholder, typePlaceholder, versionPlaceholder)
	}
	return checkSubjectName(name, template)
}

// SubjectName fills in a subject template. A value that looks like a placeholder stays text.
func SubjectName(template, topic, eventType, eventVersion string) string {
	var name strings.Builder
	for {
		at := strings.IndexByte(template, '{')
		if at < 0 {
			if name.Len() == 0 {
				return template
			}
			return name.String() + template
		}
		name.WriteString(template[:at])
		placeholder, value := "{", "{"
		switch template = template[at:]; {
		case strings.HasPrefix(template, topicPlaceholder):
			placeholder, value = topicPlaceholder, topic
		case strings.HasPrefix(template, typePlaceholder):
			placeholder, value = typePlaceholder, eventType
		case strings.HasPrefix(template, versionPlaceholder):
			placeholder, value = versionPlaceholder, eventVersion
		}
		name.WriteString(value)
		template = template[len(placeholder):]
	}
}

// checkSubjectName refuses names that would ask the registry about something else.
func checkSubjectName(name, template string) error {
	switch {
	case name == "" || name == "." || name == ".." || len(name) > maxSubjectBytes || strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("a subject's name is 1 to %d bytes with no control characters, and not . or .. alone", maxSubjectBytes)
	case name[0] == ':' && template[0] != ':':
		return errors.New("a leading ':' would choose a registry context")
	}
	return nil
}
