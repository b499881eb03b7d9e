package poller

import (
	"time"

	"github.com/outboxrouter/outbox-router/internal/table"
	"github.com/outboxrouter/outbox-router/internal/waits"
)

const (
	firstBackoff   = 200 * time.Millisecond
	longestBackoff = 5 * time.Second
	// With this many keys waiting, something is down: nothing more is read until some are due.
	mostBackoffs = 50_000
)

// backoffs are the keys whose earliest pending row is not due. Their later rows wait too.
type backoffs map[string]backoff

type backoff struct {
	until time.Time
	wait  waits.Wait

	// Rows up to lastSeq keep the time at which they were first read. Otherwise each answer of a
	// slow registry would be too old for them.
	lastSeq int64
	readAt  time.Time
}

// keys lists those that are not due, and forgets those whose rows seem to be gone.
func (b backoffs) keys(now time.Time) []string {
	keys := []string{}
	for key, backoff := range b {
		if now.Before(backoff.until) {
			keys = append(keys, key)
		} else if now.Sub(backoff.until) > longestBackoff {
			delete(b, key)
		}
	}
	return keys
}

// admit leaves out each row whose next_attempt_at has not come, and the later rows of its key.
func (b backoffs) admit(rows []table.Due, now time.Time) []table.Due {
	admitted, notDue := rows[:0], map[string]bool{}
	for _, row := range rows {
		known := b[row.Key]
		if row.Wait > 0 && !notDue[row.Key] {
			notDue[row.Key], known.until = true, now.Add(min(row.Wait, longestBackoff))
			b[row.Key] = known
		}
		if row.Input.FetchedAt = now; row.Seq <= known.lastSeq && !known.readAt.IsZero() {
			row.Input.FetchedAt = known.readAt
		}
		if !notDue[row.Key] {
			admitted = append(admitted, row)
		}
	}
	return admitted
}

// backOff makes a key wait from its first unsent row on, and says for how long.
func (b backoffs) backOff(first, last *table.Due, wait waits.Wait, now time.Time) time.Duration {
	pause := min(firstBackoff<<min(max(first.Attempts, 0), 8), longestBackoff)
	next := b[first.Key]
	if first.Seq > next.lastSeq || next.readAt.IsZero() {
		next.lastSeq, next.readAt = last.Seq, last.Input.FetchedAt
	}
	if next.until = now.Add(pause); wait.Why != "" {
		next.wait = wait
	}
	b[first.Key] = next
	return pause
}

// worst gives one cause to show: an outage if there is one, and otherwise the first in order.
func (b backoffs) worst() (worst waits.Wait, found bool) {
	for _, backoff := range b {
		wait := backoff.wait
		if wait.Why != "" && (!found || wait.Unready && !worst.Unready || wait.Unready == worst.Unready && wait.Why < worst.Why) {
			worst, found = wait, true
		}
	}
	return worst, found
}
