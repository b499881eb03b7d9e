package doctor

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/outboxrouter/outbox-router/internal/topics"
)

const (
	day         = 24 * time.Hour
	longWeekend = 3 * day

	connectRecordBytes = 1 << 20  // the producer's max.request.size
	letterHeaderBytes  = 64 << 10 // what a letter adds to a raw record, at most
)

func kafkaChecks() []check {
	return []check{
		{"topics", topicsAsConfigured, nil},
		eachTopic("raw_cleanup", rawCleanup, topics.Raw),
		eachTopic("raw_retention", rawRetention, topics.Raw),
		eachTopic("raw_size", rawSize, topics.Raw),
		eachTopic("dead_letter_retention", deadLetterRetention, topics.DeadLetter, topics.ConsumerLetters),
		eachTopic("dead_letter_size", deadLetterSize, topics.DeadLetter),
		eachTopic("replication", replication, topics.Raw, topics.Business, topics.DeadLetter),
		eachTopic("min_insync_replicas", minInsyncReplicas, topics.Raw, topics.Business, topics.DeadLetter),
		eachTopic("unclean_election", uncleanElection, topics.Raw, topics.Business, topics.DeadLetter),
		eachTopic("under_replicated", underReplicated, topics.Raw, topics.Heartbeat, topics.Business, topics.DeadLetter),
		{"auto_create_topics", autoCreate, nil},
	}
}

type topic struct {
	topics.State

	name string
}

// topics lists the pipeline's topics that exist and have one of the roles.
func (f Facts) topics(roles ...topics.Role) (list []topic) {
	for _, spec := range f.Pipeline.Topics {
		if state, exists := f.Kafka.Topics[spec.Name]; exists && slices.Contains(roles, spec.Role) {
			list = append(list, topic{state, spec.Name})
		}
	}
	return list
}

func eachTopic(name string, judge func(Facts, topic) []Finding, roles ...topics.Role) check {
	return check{name: name, judge: func(f Facts) (findings []Finding) {
		if len(f.topics(roles...)) == 0 {
			return notChecked("its topic does not exist")
		}
		for _, topic := range f.topics(roles...) {
			findings = append(findings, judge(f, topic)...)
		}
		return slices.Compact(findings)
	}}
}

// number judges a numeric setting, if the broker shows it.
func (t topic) number(key string, judge func(int64) []Finding) []Finding {
	value, err := strconv.ParseInt(t.Config[key], 10, 64)
	if err != nil {
		return t.hides(key)
	}
	return judge(value)
}

func (t topic) hides(key string) []Finding {
	return notChecked("the broker does not show %s for %s", key, t.name)
}

func (t topic) set(setting string) remedy {
	return do("kafka-configs.sh --bootstrap-server BROKER --alter --topic %s --add-config %s", t.name, setting)
}

func topicsAsConfigured(f Facts) (findings []Finding) {
	apply := do("Run `outbox-router topics apply`.")
	for _, step := range topics.Plan(f.Pipeline.Topics, f.Kafka.Cluster, nil) {
		if _, exists := f.Kafka.Topics[step.Topic]; !exists {
			findings = append(findings, found(Fail, apply, "topic %s does not exist, or this login may not see it", step.Topic)...)
			continue
		}
		for _, change := range step.Changes {
			findings = append(findings, found(Advice, apply, "topic %s has %s=%s, and should have %s", step.Topic, change.Key, change.From, change.To)...)
		}
		for _, problem := range step.Problems {
			findings = append(findings, found(Advice, remedy{}, "topic %s %s", step.Topic, problem)...)
		}
	}
	return findings
}

func rawCleanup(_ Facts, t topic) []Finding {
	switch policy, shown := t.Config[topics.CleanupPolicy]; {
	case !shown:
		return t.hides(topics.CleanupPolicy)
	case strings.Contains(policy, "compact"):
		return found(Fail, t.set("cleanup.policy=delete"), "raw topic %s is compacted, so all but the last event of a key can vanish unread", t.name)
	}
	return nil
}

func rawRetention(_ Facts, t topic) []Finding {
	const retentionBytes = "retention.bytes"
	byTime := t.number(topics.RetentionMillis, func(millis int64) []Finding {
		if millis < 0 || millis >= longWeekend.Milliseconds() {
			return nil
		}
		return found(failIf(millis < day.Milliseconds()), t.set(fmt.Sprint("retention.ms=", (7*day).Milliseconds())),
			"raw topic %s keeps records for %s, so a longer outage of the router loses events", t.name, time.Duration(millis)*time.Millisecond)
	})
	return append(byTime, t.number(retentionBytes, func(bytes int64) []Finding {
		if bytes < 0 {
			return nil
		}
		return found(failIf(bytes < gigabyte), t.set("retention.bytes=-1"), "raw topic %s keeps %d bytes a partition, so a larger backlog loses events", t.name, bytes)
	})...)
}

