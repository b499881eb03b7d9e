package proc_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/outboxrouter/outbox-router/e2e/await"
	"github.com/outboxrouter/outbox-router/e2e/proc"
)

// The test runs itself as a parent that starts a child and is then killed.
func TestNothingOutlivesAKilledParent(t *testing.T) {
	if os.Getenv("PROC_TEST_PARENT") != "" {
		startChildAndDie(t)
	}
	// The child inherits the pipe's writing end, so reading ends only when the child has.
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), "PROC_TEST_PARENT=1")
	parent.ExtraFiles = []*os.File{writer}
	dir, err := proc.Output(parent)
	if parent.ProcessState.String() != "signal: killed" {
		t.Fatalf("the parent was not killed: %v", err)
	}
	if err := errors.Join(writer.Close(), reader.SetReadDeadline(time.Now().Add(await.Limit))); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(reader); err != nil {
		t.Errorf("the child still runs: %v", err)
	}
	err = await.Until(t.Context(), "the directory to go", func() error {
		if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
			return fmt.Errorf("%s is still there", dir)
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}

func startChildAndDie(t *testing.T) {
	t.Helper()
	dir, err := proc.TempDir("test")
	if err != nil {
		t.Fatal(err)
	}
	child := exec.CommandContext(t.Context(), "sleep", "600")
	child.ExtraFiles = []*os.File{os.NewFile(3, "pipe")}
	if _, err := proc.Start(child, filepath.Join(dir.Path, "log"), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	fmt.Print(dir.Path)
	t.Fatal(syscall.Kill(os.Getpid(), syscall.SIGKILL))
}
