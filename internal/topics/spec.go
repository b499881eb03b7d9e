// Package topics keeps a pipeline's Kafka topics as its configuration describes them.
// Inspect reads the cluster, Plan decides without I/O, and Apply carries the plan out.
package topics

import (
	"cmp"
	"maps"
	"strconv"
	"time"
)

// A Role is what a topic is for.
type Role string

// The roles.
const (
	Raw        Role = "raw"
	Heartbeat  Role = "heartbeat"
	Business   Role = "business"
	DeadLetter Role = "dead_letter"

	Retry           Role = "retry"            // a tier of a topic's consumers
	Replay          Role = "replay"           // where their letters are handed back
	ConsumerLetters Role = "consumer_letters" // their dead-letter topic
)

// Single reports whether a topic of this role gets one partition, whatever the default for others.
func (r Role) Single() bool { return r == Heartbeat || r == Replay || r.keepsLetters() }

func (r Role) keepsLetters() bool { return r == DeadLetter || r == ConsumerLetters }

// A Spec is what the configuration asks of one topic. A zero field gets a default in a new topic,
// and leaves an existing one as it is.
type Spec struct {
	Name        string
	Role        Role
	Partitions  int32
	Replication int16
	Config      map[string]string // by Kafka's names
	Consumed    string            // for a topic of consumers: the topic whose records it must have room for
}

// Kafka's names for the settings that this package has a view on.
const (
	CleanupPolicy     = "cleanup.policy"
	MaxCompactionLag  = "max.compaction.lag.ms"
	MaxMessageBytes   = "max.message.bytes"
	MinInsyncReplicas = "min.insync.replicas"
	RetentionMillis   = "retention.ms"
)

// DefaultMessageBytes is Kafka's default limit, which is just above the largest record that Connect sends.
const DefaultMessageBytes = 1_048_588

const (
	defaultPartitions = 6
	safeReplication   = 3
	day               = 24 * time.Hour

	// A letter is a raw value and up to 64 KiB of headers, and may compress less well.
	leastLetterBytes = 4 << 20
)

// partitions is the count for a new topic.
func (s Spec) partitions() int32 {
	if s.Role.Single() {
		return cmp.Or(s.Partitions, 1)
	}
	return cmp.Or(s.Partitions, defaultPartitions)
}

// initialConfig is what a new topic gets where nothing else has a say.
func (s Spec) initialConfig(replication int16) map[string]string {
	config := map[string]string{MinInsyncReplicas: itoa(safeMinInsync(replication))}
	switch s.Role {
	case Raw:
		config[RetentionMillis] = itoa((7 * day).Milliseconds())
	case Heartbeat:
		config[RetentionMillis] = itoa(day.Milliseconds())
		config[CleanupPolicy] = "delete"
	case Retry, Replay:
		config[RetentionMillis] = itoa((30 * day).Milliseconds())
	case Business, DeadLetter, ConsumerLetters:
	}
	return config
}

// enforcedConfig is what the topic must have, new or not: what the pipeline needs in order to lose
// nothing, then what the configuration asks. A current value that is safer than needed stays.
func (s Spec) enforcedConfig(current State, sourceBytes int64) map[string]string {
	config := map[string]string{}
	atLeast := func(key string, least int64) { config[key] = itoa(max(least, number(current.Config[key]))) }
	letterBytes := max(leastLetterBytes, min(2*sourceBytes, 1<<31-1))
	switch s.Role {
	case Raw:
		config[CleanupPolicy] = "delete" // Compaction would keep one event for each key.
		atLeast(MaxMessageBytes, DefaultMessageBytes)
		atLeast(MinInsyncReplicas, safeMinInsync(current.Replication))
	case Retry, Replay:
		config[CleanupPolicy] = "delete"
		atLeast(MaxMessageBytes, letterBytes)
		atLeast(MinInsyncReplicas, safeMinInsync(current.Replication))
	case DeadLetter, ConsumerLetters:
		config[CleanupPolicy] = "compact"
		config[RetentionMillis] = "-1"
		if lag := number(current.Config[MaxCompactionLag]); lag == 0 || lag > day.Milliseconds() {
			config[MaxCompactionLag] = itoa(day.Milliseconds())
		}
		atLeast(MaxMessageBytes, letterBytes)
		atLeast(MinInsyncReplicas, safeMinInsync(current.Replication))
	case Business, Heartbeat:
	}
	maps.Copy(config, s.Config)
	return config
}

// safeMinInsync survives the loss of a broker with neither lost nor refused writes, where it can.
func safeMinInsync(replication int16) int64 {
	if replication >= safeReplication {
		return 2
	}
	return 1
}

func itoa(n int64) string { return strconv.FormatInt(n, 10) }

// number is 0 for a setting that is absent or no number; the broker judges those.
func number(setting string) int64 {
	n, _ := strconv.ParseInt(setting, 10, 64)
	return n
}
