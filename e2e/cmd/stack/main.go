// Command stack keeps the real stack running as plain processes, for `make up` and `make down`.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/outboxrouter/outbox-router/e2e/await"
	"github.com/outboxrouter/outbox-router/e2e/kept"
	"github.com/outboxrouter/outbox-router/e2e/proc"
	"github.com/outboxrouter/outbox-router/e2e/stack"
)

const usage = `usage:
  stack up [-bare]   start the stack and, unless bare, a pipeline with its router
  stack read TOPIC   print a topic's records
  stack down         end it all and delete its data`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	root, err := stack.Root(ctx)
	if err != nil {
		return err
	}
	switch line := strings.Join(args, " "); {
	case line == "up", line == "up -bare":
		return up(ctx, root, args[1:])
	case line == "hold", line == "hold -bare":
		return hold(ctx, root, len(args) > 1)
	case line == "down":
		return down(ctx, root)
	case len(args) == 2 && args[0] == "read":
		return read(ctx, root, args[1])
	}
	return errors.New(usage)
}

func up(ctx context.Context, root string, flags []string) error {
	state, err := kept.Find(root)
	if errors.Is(err, kept.ErrNone) {
		state, err = startHolder(ctx, root, flags)
	}
	switch {
	case err != nil:
		return err
	case !state.Ready:
		return errors.New("a stack is already starting; wait for it, or end it with: make down")
	case len(flags) > 0:
		fmt.Println("The stack stays up. End it, and delete its data, with: make down")
	case state.NextSteps == "":
		return errors.New("a stack without a pipeline is running; end it first with: make down")
	default:
		fmt.Print(state.NextSteps)
	}
	return nil
}

// startHolder runs this program again as `stack hold`, detached, and waits until its stack is ready.
func startHolder(ctx context.Context, root string, flags []string) (kept.State, error) {
	if missing := stack.Missing(ctx); len(missing) > 0 {
		return kept.State{}, fmt.Errorf("the stack needs %s", strings.Join(missing, ", "))
	}
	self, err := os.Executable()
	if err != nil {
		return kept.State{}, err
	}
	log, err := os.Create(filepath.Join(root, "bin", "stack.log"))
	if err != nil {
		return kept.State{}, err
	}
	defer log.Close()
	holder := exec.Command(self, append([]string{"hold"}, flags...)...)
	holder.Stdout, holder.Stderr = log, log
	holder.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := holder.Start(); err != nil {
		return kept.State{}, err
	}
	fmt.Println("Starting PostgreSQL, Kafka, Connect and a registry. The first start downloads their jars.")
	exited := make(chan error, 1)
	go func() { exited <- holder.Wait() }()
	for {
		select {
		case <-ctx.Done():
			return kept.State{}, errors.Join(ctx.Err(), holder.Process.Signal(syscall.SIGTERM))
		case err := <-exited:
			output, _ := os.ReadFile(log.Name()) // without it, the exit status is still worth giving
			return kept.State{}, fmt.Errorf("the stack did not start (%w):\n%s", err, proc.Tail(string(output)))
		case <-time.After(200 * time.Millisecond):
			if state, err := kept.Find(root); err == nil && state.Ready {
				return state, nil
			}
		}
	}
}

func down(ctx context.Context, root string) error {
	state, err := kept.Find(root)
	if errors.Is(err, kept.ErrNone) {
		return nil
	} else if err != nil {
		return err
	}
	if err := syscall.Kill(state.PID, syscall.SIGTERM); err != nil {
		return err
	}
	return await.Until(ctx, "the stack to end", func() error {
		if _, err := kept.Find(root); !errors.Is(err, kept.ErrNone) {
			return fmt.Errorf("process %d still holds it", state.PID)
		}
		return nil
	})
}
