package connect

import (
	"context"
	"fmt"
)

// AwaitRunning gives the state in which the connector settles, and an error unless it runs.
func (c Client) AwaitRunning(ctx context.Context) (string, error) {
	status, err := c.Settle(ctx)
	if err == nil && status.Problem() != "" {
		err = fmt.Errorf("connector %s: %s", c.Connector, status.Problem())
	}
	return status.State(), err
}
