package audit

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/scan"
	"github.com/outboxrouter/outbox-router/internal/topics"
)

// clockSlack is how far the database's clock may be ahead of the router's.
const clockSlack = time.Minute

func never() time.Time { return time.Unix(1<<40, 0) }

// A memory says from when on a topic still has the records that it was sent. Zero is from the start.
type memory struct {
	// surely holds whatever removed the records.
	surely time.Time
	// likely leaves out compaction, and takes a partition's silence for silence rather than for a purge.
	// It counts only together with the raw topic's word that it never had the event.
	likely time.Time
	// first is the time of its first record, or now if it has none.
	first time.Time

	policy policy
}

// A policy says whether a topic keeps every record of a key.
type policy uint8

const (
	keepsAll policy = iota
	compacts
	untold // the broker does not say
)

// A keeping is what the broker says about how a topic keeps records.
type keeping struct {
	policy policy
	maxAge time.Duration // set if only age removes records
	cut    []time.Time   // the first record's time in each partition that has lost some; now if it is empty
	first  time.Time
}

func (k keeping) memory(now time.Time) (m memory) {
	m.first, m.policy = k.first, k.policy
	if len(k.cut) > 0 {
		latest := slices.MaxFunc(k.cut, time.Time.Compare)
		m.surely, m.likely = latest.Add(clockSlack), latest
		if k.maxAge > 0 {
			m.likely = later(slices.MinFunc(k.cut, time.Time.Compare), now.Add(-k.maxAge))
		}
	}
	if k.policy != keepsAll {
		m.surely = never()
	}
	return m
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// targetMemory must be asked after the topic was read, since records expire meanwhile.
func (t *Topology) targetMemory(ctx context.Context, topic string) (memory, error) {
	k, err := t.keeping(ctx, topic)
	return k.memory(time.Now()), err
}

// rawMemory gives the time since which the raw topics have all that they were given.
func (t *Topology) rawMemory(ctx context.Context) (since time.Time, err error) {
	if len(t.RawTopics) == 0 {
		return never(), nil
	}
	for _, topic := range t.RawTopics {
		k, err := t.keeping(ctx, topic)
		if err != nil || k.policy != keepsAll {
			return never(), err
		}
		// Before its first record, it may have been another topic of the same name.
		since = later(since, later(k.first, k.memory(time.Now()).likely))
	}
	return since, nil
}

func (t *Topology) keeping(ctx context.Context, topic string) (k keeping, err error) {
	k.first = time.Now()
	ranges, err := t.ranges(ctx, topic)
	if err != nil || len(ranges) == 0 {
		return k, err
	}
	for _, held := range ranges {
		cut := held.From > 0
		at, err := t.firstTime(ctx, held)
		if err != nil {
			return k, err
		}
		if cut {
			k.cut = append(k.cut, at)
		}
		if at.Before(k.first) {
			k.first = at
		}
	}
	described, err := kadm.NewClient(t.Admin).DescribeTopicConfigs(ctx, topic)
	if err != nil {
		return k, unreadable(topic, err)
	}
	settings := topics.SettingsOf(described...)
	if cleanup, told := settings[topics.CleanupPolicy]; !told {
		k.policy = untold
	} else if strings.Contains(cleanup, "compact") {
		k.policy = compacts
	}
	if millis, _ := strconv.ParseInt(settings[topics.RetentionMillis], 10, 64); settings["retention.bytes"] == "-1" && millis < 1<<42 {
		k.maxAge = time.Duration(millis) * time.Millisecond
	}
	return k, nil
}

func (t *Topology) firstTime(ctx context.Context, held scan.Range) (time.Time, error) {
	var first *kgo.Record
	err := t.readRange(ctx, &held, func(records []*kgo.Record) (bool, error) {
		first = records[0]
		return false, nil
	})
	if first == nil {
		return time.Now(), err
	}
	return first.Timestamp, err
}
