package faults

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/outboxrouter/outbox-router/e2e/witness"
	"github.com/outboxrouter/outbox-router/e2e/workload"
)

// A Result is what happened to one pipeline, and what came of it.
type Result struct {
	Mode

	Faults   map[string]int // that landed, by kind
	Events   int            // that the writers know to have committed
	Rows     int            // in the table
	Findings witness.Findings

	// Events that no replay can mend, and those of them that have no open letter, or more than one.
	Hopeless, Unlettered, LetteredTwice int
	// What Debezium sent a second time, from the log and from a snapshot.
	Restreamed, Snapshotted int
}

// Err reports every broken promise, and every fault that has left no trace where it must.
func (r Result) Err() error {
	errs := []error{r.Findings.Err(r.tolerated()...)}
	for problem, found := range map[string]bool{
		"the table does not hold just the rows that the writers committed": r.Rows != r.Events,
		"bad events have no open letter":                                   r.Unlettered > 0,
		"bad events have two open letters":                                 r.LetteredTwice > 0 && !r.mayRepeat(),
		"no event was replayed":                                            r.Findings[witness.Replayed].Count == 0,
		"the kill of Connect caused no repeat":                             r.Faults[string(ConnectKilled)] > 0 && r.Restreamed == 0,
		"the second snapshot sent no row":                                  r.Faults[string(SecondSnapshot)] > 0 && r.Snapshotted == 0,
	} {
		if found {
			errs = append(errs, errors.New(problem))
		}
	}
	return errors.Join(errs...)
}

func (r Result) mayRepeat() bool { return r.Delivery == AtLeastOnce && !r.Sheltered }

func (r Result) tolerated() []witness.Fault {
	if r.mayRepeat() {
		return []witness.Fault{witness.Replayed, witness.Duplicated}
	}
	return []witness.Fault{witness.Replayed}
}

// culprits gives the ids of the first few events that break each promise.
func (r Result) culprits() (ids []string) {
	for fault, finding := range r.Findings {
		if !slices.Contains(r.tolerated(), fault) {
			ids = append(ids, finding.IDs...)
		}
	}
	return ids
}

func (r Result) String() string {
	var text strings.Builder
	total := 0
	for _, kind := range slices.Sorted(maps.Keys(r.Faults)) {
		total += r.Faults[kind]
		fmt.Fprintf(&text, "%9d  %s\n", r.Faults[kind], kind)
	}
	fmt.Fprintf(&text, "%9d  raw records repeated from the log\n%9d  raw records from a snapshot\n%9d  events bad for good\n", r.Restreamed, r.Snapshotted, r.Hopeless)
	for _, fault := range witness.Faults() {
		fmt.Fprintf(&text, "%9d  %s\n", r.Findings[fault].Count, fault)
	}
	return fmt.Sprintf("%s: %d faults over %d events\n%s", r.Mode, total, r.Events, &text)
}

func (s *subject) audit(ctx context.Context) (Result, error) {
	s.run.Logf("%s: checking", s.Mode)
	result := Result{Mode: s.Mode, Faults: s.landed, Events: int(s.events.Load()), Hopeless: len(s.hopeless)}
	if err := s.DB.QueryRow(ctx, "SELECT count(*) FROM event_outbox").Scan(&result.Rows); err != nil {
		return result, err
	}
	open, err := s.openLetters(ctx)
	if err != nil {
		return result, err
	}
	for id := range s.hopeless {
		if open[id] == 0 {
			result.Unlettered++
		} else if open[id] > 1 {
			result.LetteredTwice++
		}
	}
	schemaID, err := s.SchemaID(ctx, workload.TicksTopic)
	if err != nil {
		return result, err
	}
	decode, err := workload.TickDecoder(schemaID)
	if err != nil {
		return result, err
	}
	if result.Findings, err = s.ledger.Check(ctx, s.Kafka, s.Topic(workload.TicksTopic), decode); err != nil || s.Source != Debezium {
		return result, err
	}
	return result, s.countRepeats(ctx, &result)
}

// openLetters counts the open letters of each event id.
func (s *subject) openLetters(ctx context.Context) (map[string]int, error) {
	ids := map[string]string{} // by the letter's key
	err := s.Kafka.Scan(ctx, s.DeadLetterTopic(), func(r witness.Record) error {
		if ids[string(r.Key)] = r.Header("event_id"); len(r.Value) == 0 {
			delete(ids, string(r.Key))
		}
		return nil
	})
	open := map[string]int{}
	for _, id := range ids {
		open[id]++
	}
	return open, err
}

// A rowID is a UUID as text.
type rowID [36]byte

func idOfRaw(value []byte) (id rowID, err error) {
	_, rest, _ := bytes.Cut(value, []byte(`"after":{"id":"`))
	if copy(id[:], rest) < len(id) {
		return id, fmt.Errorf("the raw record %q holds no row", value)
	}
	return id, nil
}

func (s *subject) countRepeats(ctx context.Context, result *Result) error {
	streamed, captured := map[rowID]bool{}, 0
	err := s.Kafka.Scan(ctx, s.RawTopic(), func(r witness.Record) error {
		id, err := idOfRaw(r.Value)
		if err != nil {
			return err
		}
		before, known := streamed[id]
		if !known {
			captured++
		}
		if bytes.Contains(r.Value, []byte(`"op":"r"`)) {
			result.Snapshotted++
			streamed[id] = before
			return nil
		}
		if streamed[id] = true; before {
			result.Restreamed++
		}
		return nil
	})
	if captured != result.Rows {
		s.run.Logf("%s: Debezium has captured %d of %d rows", s.Mode, captured, result.Rows)
	}
	return err
}
