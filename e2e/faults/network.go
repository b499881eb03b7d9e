package faults

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/outboxrouter/outbox-router/e2e/await"
	"github.com/outboxrouter/outbox-router/e2e/proxy"
)

func (s *subject) networkFaults() schedule {
	const shortDelay = 3 * time.Second
	faults := []fault{
		s.own("all connections cut", s.cut),
		s.trap("Produce delayed", kmsg.Produce, proxy.Delayed, shortDelay),
		s.trap("Produce reply lost", kmsg.Produce, proxy.ReplyLost, 0),
		s.trap("Produce delivered late", kmsg.Produce, proxy.Late, shortDelay),
	}
	if s.Delivery == ExactlyOnce {
		faults = append(faults,
			s.trap("EndTxn lost", kmsg.EndTxn, proxy.RequestLost, 0),
			s.trap("EndTxn reply lost", kmsg.EndTxn, proxy.ReplyLost, 0),
			s.trap("EndTxn delivered late", kmsg.EndTxn, proxy.Late, shortDelay),
			s.trap("TxnOffsetCommit reply lost", kmsg.TxnOffsetCommit, proxy.ReplyLost, 0),
			s.trap("TxnOffsetCommit delivered late", kmsg.TxnOffsetCommit, proxy.Late, shortDelay),
		)
	} else if s.Source == Debezium {
		faults = append(faults,
			s.trap("OffsetCommit reply lost", kmsg.OffsetCommit, proxy.ReplyLost, 0),
			s.trap("OffsetCommit delivered late", kmsg.OffsetCommit, proxy.Late, shortDelay),
		)
	}
	return schedule{rest: s.run.shortRest, faults: faults}
}

func (s *subject) cut(ctx context.Context, _ *rand.Rand) error {
	if s.proxy.Cut() > 0 {
		return nil
	}
	if err := sleep(ctx, time.Second); err != nil {
		return err
	}
	return errMissed
}

func (s *subject) trap(name string, request kmsg.Key, mishap proxy.Mishap, longest time.Duration) fault {
	return s.own(name, func(ctx context.Context, random *rand.Rand) error {
		trap := proxy.Trap{Request: request, Mishap: mishap, Delay: upTo(random, longest)}
		return s.run.outlast(ctx, func() error {
			ctx, cancel := context.WithTimeout(ctx, await.Limit)
			defer cancel()
			return s.proxy.Spring(ctx, trap)
		})
	})
}
