// Package poller drives the relay from the outbox table itself, with no Debezium and no slot.
//
// One instance works at a time: the member of the consumer group that is given partition 0 of the
// dead-letter topic. Nothing is consumed. The group only elects, and fences under exactly_once.
package poller

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/dlq"
	"github.com/outboxrouter/outbox-router/internal/letters"
	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/internal/table"
	"github.com/outboxrouter/outbox-router/internal/waits"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

const (
	restartPause = 250 * time.Millisecond

	groupWaiter   = "consumer group"
	tableWaiter   = "table"
	marksWaiter   = "marks"
	waitingRows   = "rows"
	lettersWaiter = "dead letters"
	closedWaiter  = "closed letters"
)

// Options sets up a Poller.
type Options struct {
	Group           string
	DeadLetterTopic string
	KeyColumn       string
	ExactlyOnce     bool          // the relay has a transactional id
	Drain           time.Duration // how long stopping may take

	OpenTable func(context.Context) (*table.Table, error)
	Kafka     []kgo.Opt // how to connect
	Admin     *kgo.Client
	Relay     *relay.Relay
	Ledger    *deadletter.Ledger
	Letters   *letters.Follower
	Held      *dlq.Releaser

	Waits *waits.Board
	Log   *slog.Logger
}

// A Poller sends the table's pending rows while it is the elected instance.
type Poller struct {
	Options
	table  *table.Table
	joined atomic.Bool
}

// New returns a poller that has contacted nothing yet.
func New(options Options) *Poller { return &Poller{Options: options} }

// Joined reports whether the instance is a member of its group, elected or standing by.
func (p *Poller) Joined() bool { return p.joined.Load() }

// Paused is zero: a row that must wait holds back its own key, never a partition.
func (p *Poller) Paused() int { return 0 }

// Run works until the context ends. It then finishes its batch, marks it and leaves the group, within Drain.
func (p *Poller) Run(stop context.Context) {
	if p.Waits.Until(stop, tableWaiter, p.openTable) != nil {
		return
	}
	defer p.table.Close()
	work, abandon := context.WithCancel(context.WithoutCancel(stop))
	defer abandon()
	defer context.AfterFunc(stop, func() { time.AfterFunc(p.Drain*2/3, abandon) })()

	for p.Waits.Until(stop, "transactions", p.Relay.Connect) == nil {
		err := p.session(stop, work)
		if stop.Err() != nil {
			return
		}
		p.Waits.Report(groupWaiter, fmt.Errorf("starting again from the table: %w", err))
		_ = waits.Sleep(stop, restartPause)
	}
}

func (p *Poller) openTable(ctx context.Context) (err error) {
	if p.table, err = p.OpenTable(ctx); err != nil {
		return err
	}
	if err = p.table.CheckPolling(ctx); err != nil {
		p.table.Close()
	}
	return err
}
