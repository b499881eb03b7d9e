package proc

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// onDeath has a shell run script if this process ends before release is called.
// The shell reads a pipe that only we hold, so it notices even SIGKILL, on Linux and macOS alike.
func onDeath(script string, args ...string) (release func(), err error) {
	argv := append([]string{"-c", "read -r _ || { " + script + "; }", "watchdog"}, args...)
	watchdog := exec.CommandContext(context.Background(), "sh", argv...)
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of the terminal's Ctrl-C
	pipe, err := watchdog.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := watchdog.Start(); err != nil {
		return nil, fmt.Errorf("starting a watchdog: %w", err)
	}
	return func() {
		// These fail only if the watchdog is already gone, which is the aim.
		_, _ = fmt.Fprintln(pipe)
		_ = watchdog.Wait()
	}, nil
}

// Dir is a temporary directory that is also removed when this process dies.
type Dir struct {
	Path    string
	release func()
}

// TempDir creates a Dir whose name holds purpose.
func TempDir(purpose string) (*Dir, error) {
	path, err := os.MkdirTemp("", "outbox-"+purpose+"-")
	if err != nil {
		return nil, err
	}
	// The pause lets the other watchdogs end the processes that write there.
	release, err := onDeath(`sleep 2; rm -rf "$1"`, path)
	if err != nil {
		return nil, err
	}
	return &Dir{Path: path, release: release}, nil
}

// Remove deletes the directory with all that it holds.
func (d *Dir) Remove() error {
	defer d.release()
	return os.RemoveAll(d.Path)
}
