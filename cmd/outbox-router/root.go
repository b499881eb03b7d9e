package main

import (
	"io"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/outboxrouter/outbox-router/internal/config"
)

// cli is what every command shares.
type cli struct {
	configPath string
	lookupEnv  func(string) (string, bool)
}

func (c *cli) loadConfig() (*config.Config, error) { return config.Load(c.configPath, c.lookupEnv) }

func newRootCommand(c *cli, stdout io.Writer) *cobra.Command {
	root := &cobra.Command{
		Use:   "outbox-router",
		Short: "Route events from a PostgreSQL outbox table to their Kafka topics",
		Example: `  outbox-router demo
  outbox-router run -c outbox-router.yaml`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().StringVarP(&c.configPath, "config", "c", config.DefaultFile, "the configuration `FILE`")
	_ = root.MarkPersistentFlagFilename("config", "yaml", "yml") // the flag exists
	root.SetOut(stdout)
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
	addCobraCommands(root)
	return root
}

// addCobraCommands adds help and completion ahead of time, to give them examples as well.
func addCobraCommands(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	const bash = "source <(outbox-router completion bash)"
	for path, example := range map[string]string{
		"help":                  "outbox-router help dlq replay",
		"completion":            bash,
		"completion bash":       bash,
		"completion zsh":        "source <(outbox-router completion zsh)",
		"completion fish":       "outbox-router completion fish | source",
		"completion powershell": "outbox-router completion powershell | Out-String | Invoke-Expression",
	} {
		cmd, _, _ := root.Find(strings.Fields(path))
		cmd.Example = "  " + example
	}
}

// completeWith has the shell offer a flag's values.
func completeWith[T ~string](cmd *cobra.Command, flag string, values ...T) {
	var words []string
	for _, value := range values {
		words = append(words, string(value))
	}
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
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

// version is set by the linker in the archives and the image.
var version string

func buildVersion() string {
	if version != "" {
		return version
	}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "unknown"
}
