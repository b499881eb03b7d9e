package stack

import (
	"context"
	"errors"
	"os/exec"
	"syscall"

	"github.com/outboxrouter/outbox-router/e2e/proc"
)

// process runs a service as a child process.
type process struct {
	command       func(context.Context) *exec.Cmd
	logFile       string
	gentle, fatal syscall.Signal
	last          *proc.Process
}

func (p *process) launch(ctx context.Context) error {
	if p.last != nil && p.last.Alive() == nil {
		return nil
	}
	// The service outlives the test that restarted it.
	child, err := proc.Start(p.command(context.WithoutCancel(ctx)), p.logFile, p.fatal)
	if err == nil {
		p.last = child
	}
	return err
}

func (p *process) stop(ctx context.Context) error {
	err := p.last.Stop(ctx, p.gentle)
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		return nil // a JVM reports a clean shutdown as status 143
	}
	return err
}

func (p *process) kill(context.Context) error {
	if p.last != nil {
		p.last.Kill()
	}
	return nil
}

func (p *process) alive(context.Context) error { return p.last.Alive() }

func (p *process) log(context.Context) string { return p.last.Log() }
