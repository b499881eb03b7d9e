package pipeline

import (
	"context"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"

	"github.com/outboxrouter/outbox-router/e2e/proc"
	"github.com/outboxrouter/outbox-router/e2e/stack"
)

// Site is what all pipelines on one stack share.
type Site struct {
	stack.Endpoints

	Root   string // the repository, for the files that it ships
	Binary string // outbox-router
}

// Built returns the path of the binary that `make build` leaves.
func Built(root string) string { return filepath.Join(root, "bin", "outbox-router") }

// BuildRouter builds outbox-router into dir, with the race detector if this program has it.
func BuildRouter(ctx context.Context, root, dir string) (binary string, err error) {
	binary = filepath.Join(dir, "outbox-router")
	args := []string{"build", "-C", root, "-o", binary}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	_, err = proc.Output(exec.CommandContext(ctx, "go", append(args, "./cmd/outbox-router")...))
	return binary, err
}
