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

// Subjects lists the subjects that a route reads. It is empty if there are none, or if rows choose them.
func (r Route) Subjects(prefix string) []string {
	uses := func(placeholder string) bool { return strings.Contains(r.Subject, placeholder) }
	switch {
	case r.Subject == NoSubject || uses(versionPlaceholder) || uses(topicPlaceholder) && IsGlob(r.Topic):
		return nil
	case !uses(typePlaceholder):
		return []string{SubjectName(r.Subject, prefix+r.Topic, "", "")}
	}
	var subjects []string
	for _, eventType := range r.EventTypes {
		subjects = append(subjects, SubjectName(r.Subject, prefix+r.Topic, eventType, ""))
	}
	return subjects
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
