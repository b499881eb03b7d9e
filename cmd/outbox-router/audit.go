package main

import (
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/outboxrouter/outbox-router/internal/app"
	"github.com/outboxrouter/outbox-router/internal/audit"
	"github.com/outboxrouter/outbox-router/internal/config"
	"github.com/outboxrouter/outbox-router/internal/dlq"
)

// auditing is what a command that compares the table with the topics works with.
type auditing struct {
	*audit.Auditor
	config        *config.Config
	office        *dlq.Office
	clearProgress func()
}

// withAudit runs work on the pipeline's table and topics, with progress on a terminal.
func withAudit(cmd *cobra.Command, c *cli, dryRun bool, work func(auditing) error) error {
	cfg, err := c.loadConfig()
	if err != nil {
		return err
	}
	if cfg.Database.URL == "" {
		return usagef("%s: database.url is not set, and %s needs the table; give the URL of a login that may read it", c.configPath, cmd.Name())
	}
	topology, office, closeTopology, err := app.OpenTopology(cfg, dryRun, waitLog(cmd))
	if err != nil {
		return err
	}
	defer closeTopology()
	a := auditing{config: cfg, office: office}
	topology.Progress, a.clearProgress = newProgress(cmd, "rows and records")
	defer a.clearProgress()
	var closeTable func()
	if a.Auditor, closeTable, err = app.OpenAuditor(cmd.Context(), cfg, topology); err != nil {
		return err
	}
	defer closeTable()
	a.Waiting = func(why string) {
		a.clearProgress()
		notef(cmd, "%s", why)
	}
	// Most of the heap is one index with no pointers, so collecting sooner costs little.
	defer debug.SetGCPercent(debug.SetGCPercent(30))
	return work(a)
}

// tallyRows leaves out the verdicts that no row has.
func tallyRows(prefix string, tally audit.Tally) (rows [][]string) {
	for _, verdict := range audit.Verdicts() {
		count, examples := tally.Counts[verdict], tally.Examples[verdict]
		ids := strings.Join(examples, " ")
		if len(examples) > 0 && count > len(examples) {
			ids += " …"
		}
		if count > 0 {
			rows = append(rows, []string{strconv.Itoa(count), prefix + verdict.Meaning(), ids})
		}
	}
	if tally.BeforeBaseline > 0 {
		rows = append(rows, []string{strconv.Itoa(tally.BeforeBaseline), prefix + "before the baseline"})
	}
	return rows
}

func printNotes(cmd *cobra.Command, tally audit.Tally) {
	for _, note := range tally.Notes {
		notef(cmd, "%s", note)
	}
}
