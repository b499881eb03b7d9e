package main

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/outboxrouter/outbox-router/internal/audit"
)

func newCleanupCommand(c *cli) *cobra.Command {
	var flags changeFlags
	var cleanup audit.Cleanup
	cmd := &cobra.Command{
		Use:   "cleanup",
		Short: "Delete the old rows that are proven delivered",
		Long: `Delete the old rows that are proven delivered, in small batches, and say why the others are kept.
It is safe beside live routers, and safe to interrupt and run again.`,
		Example: `  outbox-router cleanup --older-than 3d --dry-run
  outbox-router cleanup --older-than 3d`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cleanup.Before.IsZero() {
				return usagef("give --older-than, such as --older-than 3d")
			}
			return withAudit(cmd, c, true, func(a auditing) error {
				cleanup.DryRun, cleanup.TrustStamps = flags.dryRun, a.Stamps
				result, err := a.Clean(cmd.Context(), cleanup)
				a.clearProgress()
				if err != nil {
					if result.Deleted > 0 && !flags.dryRun {
						notef(cmd, "The cleanup stopped after it had deleted %d rows.", result.Deleted)
					}
					return err
				}
				report := struct {
					DryRun bool `json:"dry_run"`
					audit.Cleaned
				}{flags.dryRun, result}
				err = flags.print(cmd, report, append([][]string{{strconv.Itoa(result.Deleted), "deleted"}}, tallyRows("kept: ", result.Why)...))
				printNotes(cmd, result.Why)
				if result.Why.Counts[audit.TooOld] > 0 && !cleanup.TrustStamps {
					notef(cmd, "To keep the proof beyond the topics' retention, set database.mark_published.")
				}
				return err
			})
		},
	}
	flags.register(cmd)
	cmd.Flags().Var((*since)(&cleanup.Before), "older-than", "only rows created before then: an age such as 12h or 3d, or an RFC 3339 time")
	return cmd
}
