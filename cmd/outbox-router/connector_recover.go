package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/outboxrouter/outbox-router/internal/config"
	"github.com/outboxrouter/outbox-router/internal/recovery"
)

func newConnectorRecoverCommand(c *cli) *cobra.Command {
	var flags repairFlags
	var run recovery.Recovery
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "After a lost slot or a failover: make a new slot, repair the gap, and resume",
		Long: `After a lost slot or a failover: stop the connector, make a new slot, send the missing events from the
table, reset the connector's offsets and resume it. A slot that can still be read is kept, with its events.
Exit 1 if events of the gap may be left unsent. It is safe to interrupt and run again.

A new slot takes a login with REPLICATION: that of database.url, or else the connector's own, with its
password in ` + recovery.PasswordVariable + ".",
		Example: `  outbox-router connector recover --dry-run
  outbox-router connector recover
  outbox-router connector recover --move`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := flags.check(); err != nil {
				return err
			}
			return withAudit(cmd, c, flags.dryRun, func(a auditing) error {
				if err := c.prepareRecovery(&run, a.config); err != nil {
					return err
				}
				run.Auditor, run.Repair, run.Scope = a.Auditor, flags.repair(a), flags.scope
				run.DryRun, run.Step = flags.dryRun, a.Waiting
				list := newLongList[string](cmd.OutOrStdout(), flags.asJSON, "missing")
				result, err := run.Run(cmd.Context(), list.add)
				a.clearProgress()
				if err != nil {
					return err
				}
				if err := reportRecovery(cmd, &flags, list, result); err != nil || flags.dryRun {
					return err
				}
				if result.Undecided > 0 {
					err = fmt.Errorf("%d of the events may be in the gap or in the slot; run the command again once the connector has caught up", result.Undecided)
				}
				return errors.Join(err, flags.unsent(c, result.Report))
			})
		},
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&run.Move, "move", false, "point the connector at the database's address in the configuration")
	cmd.Flags().DurationVar(&run.Timeout, "timeout", 2*time.Minute, "how long to wait for each step but the repair")
	return cmd
}

func (c *cli) prepareRecovery(run *recovery.Recovery, cfg *config.Config) (err error) {
	if cfg.Polls() {
		return usagef("%s: source.mode is poll, which has no slot or connector to recover; `outbox-router verify` finds missing events", c.configPath)
	}
	if err := c.needConnect(cfg); err != nil {
		return err
	}
	if run.Wanted, err = cfg.Connector(); err != nil {
		return usageError{err}
	}
	run.Connect = cfg.Connect.Client()
	run.Password, _ = c.lookupEnv(recovery.PasswordVariable)
	run.Database, err = config.ParseDatabaseURL(cfg.Database.URL)
	return err
}

func reportRecovery(cmd *cobra.Command, flags *repairFlags, list *longList[string], result recovery.Result) error {
	const shown = 5
	orphans := result.NotInTable.IDs
	err := flags.print(cmd, list, result.Report, struct {
		DryRun bool `json:"dry_run"`
		recovery.Result
	}{flags.dryRun, result},
		[]string{strconv.Itoa(len(orphans)), "published, but not in this database", strings.Join(orphans[:min(len(orphans), shown)], " ")})
	action := "kept"
	if result.Renewed {
		action = "made anew"
	}
	if flags.dryRun {
		action = "would be " + action
	}
	notef(cmd, "Slot %s: %s; %s. The connector is %s.", result.Slot, action, result.Reason, result.State)
	if len(orphans) > 0 {
		notef(cmd, "Consumers have events whose transactions this database lacks. --json lists them under not_in_table.")
	}
	if result.Renewed {
		notef(cmd, "The gap comes from the table, so an event whose row was deleted meanwhile is lost.")
	}
	return err
}
