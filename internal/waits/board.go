// Package waits keeps track of what the router is waiting for, for the log and for /readyz.
package waits

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const remindEvery = 30 * time.Second

// A Wait is one thing that keeps events from flowing.
type Wait struct {
	Why     string // the cause and the next step
	Unready bool   // the instance as a whole is not doing its job
}

// A Board holds the present waits, one for each waiter. It is safe for concurrent use.
type Board struct {
	log   *slog.Logger
	lines *rate.Limiter // a cause that comes and goes must not flood the log

	mu     sync.Mutex
	waits  map[string]Wait
	alarms map[Alarm]string
}

// NewBoard returns a board with nothing on it.
func NewBoard(log *slog.Logger) *Board {
	return &Board{log: log, lines: rate.NewLimiter(rate.Every(2*time.Second), 20), waits: map[string]Wait{}, alarms: map[Alarm]string{}}
}

// Set records what a waiter waits for, and logs a cause that is new.
func (b *Board) Set(waiter string, wait Wait) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waits[waiter] != wait && !b.shared(wait) && b.lines.Allow() {
		b.log.Error("waiting", "stage", waiter, "why", wait.Why)
	}
	b.waits[waiter] = wait
}

// Clear records that a waiter goes on.
func (b *Board) Clear(waiter string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	wait, waited := b.waits[waiter]
	delete(b.waits, waiter)
	if waited && !b.shared(wait) && b.lines.Allow() {
		b.log.Info("no longer waiting", "stage", waiter)
	}
}

// Report sets an error as an outage, or clears the waiter if there is none.
func (b *Board) Report(waiter string, err error) {
	if err == nil {
		b.Clear(waiter)
		return
	}
	b.Set(waiter, Wait{Why: err.Error(), Unready: true})
}

func (b *Board) shared(wait Wait) bool {
	for _, other := range b.waits {
		if other == wait {
			return true
		}
	}
	return false
}

// All returns the waits by waiter.
func (b *Board) All() map[string]Wait {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.waits)
}

// Unready lists the causes that make the instance unready, each once.
func (b *Board) Unready() []string {
	var causes []string
	for _, wait := range b.All() {
		if wait.Unready {
			causes = append(causes, wait.Why)
		}
	}
	slices.Sort(causes)
	return slices.Compact(causes)
}

// Remind logs the causes that last, now and then, until the context ends.
func (b *Board) Remind(ctx context.Context) {
	Every(ctx, remindEvery, func() {
		said := map[Wait]bool{}
		for waiter, wait := range b.All() {
			if !said[wait] {
				b.log.Error("still waiting", "stage", waiter, "why", wait.Why)
			}
			said[wait] = true
		}
	})
}

const slow = 3 * time.Second

// Watch makes a call, and shows it as an outage for as long as it is slow.
func (b *Board) Watch(waiter string, why func() string, call func() error) error {
	waiter += " (slow)"
	shown := make(chan struct{})
	timer := time.AfterFunc(slow, func() {
		defer close(shown)
		b.Set(waiter, Wait{Why: why(), Unready: true})
	})
	err := call()
	if !timer.Stop() {
		<-shown
		b.Clear(waiter)
	}
	return err
}

// Until tries until it succeeds or the context ends, and meanwhile shows each failure as an outage.
func (b *Board) Until(ctx context.Context, waiter string, try func(context.Context) error) error {
	const retryEvery = 500 * time.Millisecond
	for {
		err := b.Watch(waiter, func() string {
			return fmt.Sprintf("the %s step has taken over %s; a server may be slow, or another client's transaction still open", waiter, slow)
		}, func() error { return try(ctx) })
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if b.Report(waiter, err); err == nil {
			return nil
		}
		if Sleep(ctx, retryEvery) != nil {
			return ctx.Err()
		}
	}
}
