package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/internal/app"
	"github.com/outboxrouter/outbox-router/internal/dlq"
	"github.com/outboxrouter/outbox-router/router/deadletter"
)

func newDLQCommand(c *cli) *cobra.Command {
	cmd := newGroupCommand("dlq", "List, replay and discard dead letters",
		newDLQListCommand(c), newDLQShowCommand(c), newDLQReplayCommand(c), newDLQDiscardCommand(c))
	cmd.PersistentFlags().String("dlq", "", "work on the letters of consumers in this `TOPIC`, such as orders.dlq")
	return cmd
}

// filterFlags pick letters.
type filterFlags struct {
	dlq.Filter
	all bool
}

func (f *filterFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.IDs, "id", nil, "only the event with this `ID`; each filter may be given more than once")
	flags.StringArrayVar(&f.Reasons, "reason", nil, "only letters with this `REASON`")
	flags.StringArrayVar(&f.Topics, "topic", nil, "only events for this `TOPIC`, prefix included")
	flags.StringArrayVar(&f.Types, "type", nil, "only events of this `TYPE`")
	flags.StringArrayVar(&f.Tenants, "tenant", nil, "only events of this `TENANT`")
	flags.StringArrayVar(&f.Keys, "key", nil, "only events with this partition `KEY`")
	flags.StringArrayVar(&f.Consumers, "consumer", nil, "with --dlq: only letters of the consumer with this `NAME`")
	flags.Var((*since)(&f.Since), "since", "only letters written since then: an age such as 2h or 7d, or an RFC 3339 time")
	completeWith(cmd, "reason", everyReason()...)
}

// everyReason lists those of the router's letters and of consumers'.
func everyReason() []event.Reason {
	return slices.Compact(slices.Sorted(slices.Values(append(event.Reasons(), event.ConsumerReasons()...))))
}

// registerWithAll is for commands that change letters, where no filter must not mean all of them.
func (f *filterFlags) registerWithAll(cmd *cobra.Command) {
	f.register(cmd)
	cmd.Flags().BoolVar(&f.all, "all", false, "every open letter")
}

func (f *filterFlags) check(cmd *cobra.Command) error {
	reasons := event.Reasons()
	if cmd.Flags().Changed("dlq") {
		reasons = everyReason()
	} else if len(f.Consumers) > 0 {
		return usagef("--consumer needs the topic of its letters, such as --dlq orders.dlq")
	}
	for _, reason := range f.Reasons {
		if !slices.Contains(reasons, event.Reason(reason)) {
			return usagef("--reason %s: the reasons are %v", reason, reasons)
		}
	}
	// An empty shell variable must not pick the letters that have no such value.
	if slices.Contains(slices.Concat(f.IDs, f.Topics, f.Types, f.Tenants, f.Keys, f.Consumers), "") {
		return usagef("a filter's value is empty, as from a shell variable that is not set; give it one, or leave the filter out")
	}
	if cmd.Flags().Lookup("all") != nil && f.all != f.Empty() {
		return usagef("give either --all, or filters such as --id or --reason")
	}
	return nil
}

// withOffice runs work on the pipeline's letters, or on those that --dlq names, with progress on a terminal.
func withOffice(cmd *cobra.Command, c *cli, dryRun bool, work func(office dlq.Desk, clearProgress func()) error) error {
	cfg, err := c.loadConfig()
	if err != nil {
		return err
	}
	progress, clearProgress := newProgress(cmd, "letters")
	defer clearProgress()
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON && isTerminal(cmd.OutOrStdout()) {
		progress = func(int) {} // it would mix with the lines
	}
	topic := cmd.Flag("dlq")
	if name := topic.Value.String(); !topic.Changed || name == cfg.DeadLetter.Topic && !cfg.HoldsConsumerLetters(name) {
		office, done, err := app.OpenOffice(cfg, dryRun, waitLog(cmd))
		if err != nil {
			return err
		}
		defer done()
		office.Progress = progress
		return work(office, clearProgress)
	}
	if !strings.HasSuffix(topic.Value.String(), deadletter.ConsumerSuffix) {
		return usagef("--dlq %q: the letters of a topic's consumers are in TOPIC.dlq, such as orders.dlq", topic.Value)
	}
	office, done, err := app.OpenConsumerOffice(cfg, topic.Value.String(), dryRun)
	if err != nil {
		return err
	}
	defer done()
	office.Progress = progress
	return work(office, clearProgress)
}

func groupRows(groups []*dlq.Group) [][]string {
	rows := [][]string{{"COUNT", "HOLDS BACK", "REASON", "TOPIC", "TYPE", "FIRST", "LAST", "EXAMPLE", "ERROR"}}
	for _, g := range groups {
		row := []string{
			strconv.Itoa(g.Count), strconv.Itoa(g.HoldsBack), string(g.Reason), g.Topic, g.EventType,
			g.First.UTC().Format(time.RFC3339), g.Last.UTC().Format(time.RFC3339), fmt.Sprintf("%.120s", g.EventID), fmt.Sprintf("%.300s", g.Error),
		}
		if g.Reason == event.Held {
			row[len(row)-1] = "waits behind an earlier letter of its key"
		}
		if g.Consumer != "" { // its letters hold nothing back
			rows[0][1], row[1] = "CONSUMER", g.Consumer
		}
		rows = append(rows, row)
	}
	return rows
}
