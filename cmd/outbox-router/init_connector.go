package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/outboxrouter/outbox-router/internal/setup"
	"github.com/outboxrouter/outbox-router/internal/textfile"
)

// replaceConnector is init --from-connector. It contacts nothing.
func (in *initCommand) replaceConnector(cmd *cobra.Command) error {
	files, err := in.filesFromConnector(cmd)
	if err != nil {
		return usageError{err}
	}
	if err := in.write(files); err != nil {
		return err
	}
	report := struct {
		DryRun     bool         `json:"dry_run"`
		Files      []setup.File `json:"files"`
		NotCarried []setup.Loss `json:"not_carried"`
	}{in.dryRun, files, append([]setup.Loss{}, in.answers.Losses...)}
	changes := tellLosses(cmd, report.NotCarried)
	if err := in.print(cmd, report, in.rows(files)); err != nil {
		return err
	}
	if changes > 0 {
		return fmt.Errorf("the cut-over is not safe yet: the records may change in the ways above (%d); settle each, then follow docs/migration.md", changes)
	}
	if !in.dryRun {
		notef(cmd, `
Next, as docs/migration.md explains:
  1. outbox-router topics apply%[1]s
  2. outbox-router run%[1]s
  3. outbox-router connector apply%[1]s`, in.configOption())
	}
	return nil
}

// tellLosses leads with those that change the records, and counts them.
func tellLosses(cmd *cobra.Command, losses []setup.Loss) (changes int) {
	for _, loss := range losses {
		if loss.ChangesRecords() {
			changes++
			notef(cmd, "Records may change: %s: %s.\n  To settle it: %s.", safe(loss.Option), safe(loss.Why), loss.Settle)
		}
	}
	for _, loss := range losses {
		if !loss.ChangesRecords() {
			notef(cmd, "Not carried over: %s: %s.", safe(loss.Option), safe(loss.Why))
		}
	}
	return changes
}

func (in *initCommand) filesFromConnector(cmd *cobra.Command) ([]setup.File, error) {
	if err := in.checkNoCredentials(); err != nil {
		return nil, err
	}
	const maxMiB = 1
	text, err := textfile.Read(in.oldConnector, maxMiB)
	if err != nil {
		return nil, err
	}
	if !cmd.Flags().Changed("table") {
		in.answers.Table = ""
	}
	if len(in.answers.Brokers) == 0 {
		in.answers.Brokers = []string{"localhost:9092"}
		notef(cmd, "With no --brokers, kafka.brokers is %s.", in.answers.Brokers[0])
	}
	old, err := setup.ParseConnector(text)
	if err == nil {
		err = in.answers.Replace(old)
	}
	if err != nil {
		return nil, usagef("%s: %w", in.oldConnector, err)
	}
	files, err := in.files(setup.Facts{})
	// The table, the roles and the publication are there already.
	files = slices.DeleteFunc(files, func(file setup.File) bool { return filepath.Base(file.Path) == sqlFile })
	if err == nil && slices.ContainsFunc(files, func(file setup.File) bool { return sameFile(file.Path, in.oldConnector) }) {
		err = errors.New("the new connector would overwrite the old one, which is your way back; rename it, or choose another folder with -c")
	}
	return files, err
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
