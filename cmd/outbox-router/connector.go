package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/outboxrouter/outbox-router/internal/config"
)

func newConnectorCommand(c *cli) *cobra.Command {
	return newGroupCommand("connector", "Manage the Debezium connector in Kafka Connect",
		newConnectorApplyCommand(c), newConnectorRenderCommand(c), newConnectorStatusCommand(c), newConnectorRestartCommand(c),
		newConnectorRecoverCommand(c))
}

func newConnectorRenderCommand(c *cli) *cobra.Command {
	render := &cobra.Command{
		Use:     "render",
		Short:   "Print the connector's JSON, as PUT /connectors/NAME/config takes it",
		Example: "  outbox-router connector render > connector.json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := c.loadConfig()
			if err != nil {
				return err
			}
			properties, err := cfg.Connector()
			if err != nil {
				return usageError{err}
			}
			if secrets := properties.InlineSecrets(); len(secrets) > 0 {
				return usagef("connect.config holds a secret in %s, and secrets are never printed; "+
					"write a reference such as ${env:NAME} there, or use `connector apply`", strings.Join(secrets, ", "))
			}
			return writeJSON(cmd.OutOrStdout(), properties)
		},
	}
	render.Flags().Bool("json", true, "print JSON, as it always does")
	return render
}

// withConnect makes cmd run with a configuration that names a Connect cluster, within --timeout.
func withConnect(c *cli, cmd *cobra.Command, timeout time.Duration, run func(context.Context, *config.Config) error) *cobra.Command {
	cmd.Flags().DurationVar(&timeout, "timeout", timeout, "how long to wait for Kafka Connect")
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := c.loadConfig()
		if err != nil {
			return err
		}
		if err := c.needConnect(cfg); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeoutCause(cmd.Context(), timeout, fmt.Errorf("--timeout of %s passed", timeout))
		defer cancel()
		return run(ctx, cfg)
	}
	return cmd
}

func (c *cli) needConnect(cfg *config.Config) error {
	if cfg.Connect.URL == "" {
		return usagef("%s: connect.url is not set; give the address of a Kafka Connect worker", c.configPath)
	}
	return nil
}
