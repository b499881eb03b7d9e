package stream

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestRoundsGrowWhileSendingIsSlowAndShrinkAfter(t *testing.T) {
	fetch := kgo.Fetches{{Topics: []kgo.FetchTopic{{Partitions: []kgo.FetchPartition{{Records: []*kgo.Record{{Value: make([]byte, 64<<10)}}}}}}}}
	var p pace
	sizeAfter := func(rounds int, waited time.Duration) int {
		for range rounds {
			for p.begin(fetch); p.wantsMore(); {
				p.add(fetch)
			}
			p.learn(time.Millisecond, waited)
		}
		return p.gathered / leastRoundBytes * leastRoundBytes
	}
	for _, c := range []struct {
		waited time.Duration
		want   int
	}{
		{0, leastRoundBytes}, {20 * time.Millisecond, mostRoundBytes}, {0, leastRoundBytes},
		{20 * time.Millisecond, mostRoundBytes}, {3 * time.Second, leastRoundBytes},
	} {
		if got := sizeAfter(50, c.waited); got != c.want {
			t.Errorf("after waits of %s a round has %d bytes, want %d", c.waited, got, c.want)
		}
	}
	if p.begin(nil); p.wantsMore() {
		t.Error("an empty poll waits for more")
	}
}
