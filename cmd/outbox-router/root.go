package main

import (
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/outboxrouter/outbox-router/internal/config"
)

// cli is what every command shares.
type cli struct {
	configPath string
	lookupEnv  func(string) (string, bool)
}

func (c *cli) loadConfig() (*config.Config, error) { return config.Load(c.configPath, c.lookupEnv) }

func newRootCommand(c *cli) *cobra.Command {
	root := &cobra.Command{
		Use:   "outbox-router",
		Short: "Route events from a PostgreSQL outbox table to their Kafka topics",
		Example: `  outbox-router demo
  outbox-router run -c outbox-router.yaml`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().StringVarP(&c.configPath, "config", "c", config.DefaultFile, "the configuration `FILE`")
	root.AddCommand(
		newInitCommand(c),
		newTopicsCommand(c),
		newSchemasCommand(c),
		newConnectorCommand(c),
		newDemoCommand(),
		newRunCommand(c),
		newRouteCommand(c),
		newDLQCommand(c),
		newVerifyCommand(c),
		newCleanupCommand(c),
		newTraceCommand(c),
		newDoctorCommand(c),
		newStatusCommand(c),
	)
	return root
}

// newGroupCommand holds subcommands, and takes a missing or unknown one as wrong usage.
func newGroupCommand(name, short string, subcommands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{
		Use:     name,
		Short:   short,
		Example: subcommands[0].Example,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return usagef("%s needs a subcommand\n\n%s", name, cmd.UsageString())
		},
	}
	group.AddCommand(subcommands...)
	return group
}

func version() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "unknown"
}
