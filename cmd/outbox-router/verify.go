package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/outboxrouter/outbox-router/internal/audit"
	"github.com/outboxrouter/outbox-router/internal/config"
)

// slotWait covers two of Kafka Connect's offset commits, which by default are a minute apart.
const slotWait = 150 * time.Second

// repairFlags are those of the commands that can send missing events.
type repairFlags struct {
	changeFlags
	scope                  audit.Scope
	tooOld, maybeDiscarded bool
}

func (f *repairFlags) register(cmd *cobra.Command) {
	f.changeFlags.register(cmd)
	flags := cmd.Flags()
	flags.Var((*since)(&f.scope.Since), "since", "only rows created since then: an age such as 2h or 7d, or an RFC 3339 time")
	flags.DurationVar(&f.scope.Wait, "wait", slotWait, "how long to wait for the slot to show whether it still holds an event")
	flags.BoolVar(&f.tooOld, "resend-too-old", false, "also send the rows that are too old for retention to tell, which may repeat them; needs --since")
	flags.BoolVar(&f.maybeDiscarded, "resend-maybe-discarded", false, "also send the missing rows that may have been discarded as undecodable")
}

func (f *repairFlags) repair(a auditing) *audit.Repair {
	return &audit.Repair{Office: a.office, TooOld: f.tooOld, MaybeDiscarded: f.maybeDiscarded}
}

// unsent names the events that may be lost and that this run has not sent, with the command that sends them.
func (f *repairFlags) unsent(c *cli, report audit.Report) error {
	repair := func(since time.Time, flags ...string) string {
		words := append([]string{"outbox-router verify --repair"}, flags...)
		if !since.IsZero() {
			words = append(words, "--since", since.UTC().Format(time.RFC3339Nano))
		}
		if c.configPath != config.DefaultFile {
			words = append(words, "-c", strconv.Quote(c.configPath))
		}
		return "`" + strings.Join(words, " ") + "`"
	}
	var findings []error
	sent := report.Repaired != nil && !f.dryRun
	if count := report.Counts[audit.Missing]; count > 0 && !sent {
		findings = append(findings, fmt.Errorf("%d of the events are missing; %s sends them", count, repair(f.scope.Since)))
	}
	if count := report.Counts[audit.MaybeDiscarded]; count > 0 && (!sent || !f.maybeDiscarded) {
		findings = append(findings, fmt.Errorf("%d of the events are missing, unless they were discarded as undecodable; "+
			"delete the rows that were given up, and %s sends the others", count, repair(f.scope.Since, "--resend-maybe-discarded")))
	}
	if count := report.Counts[audit.MaybeSuperseded]; count > 0 {
		findings = append(findings, fmt.Errorf("%d of the events are not on their compacted topic, and may be older or newer than the record that is; "+
			"write each key's present state as a new event", count))
	}
	if doubt := report.MayBeLost; doubt.Count > 0 && (!sent || !f.tooOld) {
		next := repair(doubt.Since, "--resend-too-old") + " sends them, and repeats those that were"
		if doubt.Since.IsZero() {
			next = "they have no created_at by which a repair could pick them, so insert again those that consumers lack"
		}
		findings = append(findings, fmt.Errorf("%d of the events are too old to tell, and may never have been delivered; %s", doubt.Count, next))
	}
	return errors.Join(findings...)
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
	if report.Counts[audit.TooOld] > 0 && report.MayBeLost.Count == 0 && !f.tooOld {
		notef(cmd, "If raw records or a slot were lost in the time of the too old rows, send those with `outbox-router verify --repair --resend-too-old --since WHEN`.")
	}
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
		Long: `Compare the table with the business and dead-letter topics. Exit 1 if an event is missing, or may be lost.
It is safe beside live routers, and safe to interrupt and run again.`,
		Example: `  outbox-router verify --since 24h
  outbox-router verify --json | jq -r '.missing[]'
  outbox-router verify --repair`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if (flags.tooOld || flags.maybeDiscarded) && !repairs {
				return usagef("a --resend flag needs --repair")
			}
			if err := flags.check(); err != nil {
				return err
			}
			return withAudit(cmd, c, flags.dryRun || !repairs, func(a auditing) error {
				var repair *audit.Repair
				if repairs {
					repair = flags.repair(a)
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
				return errors.Join(err, flags.unsent(c, report))
			})
		},
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&repairs, "repair", false, "send the missing events, in the table's order")
	return cmd
}
