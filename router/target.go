package router

import (
	"errors"
	"slices"
	"strings"
)

const maxTopicLength = 249

// CheckTarget says why events may not be sent to a topic, if so. Reserved lists the pipeline's
// source and dead-letter topics.
func CheckTarget(topic string, reserved []string) error {
	illegal := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '.' && r != '_' && r != '-'
	}
	switch {
	case topic == "" || topic == "." || topic == ".." || len(topic) > maxTopicLength || strings.ContainsFunc(topic, illegal):
		return errors.New("a topic's name is 1 to 249 of the characters a-z, A-Z, 0-9, '.', '_' and '-'")
	case slices.Contains(reserved, topic):
		return errors.New("it is one of this pipeline's source or dead-letter topics")
	case strings.HasSuffix(topic, ".dlq") || strings.Contains(topic, ".retry."):
		return errors.New("names with .dlq or .retry. are kept for dead-letter and retry topics")
	case strings.HasPrefix(topic, "_"):
		return errors.New("names that start with _ are kept for internal topics")
	}
	return nil
}

// checkRowTarget is CheckTarget for a name that only a glob admits. It also keeps rows out of the
// topics of Kafka Connect and Kafka Streams, which have no reserved names, only customary ones.
func checkRowTarget(topic string, reserved []string) error {
	if err := CheckTarget(topic, reserved); err != nil {
		return err
	}
	words := strings.FieldsFunc(topic, func(r rune) bool { return r == '.' || r == '_' || r == '-' })
	if len(words) < 2 {
		return nil
	}
	last := words[len(words)-1]
	ofConnect := slices.Contains(words, "connect") &&
		slices.Contains([]string{"config", "configs", "offset", "offsets", "status", "statuses"}, last)
	if ofConnect || strings.HasSuffix(topic, "-changelog") || strings.HasSuffix(topic, "-repartition") {
		return errors.New("it is named like an internal topic of Kafka Connect or Streams; if it is not one, give it a route of its own")
	}
	return nil
}
