package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/outboxrouter/outbox-router/internal/config"
	"github.com/outboxrouter/outbox-router/internal/connect"
)

func newConnectorApplyCommand(c *cli) *cobra.Command {
	var flags changeFlags
	var force bool
	cmd := &cobra.Command{
		Use:   "apply",
		Short: "Validate the connector, show what differs, create or update it, and wait for it to run",
		Example: `  outbox-router connector apply --dry-run
  outbox-router connector apply`,
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&force, "force", false, "go on even if the connector reads another database, table or slot, or Debezium is too old")
	return withConnect(c, cmd, 2*time.Minute, func(ctx context.Context, cfg *config.Config) error {
		wanted, err := cfg.Connector()
		if err != nil {
			return usageError{err}
		}
		client := cfg.Connect.Client()
		plan, err := client.Plan(ctx, wanted, force)
		if errors.Is(err, connect.ErrOtherSource) {
			return fmt.Errorf("%w\nGive this pipeline its own connect.connector. If it is the same database at a new address, pass --force", err)
		}
		if errors.Is(err, connect.ErrSkipsEvents) {
			return fmt.Errorf("%w\n%s To take the risk, pass --force", err, connect.InstallDebezium)
		}
		if plan.Risk != "" {
			notef(cmd, "%s. Until you upgrade it, run `outbox-router verify --repair` after each restart.", safe(plan.Risk))
		}
		if err == nil && !flags.dryRun && plan.Action != connect.None {
			err = client.Put(ctx, wanted)
		}
		if err != nil {
			return err
		}
		report := applyReport{DryRun: flags.dryRun, Connector: client.Connector, Plan: plan}
		if !flags.dryRun {
			report.State, err = client.AwaitRunning(ctx)
		}
		return errors.Join(err, flags.print(cmd, report, report.rows()))
	})
}

type applyReport struct {
	DryRun    bool   `json:"dry_run"`
	Connector string `json:"connector"`
	connect.Plan
	State string `json:"state,omitempty"`
}

func (r applyReport) rows() [][]string {
	var rows [][]string
	for _, change := range r.Changes {
		if change.From != "" {
			rows = append(rows, []string{"- " + change.Property + " = " + change.From})
		}
		if change.To != "" {
			rows = append(rows, []string{"+ " + change.Property + " = " + change.To})
		}
	}
	return append(rows, []string{"CONNECTOR", "ACTION", "STATE"}, []string{r.Connector, string(r.Action), cmp.Or(r.State, "-")})
}
