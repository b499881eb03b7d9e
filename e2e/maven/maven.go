// Package maven fetches Java libraries into the user's cache directory.
package maven

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/outboxrouter/outbox-router/e2e/proc"
)

// Resolve returns a directory with the jars that pom depends on. It runs Maven once for each pom.
// The directory is alone in its parent, as Kafka Connect wants of a plugin.
func Resolve(ctx context.Context, pom []byte) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	home := filepath.Join(cache, "outbox-router", fmt.Sprintf("%.8x", sha256.Sum256(pom)))
	jars := filepath.Join(home, "jars")
	if exists(jars) {
		return jars, nil
	}
	if err := os.MkdirAll(home, 0o750); err != nil {
		return "", err
	}
	work, err := os.MkdirTemp(filepath.Dir(home), "partial-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work)
	if err := os.WriteFile(filepath.Join(work, "pom.xml"), pom, 0o600); err != nil {
		return "", err
	}
	mvn := exec.CommandContext(ctx, "mvn", "-q", "-B", "dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=jars")
	mvn.Dir = work
	if _, err := proc.Output(mvn); err != nil {
		return "", err
	}
	// The rename fails if another run got there first, whose jars are as good.
	if err := os.Rename(filepath.Join(work, "jars"), jars); err != nil && !exists(jars) {
		return "", err
	}
	return jars, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
