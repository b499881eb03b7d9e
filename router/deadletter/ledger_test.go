package deadletter_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/outboxrouter/outbox-router/router/deadletter"
)

func TestLedgerAgreesWithAPlainList(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	ledger, open := deadletter.NewLedger(), map[deadletter.Origin]deadletter.Letter{}
	pick := func() deadletter.Letter {
		letter := sampleLetter()
		letter.Origin.Offset = random.Int64N(40)
		letter.Origin.TimeMs = 1000 - letter.Origin.Offset // a clock that runs backwards must not matter
		letter.Key, letter.TargetTopic, letter.Holds = fmt.Append(nil, random.IntN(3)), fmt.Sprint(random.IntN(2)), random.IntN(5) > 0
		return letter
	}
	for step := range 20_000 {
		if letter := pick(); random.IntN(2) == 0 {
			ledger.Open(&letter, int32(letter.Origin.Offset))
			open[letter.Origin] = letter
		} else {
			ledger.Close(letter.Origin)
			delete(open, letter.Origin)
		}
		next, wantHeld := pick(), false
		for _, letter := range open {
			wantHeld = wantHeld || letter.Holds && letter.TargetTopic == next.TargetTopic && string(letter.Key) == string(next.Key) && letter.Origin.Offset < next.Origin.Offset
		}
		_, held := ledger.Blocker(next.TargetTopic, next.Key, next.Origin)
		partition, found := ledger.Find(next.Origin)
		_, wantFound := open[next.Origin]
		if held != wantHeld || found != wantFound || found && int64(partition) != next.Origin.Offset || ledger.Len() != len(open) {
			t.Fatalf("step %d: held %v, found %v, %d open; want %v, %v, %d", step, held, found, ledger.Len(), wantHeld, wantFound, len(open))
		}
	}
}

func TestLetterOfAnEarlierIncarnationHoldsLowerOffsets(t *testing.T) {
	ledger, letter := deadletter.NewLedger(), sampleLetter()
	ledger.Open(&letter, 0)
	recreated := letter.Origin
	recreated.TopicID, recreated.Offset = [16]byte{2}, 0
	if _, held := ledger.Blocker(letter.TargetTopic, letter.Key, recreated); !held {
		t.Error("not held")
	}
}
