package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/outboxrouter/outbox-router/e2e/proc"
)

// startProfiler has perf follow a process. That is paused meanwhile, since perf misses the threads that begin while it attaches.
func startProfiler(ctx context.Context, process *proc.Process, file, log string) (profiler *proc.Process, err error) {
	if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, nil, 0o600), process.Signal(syscall.SIGSTOP)); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, process.Signal(syscall.SIGCONT)) }()
	perf := exec.CommandContext(ctx, "perf", "record", "-g", "-F", "499", "-p", fmt.Sprint(process.PID()), "-o", file)
	if profiler, err = proc.Start(perf, log, syscall.SIGKILL); err != nil {
		return nil, err
	}
	return profiler, profiler.Await(ctx, "perf to attach", func() error {
		info, err := os.Stat(file)
		if err == nil && info.Size() == 0 {
			return errors.New("it has written nothing")
		}
		return err
	})
}

func stopProfiler(ctx context.Context, profiler *proc.Process) error {
	// perf writes its file and then dies of the signal, so only an exit code is a failure.
	if exit, ok := errors.AsType[*exec.ExitError](profiler.Stop(ctx, syscall.SIGINT)); ok && exit.Exited() {
		return fmt.Errorf("perf: %w\n%s", exit, profiler.Log())
	}
	return nil
}
