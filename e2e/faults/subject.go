package faults

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/outboxrouter/outbox-router/e2e/pipeline"
	"github.com/outboxrouter/outbox-router/e2e/proc"
	"github.com/outboxrouter/outbox-router/e2e/proxy"
	"github.com/outboxrouter/outbox-router/e2e/witness"
	"github.com/outboxrouter/outbox-router/e2e/workload"
)

const (
	routersAtRest = 2
	keysPerWriter = 251
	// So many events in a row share a key, so that one round holds those before and after a bad one.
	burst = 7

	// The routers demand a header that replays do not, so that a replay mends what lacks it.
	routes        = "routes: [{topic: ticks, schema_file: tick.avsc, require_headers: [%s]}]"
	routerConfig  = "outbox-router.yaml"
	lenientConfig = "lenient.yaml"
	replayDoor    = "replay"

	eagerCompaction = "topics: {overrides: {%s: {config: {segment.ms: '20000', min.cleanable.dirty.ratio: '0.01'}}}}"
)

// A subject is one pipeline under test. Its routers and replays reach Kafka through its proxy.
type subject struct {
	*pipeline.Pipeline
	Mode

	run    *run
	number int
	proxy  *proxy.Proxy
	config string // of the routers, with the brokers' own addresses

	ledger   *witness.Ledger
	hopeless map[string]bool // ids of the events that must end as open letters
	events   atomic.Int64
	evidence map[string][]byte // files to keep after a failure, by name; guarded by mu

	mu      sync.Mutex
	landed  map[string]int
	routers []*router // those that run; only one schedule changes it
	started []*router
}

func (s *subject) setUp(ctx context.Context, site pipeline.Site) (err error) {
	s.ledger, s.hopeless, s.evidence = witness.NewLedger(), map[string]bool{}, map[string][]byte{}
	if s.Pipeline, err = pipeline.New(site, fmt.Sprint("faults", s.number)); err != nil {
		return err
	}
	s.proxy = proxy.New(s.Brokers)
	if err := errors.Join(s.configure(ctx), s.CreateDatabase(ctx)); err != nil {
		return err
	}
	// The check costs more than all the rest of a tick's insert.
	if _, err := s.DB.Exec(ctx, "ALTER TABLE event_outbox DROP CONSTRAINT event_fits_in_1_mb"); err != nil {
		return err
	}
	if err := s.Apply(ctx); err != nil {
		return err
	}
	if s.Source == Debezium {
		err = s.StartConnector(ctx)
	}
	return errors.Join(err, s.addRouters(ctx))
}

func (s *subject) configure(ctx context.Context) error {
	err := errors.Join(
		s.WriteFile("tick.avsc", workload.TickSchema),
		s.Configure(fmt.Sprintf("{source: {mode: %s}, delivery: %s, %s}", s.Source, s.Delivery, fmt.Sprintf(routes, ""))),
	)
	if s.Source == Poll {
		err = errors.Join(err, s.Configure("connect: null"))
	}
	if s.run.Compact {
		err = errors.Join(err, s.Configure(fmt.Sprintf(eagerCompaction, s.DeadLetterTopic())))
	}
	lenient, lenientErr := os.ReadFile(s.Path(routerConfig))
	err = errors.Join(err, lenientErr, s.Configure(fmt.Sprintf(routes, "tenant_id")))
	strict, strictErr := os.ReadFile(s.Path(routerConfig))
	s.config = string(strict)
	return errors.Join(err, strictErr, s.configureDoor(ctx, replayDoor, lenientConfig, string(lenient)))
}

// configureDoor opens a door of the proxy, and writes a configuration that leads through it.
func (s *subject) configureDoor(ctx context.Context, door, file, config string) error {
	addrs, err := s.proxy.Open(ctx, door)
	for i, addr := range addrs {
		config = strings.ReplaceAll(config, s.Brokers[i], addr)
	}
	return errors.Join(err, s.WriteFile(file, config))
}

func (s *subject) write(ctx context.Context, stop <-chan struct{}) error {
	const hopeless = `{"n":"not a number"}`
	_, err := workload.Traffic{
		Events: math.MaxInt32, Stop: stop, Pause: s.run.Pause, OwnKeys: true, Persist: true,
		Row: func(n int) workload.Row {
			row := workload.Tick(fmt.Sprint("key-", n/burst%keysPerWriter), n)
			switch {
			case n%s.run.HopelessOneIn == 1:
				row.Key, row.Payload = row.ID, hopeless
			case n%s.run.HoldOneIn == 0:
				row.Headers = workload.Headers{}
			}
			return row
		},
		Committed: func(_ int, row workload.Row) {
			if s.events.Add(1); row.Payload == hopeless {
				s.hopeless[row.ID] = true
			} else {
				s.ledger.Add(row.Event(row.Payload))
			}
		},
	}.Run(ctx, s.DB)
	return err
}

func (s *subject) count(fault string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.landed[fault]++
}

func (s *subject) faults() (total int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, count := range s.landed {
		total += count
	}
	return total
}

// close ends the routers, and reports any that has crashed. After a failure it keeps the logs.
func (s *subject) close(failed bool) (err error) {
	for _, router := range s.routers {
		if failed {
			s.run.Logf("%s: end of the log of %s:\n%s", s.Mode, router.name, proc.Tail(withoutLetters(router.Log())))
		}
	}
	for _, router := range s.started {
		router.Kill()
		err = errors.Join(err, crash(router.Log()))
	}
	if s.Pipeline != nil && (failed || err != nil) {
		err = errors.Join(err, s.keepEvidence())
	}
	if s.proxy != nil {
		err = errors.Join(err, s.proxy.Close())
	}
	if s.Pipeline != nil {
		err = errors.Join(err, s.Close())
	}
	return err
}

func withoutLetters(log string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(log, "\n"), func(line string) bool { return strings.Contains(line, `"dead-lettered"`) }), "\n")
}

// crash finds a panic or a data race in a process's output.
func crash(output string) error {
	for _, sign := range []string{"WARNING: DATA RACE", "panic: ", "fatal error: "} {
		if _, rest, found := strings.Cut(output, sign); found {
			return errors.New(sign + rest)
		}
	}
	return nil
}
