// Package kept finds the stack that `make up` left running. One process holds that stack, and
// locks a file under bin/ for as long as it lives, so a stale file is never taken for a stack.
package kept

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"github.com/outboxrouter/outbox-router/e2e/stack"
)

// ErrNone says that no stack is kept.
var ErrNone = errors.New("no stack is running; start one with: make up")

// State is what the holder publishes.
type State struct {
	PID       int
	Ready     bool
	Endpoints stack.Endpoints
	NextSteps string // for a person; empty if the stack has no pipeline
}

// Holder is the holding process's claim.
type Holder struct{ file *os.File }

func path(root string) string { return filepath.Join(root, "bin", "stack.json") }

// Claim makes this process the holder until it exits.
func Claim(root string) (*Holder, error) {
	file, err := os.OpenFile(path(root), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	// It waits, since Find takes the lock for a moment too.
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	holder := &Holder{file}
	return holder, holder.Publish(State{})
}

// Publish replaces the state. It fills in the PID.
func (h *Holder) Publish(state State) error {
	state.PID = os.Getpid()
	content, err := json.Marshal(state)
	if err != nil {
		return err
	}
	_, err = h.file.WriteAt(content, 0)
	return errors.Join(err, h.file.Truncate(int64(len(content))))
}

// Close gives up the claim.
func (h *Holder) Close() error { return h.file.Close() }

// Find returns the state of the kept stack, or ErrNone.
func Find(root string) (State, error) {
	file, err := os.Open(path(root))
	if errors.Is(err, os.ErrNotExist) {
		return State{}, ErrNone
	} else if err != nil {
		return State{}, err
	}
	defer file.Close()
	if syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) == nil {
		return State{}, ErrNone
	}
	var state State
	err = json.NewDecoder(file).Decode(&state)
	return state, err
}
