package main

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/internal/app"
	"github.com/outboxrouter/outbox-router/internal/dlq"
)

func newDLQCommand(c *cli) *cobra.Command {
	return newGroupCommand("dlq", "List, replay and discard dead letters",
		newDLQListCommand(c), newDLQShowCommand(c), newDLQReplayCommand(c), newDLQDiscardCommand(c))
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
	flags.Var((*since)(&f.Since), "since", "only letters written since then: an age such as 2h or 7d, or an RFC 3339 time")
}

// registerWithAll is for commands that change letters, where no filter must not mean all of them.
func (f *filterFlags) registerWithAll(cmd *cobra.Command) {
	f.register(cmd)
	cmd.Flags().BoolVar(&f.all, "all", false, "every open letter")
}

func (f *filterFlags) check(cmd *cobra.Command) error {
	for _, reason := range f.Reasons {
		if !slices.Contains(event.Reasons(), event.Reason(reason)) {
			return usagef("--reason %s: the reasons are %v", reason, event.Reasons())
		}
	}
	// An empty shell variable must not pick the letters that have no such value.
	if slices.Contains(slices.Concat(f.IDs, f.Topics, f.Types, f.Tenants, f.Keys), "") {
		return usagef("a filter's value is empty")
	}
	if cmd.Flags().Lookup("all") != nil && f.all != f.Empty() {
		return usagef("give either --all, or filters such as --id or --reason")
	}
	return nil
}

// withOffice runs work on the pipeline's letters, with progress on a terminal.
func withOffice(cmd *cobra.Command, c *cli, dryRun bool, work func(office *dlq.Office, clearProgress func()) error) error {
	cfg, err := c.loadConfig()
	if err != nil {
		return err
	}
	office, done, err := app.OpenOffice(cfg, dryRun, waitLog(cmd))
	if err != nil {
		return err
	}
	defer done()
	var clearProgress func()
	office.Progress, clearProgress = newProgress(cmd, "letters")
	defer clearProgress()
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
		rows = append(rows, row)
	}
	return rows
}
