package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/outboxrouter/outbox-router/internal/config"
)

func newConnectorRestartCommand(c *cli) *cobra.Command {
	var flags changeFlags
	var onlyFailed bool
	cmd := &cobra.Command{
		Use:     "restart",
		Short:   "Restart the connector and its task, and wait for them to run",
		Example: "  outbox-router connector restart --only-failed",
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&onlyFailed, "only-failed", false, "leave alone what has not failed")
	return withConnect(c, cmd, 2*time.Minute, func(ctx context.Context, cfg *config.Config) error {
		client := cfg.Connect.Client()
		before, err := client.Status(ctx)
		if err == nil && !flags.dryRun {
			err = client.Restart(ctx, onlyFailed)
		}
		if err != nil {
			return err
		}
		report := struct {
			DryRun    bool   `json:"dry_run"`
			Connector string `json:"connector"`
			Before    string `json:"state_before"`
			State     string `json:"state"`
		}{flags.dryRun, client.Connector, before.State(), before.State()}
		if !flags.dryRun {
			report.State, err = client.AwaitRunning(ctx)
		}
		rows := [][]string{{"CONNECTOR", "BEFORE", "STATE"}, {report.Connector, report.Before, report.State}}
		return errors.Join(err, flags.print(cmd, report, rows))
	})
}
