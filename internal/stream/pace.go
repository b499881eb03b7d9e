package stream

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The least is decided in next to no time, so nothing is gained by doing that beside the round in flight.
const leastRoundBytes, mostRoundBytes = 256 << 10, 16 << 20

// A pace sets the size of rounds. Much of the cost of sending is for each round trip and each
// partition, so rounds grow while sending keeps deciding waiting, and shrink when it does not.
type pace struct{ wanted, gathered int }

func (p *pace) begin(fetches kgo.Fetches) {
	p.gathered = 0
	p.add(fetches)
}

func (p *pace) add(fetches kgo.Fetches) {
	const perRecord = 512 // about what a record takes in memory besides its value
	for record := range fetches.RecordsAll() {
		p.gathered += perRecord + len(record.Value)
	}
}

func (p *pace) wantsMore() bool { return 0 < p.gathered && p.gathered < max(p.wanted, leastRoundBytes) }

// learn takes how long a round took to decide, and how long it then waited for the one in flight.
func (p *pace) learn(decided, waited time.Duration) {
	switch {
	case waited > time.Second: // under a quota, a larger round would outlast its records' and its transaction's timeouts
		p.wanted /= 2
	case waited > decided:
		// From half a round, so that one slow answer does not take a second fetch's memory.
		p.wanted = min(max(p.wanted, p.gathered/2)*5/4, 2*p.gathered, mostRoundBytes)
	case waited < decided/2:
		p.wanted -= p.wanted / 8
	}
}
