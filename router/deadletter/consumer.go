package deadletter

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/outboxrouter/outbox-router/event"
)

// ConsumerSuffix ends the name of the topic that holds the letters of a topic's consumers.
const ConsumerSuffix = ".dlq"

// LongestTier is the longest wait in a retry topic, and well within such a topic's retention.
const LongestTier = 7 * 24 * time.Hour

// ReplayTopic is where a replay hands letters back to the consumers of a topic. Like the tiers, it
// holds letters, and each consumer takes only those that bear its name.
func ReplayTopic(topic string) string { return topic + ".retry.now" }

// TierTopic is where a topic's events wait for so long, such as orders.retry.5m.
func TierTopic(topic string, wait time.Duration) string {
	unit, symbol := time.Millisecond, "ms"
	switch {
	case wait%time.Hour == 0:
		unit, symbol = time.Hour, "h"
	case wait%time.Minute == 0:
		unit, symbol = time.Minute, "m"
	case wait%time.Second == 0:
		unit, symbol = time.Second, "s"
	}
	return fmt.Sprintf("%s.retry.%d%s", topic, int64(wait/unit), symbol)
}

// CheckTiers says why the waits cannot be a topic's retry tiers, if so.
func CheckTiers(waits []time.Duration) error {
	for i, wait := range waits {
		switch {
		case wait <= 0 || wait > LongestTier || wait%time.Millisecond != 0:
			return fmt.Errorf("a tier waits for whole milliseconds, up to 7 days, and not for %s", wait)
		case i > 0 && wait <= waits[i-1]:
			return errors.New("each tier must wait longer than the one before")
		}
	}
	return nil
}

// Replay gives the letter that hands a consumed record back to its consumer. Payload, if not nil,
// replaces the record's value.
//
// Its key is another one. The consumer may fail again before this letter is closed, and the
// tombstone must not close the new letter.
func (l *Letter) Replay(payload []byte) Letter {
	again := *l
	again.Origin.TimeMs++
	again.EventHeaders = slices.Clone(l.EventHeaders)
	set := func(name, value string) {
		again.EventHeaders = slices.DeleteFunc(again.EventHeaders, func(h event.Header) bool { return h.Key == name })
		again.EventHeaders = append(again.EventHeaders, event.Header{Key: name, Value: []byte(value)})
	}
	count, _ := strconv.Atoi(string(event.HeaderValue(l.EventHeaders, event.HeaderReplayCount))) // none is zero
	set(event.HeaderReplayCount, strconv.Itoa(count+1))
	if payload != nil {
		again.Value = payload
		set(event.HeaderReplayEdited, "true")
	}
	return again
}

// escape goes before the name of a consumed record's header that could pass for one of the letter's.
const escape = "dlq_own_"

func appendWhole(headers, ofRecord []event.Header) []event.Header {
	for _, header := range ofRecord {
		if strings.HasPrefix(header.Key, "dlq_") {
			header.Key = escape + header.Key
		}
		headers = append(headers, header)
	}
	return headers
}
