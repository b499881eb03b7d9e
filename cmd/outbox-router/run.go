package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/outboxrouter/outbox-router/internal/app"
	"github.com/outboxrouter/outbox-router/internal/config"
)

func newRunCommand(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:   "run",
		Short: "Route events until stopped",
		Long: `Reads Debezium's raw topic and sends each event to its business topic, or to the dead-letter topic.
It creates nothing, and waits for what is missing. Logs go to stderr.
On SIGTERM it finishes what it has begun, commits, and exits 0. On SIGHUP it reads the routes again.`,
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
			if os.Getenv("GOGC") == "" {
				defer debug.SetGCPercent(debug.SetGCPercent(gcPercent(cfg)))
			}
			defer reloadOnHangUp(cmd.Context(), c, service)()
			service.Run(cmd.Context())
			return nil
		},
	}
}

// gcPercent suits the source. A stream's heap is large buffers that it uses again, which cost little
// to collect; a poller's is small, and all of it is garbage after each batch.
func gcPercent(cfg *config.Config) int {
	if cfg.Polls() {
		return 200
	}
	return 70
}

func reloadOnHangUp(ctx context.Context, c *cli, service *app.Service) (stop func()) {
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	go func() {
		for range hangUps {
			next, err := c.loadConfig()
			service.Reload(ctx, next, err)
		}
	}()
	return func() {
		signal.Stop(hangUps)
		close(hangUps)
	}
}
