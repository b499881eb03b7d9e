package e2e

import (
	"testing"
	"time"

	"github.com/outboxrouter/outbox-router/e2e/faults"
	"github.com/outboxrouter/outbox-router/e2e/pipeline"
	"github.com/outboxrouter/outbox-router/e2e/stack"
)

func TestPromisesHoldUnderFaults(t *testing.T) {
	t.Parallel()
	runFaults(t, stack.Options{}, faults.Outages(),
		faults.Mode{Source: faults.Debezium, Delivery: faults.AtLeastOnce},
		faults.Mode{Source: faults.Debezium, Delivery: faults.ExactlyOnce},
		faults.Mode{Source: faults.Debezium, Delivery: faults.AtLeastOnce, Sheltered: true},
		faults.Mode{Source: faults.Poll, Delivery: faults.AtLeastOnce},
		faults.Mode{Source: faults.Poll, Delivery: faults.ExactlyOnce},
	)
}

func TestPromisesHoldOnThreeBrokersWithOldTransactions(t *testing.T) {
	t.Parallel()
	runFaults(t, stack.Options{Brokers: 3, TransactionVersion: 1}, []faults.Outage{faults.BrokerKilled, faults.BrokerStopped},
		faults.Mode{Source: faults.Debezium, Delivery: faults.ExactlyOnce},
	)
}

// runFaults lands each kind of fault at least once, under light traffic.
func runFaults(t *testing.T, options stack.Options, outages []faults.Outage, modes ...faults.Mode) {
	t.Helper()
	servers, site := ownStack(t, options)
	results, err := faults.Run(t.Context(), servers, site, faults.Plan{
		Seed: 1, Modes: modes, Outages: outages, Pause: time.Second, Rest: 2 * time.Second, HoldOneIn: 100, HopelessOneIn: 300, Logf: t.Logf,
	})
	for _, result := range results {
		t.Log(result)
		if broken := result.Err(); broken != nil {
			t.Errorf("%s: %v", result.Mode, broken)
		}
	}
	check(t, err)
}

// ownStack starts a stack for this test alone.
func ownStack(t *testing.T, options stack.Options) (*stack.Stack, pipeline.Site) {
	t.Helper()
	needs(t, stack.MissingForOptions(t.Context())...)
	site, err := shared.site()
	check(t, err)
	options.BriefBrokers, options.BriefConnect = true, true
	servers, err := stack.UpWith(t.Context(), options)
	check(t, err)
	cleanUp(t, servers.Down)
	site.Endpoints = servers.Endpoints
	return servers, site
}
