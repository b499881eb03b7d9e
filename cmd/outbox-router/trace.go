package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/outboxrouter/outbox-router/internal/app"
	"github.com/outboxrouter/outbox-router/internal/audit"
)

func newTraceCommand(c *cli) *cobra.Command {
	var asJSON bool
	var from time.Time
	cmd := &cobra.Command{
		Use:   "trace ID",
		Short: "Show the causal tree of an event, correlation or trace id",
		Long: `Show the causal tree of an event, correlation or trace id, and where each event is.
It reads the business and dead-letter topics. Exit 1 if nothing is found, or events cause each other in a loop.`,
		Example: "  outbox-router trace 0194a7c0-0000-7000-8000-000000000002 --since 2d",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			id := strings.TrimSpace(args[0])
			if id == "" {
				return usagef("the id is empty; give an event's id, a correlation id or a trace id")
			}
			cfg, err := c.loadConfig()
			if err != nil {
				return err
			}
			topology, _, done, err := app.OpenTopology(cfg, true, waitLog(cmd))
			if err != nil {
				return err
			}
			defer done()
			var clearProgress func()
			topology.Progress, clearProgress = newProgress(cmd, "records")
			trace, err := topology.Trace(cmd.Context(), id, from)
			clearProgress()
			if err != nil {
				return err
			}
			if trace.More {
				notef(cmd, "There are more related events than are shown; narrow the search with --since.")
			}
			return errors.Join(writeReport(cmd.OutOrStdout(), asJSON, trace, traceRows(trace)), traceFinding(id, trace))
		},
	}
	jsonFlag(cmd, &asJSON)
	cmd.Flags().Var((*since)(&from), "since", "only records sent since then: an age such as 2h or 7d, or an RFC 3339 time")
	return cmd
}

func traceFinding(id string, trace audit.Trace) error {
	if len(trace.Events) == 0 {
		return fmt.Errorf("no record or letter has the id %q; `outbox-router verify` finds events that have not arrived", id)
	}
	for _, e := range trace.Events {
		if e.InLoop {
			return fmt.Errorf("event %s is among its own causes: a causal loop; check what sets causation_id on the events marked (loop)", e.EventID)
		}
	}
	return nil
}

func traceRows(trace audit.Trace) (rows [][]string) {
	const deepestIndent = 20
	if len(trace.Events) > 0 {
		rows = append(rows, []string{"EVENT", "TYPE", "TIME", "WHERE"})
	}
	for _, e := range trace.Events {
		name, at := e.EventID, "-"
		if e.Depth > 0 {
			name = strings.Repeat("  ", min(e.Depth, deepestIndent)-1) + "└ " + name
		}
		if e.InLoop {
			name += " (loop)"
		}
		if !e.EventTime.IsZero() {
			at = e.EventTime.Format(time.RFC3339Nano)
		}
		rows = append(rows, []string{name, e.EventType, at, whereabouts(e)})
	}
	return rows
}

func whereabouts(e *audit.Traced) string {
	var places []string
	for _, record := range e.Records {
		places = append(places, fmt.Sprintf("%s partition %d offset %d", record.Topic, record.Partition, record.Offset))
	}
	switch letter := e.Letter; {
	case letter != nil && letter.Discarded:
		places = append(places, fmt.Sprintf("discarded dead letter (%s)", letter.Reason))
	case letter != nil:
		places = append(places, fmt.Sprintf("dead letter (%s): %.200s", letter.Reason, letter.Error))
	case len(places) == 0:
		return "replayed; its record is no longer on a topic"
	}
	return strings.Join(places, "; ")
}
