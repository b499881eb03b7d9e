package proc

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
)

// FreeAddrs returns n different loopback addresses on which nothing listens. Their ports lie below the
// ephemeral range, so that no outgoing connection takes one while its service is stopped.
func FreeAddrs(ctx context.Context, n int) ([]string, error) {
	const first, count, maxFailures = 16000, 16000, 100
	var addrs []string
	for failures := 0; len(addrs) < n; {
		addr := fmt.Sprintf("127.0.0.1:%d", first+rand.IntN(count))
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
		if err != nil {
			if failures++; failures == maxFailures {
				return nil, fmt.Errorf("finding a free port: %w", err)
			}
			continue
		}
		defer listener.Close() // held until all are chosen
		addrs = append(addrs, addr)
	}
	return addrs, nil
}
