package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/outboxrouter/outbox-router/internal/app"
	"github.com/outboxrouter/outbox-router/internal/health"
)

func newStatusCommand(c *cli) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show how each stage of the pipeline is, and what to do next",
		Long: `Asks the database, Kafka Connect and Kafka themselves, so it needs no running router.
It exits 1 if a stage is wrong or cannot be read.`,
		Example: "  outbox-router status\n  outbox-router status --json | jq .slot.verdict",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := c.loadConfig()
			if err != nil {
				return err
			}
			report, err := app.Status(cmd.Context(), cfg)
			if err != nil {
				return err
			}
			if asJSON {
				err = writeJSON(cmd.OutOrStdout(), report)
			} else {
				err = writeStatus(cmd.OutOrStdout(), report)
			}
			if report.Verdict.Wrong() {
				err = errors.Join(err, fmt.Errorf("pipeline %s is not healthy; start at: %s", report.Pipeline, report.Findings[0].Stage.Title()))
			}
			return err
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

func writeStatus(w io.Writer, report health.Report) error {
	rows := [][]string{{"STAGE", "VERDICT", "STATE", "FIGURES"}}
	for _, stage := range report.Stages {
		var figures []string
		for _, figure := range stage.Figures {
			figures = append(figures, figure.Label+": "+figure.Text)
		}
		if stage.Verdict == health.NotConfigured {
			figures = []string{stage.Next}
		}
		rows = append(rows, []string{stage.ID.Title(), string(stage.Verdict), stage.State, strings.Join(figures, "; ")})
	}
	if err := writeTable(w, rows); err != nil {
		return err
	}
	var text strings.Builder
	for _, finding := range report.Findings {
		fmt.Fprintf(&text, "\n%s: %s\n", finding.Stage.Title(), safe(finding.Problem))
		for line := range strings.Lines(finding.Detail) {
			fmt.Fprintf(&text, "  %s\n", safe(strings.TrimSpace(line)))
		}
		fmt.Fprintf(&text, "  Next: %s\n  See docs/runbook.md#%s\n", safe(finding.Next), finding.Runbook)
	}
	_, err := io.WriteString(w, text.String())
	return err
}
