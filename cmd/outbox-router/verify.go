package main

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/outboxrouter/outbox-router/internal/audit"
)

// slotWait covers two of Kafka Connect's offset commits, which by default are a minute apart.
const slotWait = 150 * time.Second

// repairFlags are those of the commands that can send missing events.
type repairFlags struct {
	changeFlags
	scope  audit.Scope
	tooOld bool
}

func (f *repairFlags) register(cmd *cobra.Command) {
	f.changeFlags.register(cmd)
	flags := cmd.Flags()
	flags.Var((*since)(&f.scope.Since), "since", "only rows created since then: an age such as 2h or 7d, or an RFC 3339 time")
	flags.DurationVar(&f.scope.Wait, "wait", slotWait, "how long to wait for the slot to show whether it still holds an event")
	flags.BoolVar(&f.tooOld, "resend-too-old", false, "also send the rows that are too old for retention to tell, which may repeat them; needs --since")
}

func (f *repairFlags) check() error {
	if f.tooOld && f.scope.Since.IsZero() {
		return usagef("--resend-too-old needs --since, or it would send again all that the topics have forgotten")
	}
	if f.scope.Wait < 0 {
		return usagef("--wait is negative; give 0s not to wait")
	}
	return nil
}

// print shows a report, whose JSON form is whole, and whose text has more rows at the end.
func (f *repairFlags) print(cmd *cobra.Command, list *longList[string], report audit.Report, whole any, more ...[]string) (err error) {
	rows := tallyRows("", report.Tally)
	if report.Counts[audit.Missing] == 0 {
		rows = append(rows, []string{"0", audit.Missing.Meaning()})
	}
	if sent := report.Repaired; sent != nil {
		rows = append(rows, []string{strconv.Itoa(sent.Delivered), "repaired"})
		if sent.DeadLettered > 0 {
			rows = append(rows, []string{strconv.Itoa(sent.DeadLettered), "became dead letters in the repair; see `outbox-router dlq list`"})
		}
	}
	if f.asJSON {
		err = list.finish(whole)
	} else {
		err = writeTable(cmd.OutOrStdout(), append(rows, more...))
	}
	printNotes(cmd, report.Tally)
	if f.dryRun {
		notef(cmd, "This was a dry run: nothing was sent or changed.")
	}
	return err
}

func newVerifyCommand(c *cli) *cobra.Command {
	var flags repairFlags
	var repairs bool
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Compare the table with the topics, and find or send the missing events",
		Long: `Compare the table with the business and dead-letter topics. Exit 1 if an event is missing.
It is safe beside live routers, and safe to interrupt and run again.`,
		Example: `  outbox-router verify --since 24h
  outbox-router verify --json | jq -r '.missing[]'
  outbox-router verify --repair`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if flags.tooOld && !repairs {
				return usagef("--resend-too-old needs --repair")
			}
			if err := flags.check(); err != nil {
				return err
			}
			return withAudit(cmd, c, flags.dryRun || !repairs, func(a auditing) error {
				var repair *audit.Repair
				if repairs {
					repair = &audit.Repair{Office: a.office, TooOld: flags.tooOld}
				}
				list := newLongList[string](cmd.OutOrStdout(), flags.asJSON, "missing")
				report, err := a.Verify(cmd.Context(), flags.scope, repair, list.add)
				a.clearProgress()
				if err != nil {
					return err
				}
				err = flags.print(cmd, list, report, struct {
					DryRun bool `json:"dry_run"`
					audit.Report
				}{flags.dryRun, report})
				if missing := report.Counts[audit.Missing]; missing > 0 && (!repairs || flags.dryRun) {
					err = errors.Join(err, fmt.Errorf("%d of the events are missing; `outbox-router verify --repair` sends them", missing))
				}
				return err
			})
		},
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&repairs, "repair", false, "send the missing events, in the table's order")
	return cmd
}