func rawSize(_ Facts, t topic) []Finding {
	return t.number(topics.MaxMessageBytes, func(limit int64) []Finding {
		if limit >= connectRecordBytes {
			return nil
		}
		return found(Fail, t.set(fmt.Sprint("max.message.bytes=", topics.DefaultMessageBytes)), "raw topic %s takes only %d bytes, so a larger event stops the connector", t.name, limit)
	})
}

func deadLetterRetention(_ Facts, t topic) []Finding {
	switch policy, shown := t.Config[topics.CleanupPolicy]; {
	case !shown:
		return t.hides(topics.CleanupPolicy)
	case policy == "compact":
		return nil
	case !topics.Expires(t.Config):
		return found(Advice, t.set("cleanup.policy=compact"), "dead-letter topic %s should only be compacted, so that closed letters lose their payloads", t.name)
	}
	return found(Fail, t.set("cleanup.policy=compact"), "dead-letter topic %s deletes old records, open letters among them", t.name)
}

func deadLetterSize(f Facts, t topic) []Finding {
	var largest int64 = connectRecordBytes
	for _, raw := range f.topics(topics.Raw) {
		limit, _ := strconv.ParseInt(raw.Config[topics.MaxMessageBytes], 10, 64) // raw_size reports one that is not shown
		largest = max(largest, limit)
	}
	return t.number(topics.MaxMessageBytes, func(limit int64) []Finding {
		if limit >= min(largest+letterHeaderBytes, math.MaxInt32) {
			return nil
		}
		return found(Fail, t.set(fmt.Sprint("max.message.bytes=", min(max(4*megabyte, 2*largest), math.MaxInt32))),
			"dead-letter topic %s takes %d bytes, too few for a raw record of %d with a letter's headers", t.name, limit, largest)
	})
}

func replication(f Facts, t topic) []Finding {
	switch brokers := f.Kafka.Brokers; {
	case t.Replication >= 3:
		return nil
	case int(t.Replication) >= brokers:
		return found(Advice, do("For production, run three brokers, and set topics.defaults.replication: 3."),
			"with fewer than three brokers, the loss of one loses events or stops writes")
	default:
		return found(failIf(t.Replication == 1), do("Give each partition %d replicas with kafka-reassign-partitions.sh.", min(3, brokers)),
			"topic %s has replication %d, so the loss of a broker loses events or stops writes", t.name, t.Replication)
	}
}

func minInsyncReplicas(_ Facts, t topic) []Finding {
	replicas := int64(t.Replication)
	fix := t.set(fmt.Sprint("min.insync.replicas=", min(2, max(1, replicas-1))))
	return t.number(topics.MinInsyncReplicas, func(least int64) []Finding {
		switch {
		case least > replicas:
			return found(Fail, fix, "topic %s has min.insync.replicas=%d, more than its replication of %d", t.name, least, replicas)
		case replicas >= 3 && least < 2:
			return found(Fail, fix, "topic %s has min.insync.replicas=1, so an acknowledged event can be on one broker alone", t.name)
		case replicas >= 3 && least == replicas:
			return found(Advice, fix, "topic %s needs all %d replicas for a write, so a broker's restart stops it", t.name, replicas)
		}
		return nil
	})
}

func uncleanElection(_ Facts, t topic) []Finding {
	const key = "unclean.leader.election.enable"
	switch value, shown := t.Config[key]; {
	case t.Replication == 1: // There is nobody to elect.
	case !shown:
		return t.hides(key)
	case value == "true":
		return found(Fail, t.set(key+"=false"), "topic %s lets a replica that is behind become leader, which loses acknowledged events", t.name)
	}
	return nil
}

func underReplicated(_ Facts, t topic) []Finding {
	if t.UnderReplicated == 0 {
		return nil
	}
	return found(Fail, do("Bring back the brokers that `kafka-topics.sh --bootstrap-server BROKER --describe --under-replicated-partitions` shows out of sync."),
		"%d of the %d partitions of topic %s are under-replicated", t.UnderReplicated, t.Partitions, t.name)
}

func autoCreate(f Facts) []Finding {
	switch {
	case f.Kafka.AutoCreateErr != nil:
		return notChecked("cannot read the brokers' settings: %v", f.Kafka.AutoCreateErr)
	case f.Kafka.AutoCreate:
		return found(Advice, do("Set auto.create.topics.enable=false on every broker, and restart them in turn."),
			"the brokers create topics on demand, so any client can bring a mistyped or deleted one into being with the wrong partitions and retention")
	}
	return nil
}
