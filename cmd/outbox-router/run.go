package main

import (
	"github.com/spf13/cobra"

	"github.com/outboxrouter/outbox-router/internal/app"
)

func newRunCommand(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:   "run",
		Short: "Route events until stopped",
		Long: `Reads Debezium's raw topic and sends each event to its business topic, or to the dead-letter topic.
It creates nothing, and waits for what is missing. Logs go to stderr.
On SIGTERM it finishes what it has begun, commits, and exits 0.`,
		Example: "  outbox-router run -c outbox-router.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := c.loadConfig()
			if err != nil {
				return err
			}
			service, err := app.NewService(cfg, app.NewLogger(cfg.Log, cmd.ErrOrStderr()))
			if err != nil {
				return err
			}
			return service.Run(cmd.Context())
		},
	}
}
