// Package e2e tests the built binary from outside, against the real stack. docs/testing.md is the guide.
package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/outboxrouter/outbox-router/e2e/pipeline"
	"github.com/outboxrouter/outbox-router/e2e/proc"
	"github.com/outboxrouter/outbox-router/e2e/stack"
)

var shared suite //nolint:gochecknoglobals // TestMain has no other way to hand anything to the tests

// suite is what all tests share. Each part is made when the first test asks for it.
type suite struct {
	site  func() (pipeline.Site, error) // without endpoints
	stack func() (*stack.Stack, error)

	pipelines atomic.Int64 // for their names

	mu       sync.Mutex
	leftOut  map[string][]string // the tests, by what they need
	cleanups []func() error
}

func TestMain(m *testing.M) {
	shared.site = sync.OnceValues(shared.buildSite)
	shared.stack = sync.OnceValues(shared.startStack)
	shared.leftOut = map[string][]string{}
	code := m.Run()
	for _, cleanup := range shared.cleanups {
		if err := cleanup(); err != nil {
			fmt.Println("cleaning up:", err)
			code = 1
		}
	}
	for _, need := range slices.Sorted(maps.Keys(shared.leftOut)) {
		tests := slices.Sorted(slices.Values(shared.leftOut[need]))
		fmt.Printf("\nLEFT OUT, for lack of %s:\n  %s\n", need, strings.Join(tests, "\n  "))
	}
	os.Exit(code)
}

func (s *suite) buildSite() (pipeline.Site, error) {
	ctx := context.Background()
	root, err := stack.Root(ctx)
	if err != nil {
		return pipeline.Site{}, err
	}
	dir, err := proc.TempDir("bin")
	if err != nil {
		return pipeline.Site{}, err
	}
	s.atExit(dir.Remove)
	binary, err := pipeline.BuildRouter(ctx, root, dir.Path)
	return pipeline.Site{Root: root, Binary: binary}, err
}

func (s *suite) startStack() (*stack.Stack, error) {
	started, err := stack.Up(context.Background())
	if err == nil {
		s.atExit(func() error { return started.Down(context.Background()) })
	}
	return started, err
}

func (s *suite) atExit(cleanup func() error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, cleanup)
}

// needs leaves the test out if anything is missing, and lists it at the end of the run.
// With CI=true it fails the test instead. Use it in place of t.Skip.
func needs(t *testing.T, missing ...string) {
	t.Helper()
	if len(missing) == 0 {
		return
	}
	need := strings.Join(missing, ", ")
	if os.Getenv("CI") == "true" {
		t.Fatalf("needs %s, and with CI=true no test may be left out", need)
	}
	shared.mu.Lock()
	defer shared.mu.Unlock()
	shared.leftOut[need] = append(shared.leftOut[need], t.Name())
	t.Skip("needs", need)
}

// realStack returns the stack that all tests share. If the test fails, it shows the services' logs.
func realStack(t *testing.T) *stack.Stack {
	t.Helper()
	needs(t, stack.Missing(t.Context())...)
	s, err := shared.stack()
	check(t, err)
	t.Cleanup(func() {
		for _, service := range stack.Services() {
			if t.Failed() {
				t.Logf("end of the %s log:\n%s", service, proc.Tail(s.Log(context.WithoutCancel(t.Context()), service)))
			}
		}
	})
	return s
}

// disrupt calls end, which is the stack's Stop or Kill, and makes sure that the service runs again
// after the test. A test that calls it must not be parallel.
func disrupt(t *testing.T, service stack.Service, end func(context.Context, stack.Service) error) {
	t.Helper()
	s, err := shared.stack()
	check(t, err)
	cleanUp(t, func(ctx context.Context) error { return s.Start(ctx, service) })
	check(t, end(t.Context(), service))
}

// lonePostgres starts a server of the test's own, without Kafka, from the programs in bin or,
// if bin is empty, from the machine's usual ones.
func lonePostgres(t *testing.T, bin string, settings ...string) *stack.PostgresServer {
	t.Helper()
	if bin == "" {
		var err error
		if bin, err = stack.PostgresBin(t.Context()); err != nil {
			needs(t, stack.NeedPostgres)
		}
	}
	server, err := stack.StartPostgres(t.Context(), bin, settings...)
	check(t, err)
	cleanUp(t, server.Down)
	return server
}

// cleanUp runs steps after the test, in their order.
func cleanUp(t *testing.T, steps ...func(context.Context) error) {
	t.Helper()
	t.Cleanup(func() {
		var err error
		for _, step := range steps {
			err = errors.Join(err, step(context.WithoutCancel(t.Context())))
		}
		if err != nil {
			t.Error("cleaning up:", err)
		}
	})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
