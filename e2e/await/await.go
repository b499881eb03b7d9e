// Package await waits for a condition, so that nothing in the suite sleeps for a guessed time.
package await

import (
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	// Limit bounds every wait. It is generous because two cores may be running three JVMs.
	Limit    = 3 * time.Minute
	interval = 100 * time.Millisecond
)

// Until calls try until it returns nil. After Limit it reports what it waited for and try's last error.
func Until(ctx context.Context, what string, try func() error) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, try() },
		backoff.WithBackOff(backoff.NewConstantBackOff(interval)), backoff.WithMaxElapsedTime(Limit))
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", what, err)
	}
	return nil
}

// GiveUp marks an error after which Until does not try again.
func GiveUp(err error) error { return backoff.Permanent(err) }
