package witness

import (
	"context"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"github.com/segmentio/kafka-go"
)

// Event is what a consumer should see of one committed row.
type Event struct {
	Key     string
	Headers map[string]string // all of them, event_id included
	Payload string            // as the topic's Decoder gives it
}

// A Decoder turns a record's value into text that is equal for equal payloads.
type Decoder func(value []byte) (string, error)

// Ledger holds the events that one topic should get. It keeps digests, so millions fit.
type Ledger struct {
	seed    maphash.Seed
	entries map[string]entry // by event id
}

type entry struct {
	rank                  int // in commit order
	key, headers, payload uint64
}

// NewLedger returns an empty Ledger.
func NewLedger() *Ledger { return &Ledger{seed: maphash.MakeSeed(), entries: map[string]entry{}} }

// Len returns the number of events.
func (l *Ledger) Len() int { return len(l.entries) }

// Add notes events. Those of one key must be added in commit order, and from one goroutine at a time.
func (l *Ledger) Add(events ...Event) {
	for _, event := range events {
		headers := make([]string, 0, len(event.Headers))
		for name, value := range event.Headers {
			headers = append(headers, headerText(name, value))
		}
		l.entries[event.Headers["event_id"]] = l.digest(len(l.entries), event.Key, headers, event.Payload)
	}
}

func (l *Ledger) digest(rank int, key string, headers []string, payload string) entry {
	slices.Sort(headers)
	return entry{
		rank:    rank,
		key:     maphash.String(l.seed, key),
		headers: maphash.String(l.seed, strings.Join(headers, "\x00")),
		payload: maphash.String(l.seed, payload),
	}
}

// headerText lets event_time differ in its trailing zeros alone.
func headerText(name, value string) string {
	if name == "event_time" {
		if at, err := time.Parse(time.RFC3339, value); err == nil {
			value = at.Format(time.RFC3339Nano)
		}
	}
	return name + "=" + value
}

// Check reads a topic and compares it with the ledger.
func (l *Ledger) Check(ctx context.Context, cluster *Cluster, topic string, decode Decoder) (Findings, error) {
	audit := l.Audit(decode)
	err := cluster.Scan(ctx, topic, func(r Record) error {
		audit.See(r)
		return nil
	})
	return audit.Finish(), err
}

// Audit compares records with a Ledger, one at a time.
type Audit struct {
	ledger   *Ledger
	decode   Decoder
	seen     []bool         // by rank
	latest   map[string]int // by key: the highest rank delivered
	findings Findings
}

// Audit starts a comparison. Add nothing to the ledger until it is finished.
func (l *Ledger) Audit(decode Decoder) *Audit {
	return &Audit{ledger: l, decode: decode, seen: make([]bool, l.Len()), latest: map[string]int{}, findings: Findings{}}
}

// See takes a partition's next record.
func (a *Audit) See(r Record) {
	id, key := r.Header("event_id"), string(r.Key)
	note := func(fault Fault, detail string) {
		a.findings.add(fault, id, func() string {
			return fmt.Sprintf("event %q of key %q at %s/%d@%d%s", id, key, r.Topic, r.Partition, r.Offset, detail)
		})
	}
	want, known := a.ledger.entries[id]
	if !known {
		note(Invented, "")
		return
	}
	if detail := a.alteration(r, want); detail != "" {
		r.Headers = slices.DeleteFunc(slices.Clone(r.Headers), func(h kafka.Header) bool { return h.Key == "replay_count" })
		if a.alteration(r, want) == "" {
			note(Replayed, "")
		} else {
			note(Altered, ": "+detail)
		}
	}
	if right := javaPartition(r.Key, r.Partitions); r.Partition != right {
		note(Misplaced, fmt.Sprintf(": belongs on partition %d", right))
	}
	switch {
	case a.seen[want.rank]:
		note(Duplicated, "")
	case want.rank < a.latest[key]:
		note(OutOfOrder, "")
	default:
		a.latest[key] = want.rank
	}
	a.seen[want.rank] = true
}

func (a *Audit) alteration(r Record, want entry) string {
	payload, err := a.decode(r.Value)
	if err != nil {
		return "unreadable value: " + err.Error()
	}
	headers := make([]string, len(r.Headers))
	for i, header := range r.Headers {
		headers[i] = headerText(header.Key, string(header.Value))
	}
	switch got := a.ledger.digest(want.rank, string(r.Key), headers, payload); {
	case got.key != want.key:
		return "wrong key"
	case got.headers != want.headers:
		return fmt.Sprintf("wrong headers %q", headers)
	case got.payload != want.payload:
		return "wrong payload " + payload
	}
	return ""
}

// Finish counts what was never seen as lost, and returns all findings.
func (a *Audit) Finish() Findings {
	for id, want := range a.ledger.entries {
		if !a.seen[want.rank] {
			a.findings.add(Lost, id, func() string { return fmt.Sprintf("event %q", id) })
		}
	}
	return a.findings
}

func javaPartition(key []byte, count int) int {
	partitions := make([]int, count)
	for i := range partitions {
		partitions[i] = i
	}
	return kafka.Murmur2Balancer{Consistent: true}.Balance(kafka.Message{Key: key}, partitions...)
}
