// Package proc runs child processes that cannot outlive this one, even if it is killed.
package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/outboxrouter/outbox-router/e2e/await"
)

// Process is a child whose output goes to a log file.
type Process struct {
	cmd    *exec.Cmd
	log    string
	fatal  syscall.Signal
	exited chan struct{}
	err    error // valid once exited is closed
}

// Start runs cmd in a process group of its own and appends its output to the file log.
// fatal is the signal that ends it at once. It is sent by Kill, and when this process dies.
func Start(cmd *exec.Cmd, log string, fatal syscall.Signal) (*Process, error) {
	output, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	cmd.Stdout, cmd.Stderr = output, output
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	// CONT lets a paused child act on the signal.
	release, err := onDeath(`kill -"$1" "$2"; kill -CONT "$2"`, strconv.Itoa(int(fatal)), strconv.Itoa(-cmd.Process.Pid))
	if err != nil {
		return nil, errors.Join(err, cmd.Process.Signal(fatal), cmd.Wait())
	}
	p := &Process{cmd: cmd, log: log, fatal: fatal, exited: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		release()
		close(p.exited)
	}()
	return p, nil
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends a signal, such as SIGSTOP, and does not wait.
func (p *Process) Signal(signal syscall.Signal) error { return p.cmd.Process.Signal(signal) }

// Stop sends a signal and waits for the exit. It returns nil only for exit status 0.
func (p *Process) Stop(ctx context.Context, signal syscall.Signal) error {
	if err := p.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, await.Limit)
	defer cancel()
	select {
	case <-p.exited:
		return p.err
	case <-ctx.Done():
		p.Kill()
		return fmt.Errorf("%s did not exit after signal %q: %w", p.name(), signal, ctx.Err())
	}
}

// Kill ends the process at once, if it still runs, and waits for the exit.
func (p *Process) Kill() {
	// Signalling our own child fails only when it has already exited.
	_ = p.Signal(p.fatal)
	_ = p.Signal(syscall.SIGCONT)
	<-p.exited
}

// Alive returns nil while the process runs, and afterwards an error with the end of its log.
func (p *Process) Alive() error {
	select {
	case <-p.exited:
		return fmt.Errorf("%s ended (%s):\n%s", p.name(), p.cmd.ProcessState, Tail(p.Log()))
	default:
		return nil
	}
}

// Await waits as await.Until does, but gives up as soon as the process has exited.
func (p *Process) Await(ctx context.Context, what string, try func() error) error {
	return await.Until(ctx, what, func() error {
		if err := p.Alive(); err != nil {
			return await.GiveUp(err)
		}
		return try()
	})
}

// LogFile returns the path of the log.
func (p *Process) LogFile() string { return p.log }

// Log returns the whole log file, or why it cannot be read.
func (p *Process) Log() string {
	content, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(content)
}

func (p *Process) name() string { return filepath.Base(p.cmd.Path) }

// Tail returns as much of the end of a log as a failure message should carry.
func Tail(log string) string {
	const keep = 40
	lines := strings.Split(strings.TrimSpace(log), "\n")
	return strings.Join(lines[max(0, len(lines)-keep):], "\n")
}

// Output runs a short command to its end and returns its standard output.
// On failure the error wraps *exec.ExitError and holds all that the command printed.
func Output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s: %w\n%s%s", cmd, err, &stdout, &stderr)
	}
	return stdout.String(), nil
}
