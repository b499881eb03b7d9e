package stack

import (
	"context"
	"os/exec"
	"strings"

	"github.com/outboxrouter/outbox-router/e2e/proc"
)

// Root returns the repository's top directory. The working directory must be inside the repository.
func Root(ctx context.Context) (string, error) {
	dir, err := proc.Output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}"))
	return strings.TrimSuffix(strings.TrimSpace(dir), "/e2e"), err
}
