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

	// The routers demand a header that replays do not, so that a replay mends what lacks it.
	routes        = "routes: [{topic: ticks, schema_file: tick.avsc, require_headers: [%s]}]"
	lenientConfig = "lenient.yaml"
)

// A subject is one pipeline under test. Its routers and replays reach Kafka through its proxy.
type subject struct {
	*pipeline.Pipeline
	Mode

	run    *run
	number int
	proxy  *proxy.Proxy

	routers []*pipeline.Router // those that run; only the schedule of process faults changes it
	started []*pipeline.Router

	ledger   *witness.Ledger
	hopeless map[string]bool // ids of the events that must end as open letters
	events   atomic.Int64

	mu     sync.Mutex
	landed map[string]int
}

func (s *subject) setUp(ctx context.Context, site pipeline.Site) (err error) {
	s.ledger, s.hopeless = witness.NewLedger(), map[string]bool{}
	if s.Pipeline, err = pipeline.New(site, fmt.Sprint("faults", s.number)); err != nil {
		return err
	}
	if s.proxy, err = proxy.Start(context.WithoutCancel(ctx), s.Brokers); err != nil {
		return err
	}
	err = errors.Join(
		s.WriteFile("tick.avsc", workload.TickSchema),
		s.Configure(fmt.Sprintf("{source: {mode: %s}, delivery: %s, kafka: {brokers: ['%s']}, %s}",
			s.Source, s.Delivery, strings.Join(s.proxy.Addrs, "', '"), fmt.Sprintf(routes, ""))),
	)
	if s.Source == Poll {
		err = errors.Join(err, s.Configure("connect: null"))
	}
	if err := errors.Join(err, s.copyConfig(lenientConfig), s.Configure(fmt.Sprintf(routes, "tenant_id")), s.CreateDatabase(ctx)); err != nil {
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
	for range routersAtRest {
		err = errors.Join(err, s.addRouter(ctx))
	}
	return err
}

func (s *subject) copyConfig(name string) error {
	text, err := os.ReadFile(s.Path("outbox-router.yaml"))
	return errors.Join(err, s.WriteFile(name, string(text)))
}

func (s *subject) write(ctx context.Context, stop <-chan struct{}) error {
	const hopeless = `{"n":"not a number"}`
	_, err := workload.Traffic{
		Events: math.MaxInt32, Stop: stop, Pause: s.run.Pause, OwnKeys: true, Persist: true,
		Row: func(n int) workload.Row {
			row := workload.Tick(fmt.Sprint("key-", n%keysPerWriter), n)
			switch n % s.run.BadOneIn {
			case 0:
				row.Headers = workload.Headers{}
			case 1:
				row.Key, row.Payload = row.ID, hopeless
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

// close ends the routers, and reports any that has crashed. After a failure it shows their last words.
func (s *subject) close(failed bool) (err error) {
	for _, router := range s.routers {
		if failed {
			s.run.Logf("%s: end of the log of router %d:\n%s", s.Mode, router.PID(), proc.Tail(withoutLetters(router.Log())))
		}
	}
	for _, router := range s.started {
		router.Kill()
		err = errors.Join(err, crash(router.Log()))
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
