package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/outboxrouter/outbox-router/internal/app"
	"github.com/outboxrouter/outbox-router/internal/config"
	"github.com/outboxrouter/outbox-router/internal/trial"
)

type routeCommand struct {
	*cli
	asJSON, live bool
	last         uint32
}

func newRouteCommand(c *cli) *cobra.Command {
	r := &routeCommand{cli: c}
	cmd := &cobra.Command{
		Use:   "route [FILE]",
		Short: "Show what would become of records or rows, and send nothing",
		Long: `Read raw records, kcat's JSON or plain rows from FILE or standard input, and show each one's topic,
key, headers and value, or the reason for its dead letter. It needs no Kafka, and no registry for a
route that has a schema_file. It exits with 1 if any record would become a dead letter.`,
		Example: `  outbox-router route testdata/events.jsonl
  kcat -C -b localhost:9092 -t outbox.public.event_outbox -J -e | outbox-router route --json
  outbox-router route --live --last 10000`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case r.live && len(args) > 0:
				return usagef("give a FILE or --live, not both")
			case r.live:
				return r.tryTopics(cmd)
			case r.last > 0:
				return usagef("--last needs --live")
			case len(args) == 0:
				return r.tryFile(cmd, "-")
			}
			return r.tryFile(cmd, args[0])
		},
	}
	jsonFlag(cmd, &r.asJSON)
	cmd.Flags().BoolVar(&r.live, "live", false, "read the raw topics, without joining the group, and sum up")
	cmd.Flags().Uint32Var(&r.last, "last", 0, "with --live, read only the last `N` offsets of each partition")
	return cmd
}

func (r *routeCommand) tryFile(cmd *cobra.Command, path string) error {
	cfg, err := config.LoadOffline(r.configPath, r.lookupEnv)
	if err != nil {
		return err
	}
	input := cmd.InOrStdin()
	if path == "-" {
		if path = "standard input"; input == os.Stdin && isTerminal(os.Stdin) {
			return usagef("give a FILE of records, pipe them in, or pass --live")
		}
	} else {
		file, err := os.Open(path)
		if err != nil {
			return usageError{err}
		}
		defer file.Close()
		input = file
	}
	t, done, err := app.OpenOfflineTrial(cfg, waitLog(cmd))
	if err != nil {
		return usageError{err}
	}
	defer done()

	records := newLongList[trial.Result](cmd.OutOrStdout(), r.asJSON, "records")
	t.Show = func(result trial.Result) error {
		if !r.asJSON {
			return showResult(cmd.OutOrStdout(), result)
		}
		return records.add(result)
	}
	err = t.ReadFile(cmd.Context(), input)
	if _, unreadable := errors.AsType[trial.FileError](err); unreadable {
		return usagef("%s: %w", path, err)
	}
	summary := t.Summary()
	if err == nil && r.asJSON {
		err = records.finish(summary)
	}
	if err != nil {
		return err
	}
	return conclude(cmd, summary)
}

func (r *routeCommand) tryTopics(cmd *cobra.Command) error {
	cfg, err := r.loadConfig()
	if err != nil {
		return err
	}
	if cfg.Polls() {
		return usagef("--live reads the raw topics, and `source.mode: poll` has none; pipe rows in, as row_to_json gives them")
	}
	t, live, done, err := app.OpenLiveTrial(cfg, waitLog(cmd))
	if err != nil {
		return err
	}
	defer done()
	progress, clearProgress := newProgress(cmd, "records")
	live.Last, live.Progress = int64(r.last), progress
	err = t.ReadTopics(cmd.Context(), live)
	if clearProgress(); err != nil {
		return err
	}
	summary := t.Summary()
	if err := writeReport(cmd.OutOrStdout(), r.asJSON, summary, summaryRows(summary.Groups)); err != nil {
		return err
	}
	return conclude(cmd, summary)
}

func conclude(cmd *cobra.Command, summary trial.Summary) error {
	counts := fmt.Sprintf("%d routed, %d dead-lettered, %d skipped; nothing was sent", summary.Routed, summary.DeadLettered, summary.Skipped)
	switch {
	case summary.Pause != "":
		return fmt.Errorf("%s\n`run` would pause: %s", counts, summary.Pause)
	case summary.DeadLettered > 0:
		return fmt.Errorf("%s. Mend the routes, schemas or records as the dead letters' errors say", counts)
	}
	notef(cmd, "%s", counts)
	return nil
}
