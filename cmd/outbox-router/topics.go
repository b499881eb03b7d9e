package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/outboxrouter/outbox-router/internal/topics"
)

func newTopicsCommand(c *cli) *cobra.Command {
	var flags changeFlags
	var mayGrow []string
	apply := &cobra.Command{
		Use:   "apply",
		Short: "Create the pipeline's topics, and bring their settings in line",
		Long: `Create the raw, heartbeat, business and dead-letter topics, and bring their settings in line
with the configuration. It never deletes a topic, and adds partitions only where asked.`,
		Example: `  outbox-router topics apply --dry-run
  outbox-router topics apply --add-partitions orders`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return applyTopics(cmd, c, flags, mayGrow) },
	}
	flags.register(apply)
	apply.Flags().StringSliceVar(&mayGrow, "add-partitions", nil, "raise this `TOPIC`'s partitions to the configured count, which moves keys")
	return newGroupCommand("topics", "Keep the topics as code", apply)
}

func applyTopics(cmd *cobra.Command, c *cli, flags changeFlags, mayGrow []string) error {
	cfg, err := c.loadConfig()
	if err != nil {
		return err
	}
	specs := cfg.TopicSpecs()
	for _, name := range mayGrow {
		if !slices.ContainsFunc(specs, func(spec topics.Spec) bool { return spec.Name == name && spec.Partitions > 0 }) {
			return usagef("--add-partitions %s: the configuration gives no partition count for such a topic; set one under topics.overrides", name)
		}
	}
	admin, err := newKafkaAdmin(cfg)
	if err != nil {
		return err
	}
	defer admin.Close()
	cluster, err := topics.Inspect(cmd.Context(), admin, specs)
	if err != nil {
		return err
	}
	steps := topics.Plan(specs, cluster, mayGrow)
	if !flags.dryRun {
		topics.Apply(cmd.Context(), admin, steps)
	}

	var problems []error
	rows := [][]string{{"TOPIC", "ROLE", "ACTION", "PARTITIONS", "REPLICATION", "SETTINGS"}}
	for _, step := range steps {
		rows = append(rows, topicRow(step))
		for _, problem := range step.Problems {
			problems = append(problems, fmt.Errorf("topic %s: %s", step.Topic, problem))
		}
	}
	report := struct {
		DryRun bool          `json:"dry_run"`
		Topics []topics.Step `json:"topics"`
	}{flags.dryRun, steps}
	return errors.Join(append(problems, flags.print(cmd, report, rows))...)
}

func topicRow(step topics.Step) []string {
	partitions := fmt.Sprint(step.Partitions)
	if step.AddPartitions > 0 {
		partitions = fmt.Sprintf("%d (was %d)", step.Partitions, step.Partitions-step.AddPartitions)
	}
	settings := make([]string, len(step.Changes))
	for i, change := range step.Changes {
		if settings[i] = change.Key + "=" + change.To; change.From != "" {
			settings[i] += " (was " + change.From + ")"
		}
	}
	return []string{step.Topic, string(step.Role), string(step.Action), partitions, fmt.Sprint(step.Replication), strings.Join(settings, ", ")}
}
