// Command outbox-router routes events from a PostgreSQL outbox table to their Kafka topics.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/outboxrouter/outbox-router/internal/config"
)

const (
	exitOK      = 0
	exitFailure = 1 // a failure or a finding
	exitUsage   = 2 // wrong usage or configuration
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // With the handler gone, a second signal kills.
	os.Exit(execute(ctx, os.Args[1:], os.LookupEnv, os.Stdout, os.Stderr))
}

// execute runs one command line and gives its exit code.
func execute(ctx context.Context, args []string, lookupEnv func(string) (string, bool), stdout, stderr io.Writer) int {
	root := newRootCommand(&cli{lookupEnv: lookupEnv}, stdout)
	root.SetArgs(args)
	root.SetErr(stderr)
	// Cobra's own errors have no type; they are the ones that come before this hook.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		started = err == nil
		return err
	}

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	_, _ = fmt.Fprintln(stderr, "outbox-router:", safeLines(err.Error()))
	if !started {
		_, _ = fmt.Fprintf(stderr, "See `%s --help`.\n", cmd.CommandPath())
	}
	_, badConfig := errors.AsType[*config.Error](err)
	_, badUsage := errors.AsType[usageError](err)
	if !started || badConfig || badUsage {
		return exitUsage
	}
	return exitFailure
}

// A usageError is the caller's mistake, and exits with exitUsage.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }
