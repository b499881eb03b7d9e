package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/outboxrouter/outbox-router/internal/config"
	"github.com/outboxrouter/outbox-router/internal/connect"
)

func newConnectorStatusCommand(c *cli) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the connector's state and last heartbeat; exit 1 unless it is streaming",
		Example: "  outbox-router connector status --json",
	}
	jsonFlag(cmd, &asJSON)
	return withConnect(c, cmd, 15*time.Second, func(ctx context.Context, cfg *config.Config) error {
		admin, err := newKafkaAdmin(cfg)
		if err != nil {
			return err
		}
		defer admin.Close()
		health := cfg.Connect.Client().Probe(ctx, admin, cfg.HeartbeatTopic())
		if !health.Healthy {
			err = fmt.Errorf("connector %s: %s", health.Name, health.Problem)
		}
		return errors.Join(err, writeReport(cmd.OutOrStdout(), asJSON, health, healthRows(health)))
	})
}

func healthRows(health connect.Health) [][]string {
	rows := [][]string{{"connector", health.Name}, {"state", health.State}}
	for i, task := range health.Tasks {
		rows = append(rows, []string{fmt.Sprint("task ", i), task.State + " on " + task.Worker})
	}
	if health.PluginVersion != "" {
		rows = append(rows, []string{"Debezium", health.PluginVersion})
	}
	if health.Risk != "" {
		rows = append(rows, []string{"risk", health.Risk})
	}
	if !health.LastHeartbeat.IsZero() {
		rows = append(rows, []string{"last heartbeat", time.Since(health.LastHeartbeat).Round(time.Second).String() + " ago"})
	}
	return rows
}
