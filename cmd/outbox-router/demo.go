package main

import (
	"github.com/spf13/cobra"

	"github.com/outboxrouter/outbox-router/internal/demo"
)

func newDemoCommand() *cobra.Command {
	var serve bool
	cmd := &cobra.Command{
		Use:     "demo",
		Short:   "Watch the router work, on an embedded broker and registry",
		Example: "  outbox-router demo\n  outbox-router demo --serve=false",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("serve") {
				serve = isTerminal(cmd.OutOrStdout())
			}
			return demo.Run(cmd.Context(), cmd.OutOrStdout(), serve)
		},
	}
	cmd.Flags().BoolVar(&serve, "serve", false, "keep the status page up until Ctrl-C (default: on a terminal)")
	return cmd
}
