package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/outboxrouter/outbox-router/internal/schemas"
)

func newSchemasCommand(c *cli) *cobra.Command {
	var flags changeFlags
	var importsOnly bool
	check := &cobra.Command{
		Use:     "check",
		Short:   "Fail if the registry would refuse a route's schema_file, and say why",
		Example: "  outbox-router schemas check",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return registerSchemas(cmd, c, flags, schemas.Options{DryRun: true})
		},
	}
	jsonFlag(check, &flags.asJSON)
	register := &cobra.Command{
		Use:   "register",
		Short: "Register each route's schema_file under its subject",
		Example: `  outbox-router schemas register --dry-run
  outbox-router schemas register`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return registerSchemas(cmd, c, flags, schemas.Options{DryRun: flags.dryRun, ImportsOnly: importsOnly})
		},
	}
	flags.register(register)
	register.Flags().BoolVar(&importsOnly, "imports-only", false, "register only the files that the routes' files import")
	return newGroupCommand("schemas", "Keep the schemas as code", check, register)
}

func registerSchemas(cmd *cobra.Command, c *cli, flags changeFlags, options schemas.Options) error {
	cfg, err := c.loadConfig()
	if err != nil {
		return err
	}
	specs, err := cfg.SchemaSpecs()
	if err != nil {
		return usageError{err}
	}
	if len(specs) == 0 {
		notef(cmd, "No route has a schema_file, so there is nothing to do.")
	}
	registry, err := sr.NewClient(cfg.Registry.ClientOptions()...)
	if err != nil {
		return err
	}
	results, err := schemas.Register(cmd.Context(), registry, specs, options)
	if err != nil && len(results) == 0 {
		return err
	}

	problems := []error{err}
	rows := [][]string{{"SUBJECT", "ACTION", "VERSION", "ID", "FILE"}}
	for _, result := range results {
		version, id := "-", "-"
		if result.ID != 0 {
			version, id = fmt.Sprint(result.Version), fmt.Sprint(result.ID)
		}
		rows = append(rows, []string{result.Subject, string(result.Action), version, id, result.File})
		switch result.Action {
		case schemas.Unchecked:
			problems = append(problems, fmt.Errorf("%s is unchecked for %s: %s", result.File, result.Subject, result.Reason))
		case schemas.Refused:
			problems = append(problems, fmt.Errorf("the registry refuses %s for %s: %s", result.File, result.Subject, result.Reason))
		}
	}
	report := struct {
		DryRun  bool             `json:"dry_run"`
		Schemas []schemas.Result `json:"schemas"`
	}{options.DryRun, results}
	return errors.Join(append(problems, flags.print(cmd, report, rows))...)
}
