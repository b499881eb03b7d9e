package relay

import (
	"net"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Breaks is a client's hook that notices closed connections. The client repeats a request whose
// connection broke, in silence, and the first copy may still reach the broker at any later time.
type Breaks struct{ seen atomic.Bool }

// OnBrokerDisconnect implements kgo.HookBrokerDisconnect.
func (b *Breaks) OnBrokerDisconnect(kgo.BrokerMetadata, net.Conn) { b.seen.Store(true) }

// Take reports whether a connection has closed since the last call.
func (b *Breaks) Take() bool { return b.seen.Swap(false) }
