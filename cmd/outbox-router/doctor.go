package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/outboxrouter/outbox-router/internal/app"
	"github.com/outboxrouter/outbox-router/internal/doctor"
)

func newDoctorCommand(c *cli) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Find what is set up wrong, and show the fix; exit 1 on a failure",
		Long: `Check the database, the connector, the topics and the registry for settings that lose, reorder or
stop events, and show the statement or setting that mends each. It changes nothing.`,
		Example: `  outbox-router doctor
  outbox-router doctor --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runDoctor(cmd, c, asJSON) },
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

type doctorReport struct {
	Counts   map[doctor.Status]int `json:"counts"`
	Findings []doctor.Finding      `json:"findings"`
}

func runDoctor(cmd *cobra.Command, c *cli, asJSON bool) error {
	cfg, err := c.loadConfig()
	if err != nil {
		return err
	}
	admin, err := newKafkaAdmin(cfg)
	if err != nil {
		return err
	}
	defer admin.Close()
	report := doctorReport{Counts: map[doctor.Status]int{doctor.Pass: 0, doctor.Advice: 0, doctor.Fail: 0, doctor.NotChecked: 0}}
	if report.Findings, err = app.Diagnose(cmd.Context(), cfg, admin); err != nil {
		return err
	}
	var failed []string
	for _, finding := range report.Findings {
		report.Counts[finding.Status]++
		if finding.Status == doctor.Fail {
			failed = append(failed, finding.Check)
		}
	}
	if len(failed) > 0 {
		err = fmt.Errorf("failed: %s; the report gives the fix for each", strings.Join(slices.Compact(failed), ", "))
	}
	if asJSON {
		return errors.Join(err, writeJSON(cmd.OutOrStdout(), report))
	}
	return errors.Join(err, report.writeText(cmd.OutOrStdout()))
}

// writeText gives each problem a paragraph, and one line to the checks of an area that passed or
// were left out for the same reason.
func (r doctorReport) writeText(w io.Writer) error {
	var text strings.Builder
	line := func(label, content string) {
		for part := range strings.Lines(content) {
			fmt.Fprintf(&text, "  %-12s %s\n", label, safe(strings.TrimSuffix(part, "\n")))
			label = ""
		}
	}
	area := ""
	for _, finding := range mergeAlike(r.Findings) {
		if finding.Area != area {
			area = finding.Area
			fmt.Fprintln(&text, area)
		}
		label := strings.NewReplacer("fail", "FAIL", "_", " ").Replace(string(finding.Status))
		line(label, strings.TrimSuffix(finding.Check+": "+finding.Detail, ": "))
		if finding.Fix != "" {
			line("", "Fix: "+finding.Fix)
		}
		line("", finding.SQL)
	}
	_, err := fmt.Fprintf(w, "%s\n%d failed, %d advice, %d not checked, %d passed\n", &text,
		r.Counts[doctor.Fail], r.Counts[doctor.Advice], r.Counts[doctor.NotChecked], r.Counts[doctor.Pass])
	return err
}

// mergeAlike joins the findings that differ only in their check.
func mergeAlike(findings []doctor.Finding) (merged []doctor.Finding) {
	place := map[doctor.Finding]int{}
	for _, finding := range findings {
		alike := finding
		alike.Check = ""
		if i, seen := place[alike]; seen {
			merged[i].Check += ", " + finding.Check
			continue
		}
		place[alike] = len(merged)
		merged = append(merged, finding)
	}
	return merged
}
