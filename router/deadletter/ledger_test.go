package deadletter_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/outboxrouter/outbox-router/event"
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
		if random.IntN(3) > 0 {
			letter.Reason = event.Held
		}
		return letter
	}
	for step := range 20_000 {
		if letter := pick(); random.IntN(2) == 0 {
			ledger.Open(ledger.Entry(&letter, deadletter.Place{Offset: letter.Origin.Offset}))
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
		entry, found := ledger.Find(next.Origin)
		_, wantFound := open[next.Origin]
		if held != wantHeld || found != wantFound || found && entry.Place.Offset != next.Origin.Offset || ledger.Len() != len(open) {
			t.Fatalf("step %d: held %v, found %v, %d open; want %v, %v, %d", step, held, found, ledger.Len(), wantHeld, wantFound, len(open))
		}
		got := ledger.Released(ledger.Version(), func(deadletter.Entry) bool { return true }, 100)
		if want := released(open); !slices.Equal(got, want) {
			t.Fatalf("step %d: released %v, want %v", step, got, want)
		}
	}
}

// released lists the held letters that no other kind of letter of their key comes before.
func released(open map[deadletter.Origin]deadletter.Letter) (places []deadletter.Place) {
	blocked := map[string]bool{}
	for _, origin := range slices.SortedFunc(maps.Keys(open), deadletter.Origin.Compare) {
		if letter := open[origin]; letter.Holds {
			hold := letter.TargetTopic + "/" + string(letter.Key)
			if blocked[hold] = blocked[hold] || letter.Reason != event.Held; !blocked[hold] {
				places = append(places, deadletter.Place{Offset: origin.Offset})
			}
		}
	}
	return places
}

func TestKeyReleasedAfterAVersionIsLeftOut(t *testing.T) {
	ledger, blocker, held := deadletter.NewLedger(), sampleLetter(), sampleLetter()
	held.Reason, held.Origin.Offset = event.Held, blocker.Origin.Offset+1
	ledger.Open(ledger.Entry(&blocker, deadletter.Place{Offset: 0}))
	ledger.Open(ledger.Entry(&held, deadletter.Place{Offset: 1}))
	if behind := ledger.HeldBehind(blocker.Origin); behind != 1 {
		t.Errorf("%d held behind it", behind)
	}
	before, all := ledger.Version(), func(deadletter.Entry) bool { return true }
	ledger.Close(blocker.Origin)
	if then, now := ledger.Released(before, all, 9), ledger.Released(ledger.Version(), all, 9); len(then) != 0 || len(now) != 1 {
		t.Errorf("released before %v, and now %v", then, now)
	}
}

func TestLetterOfAnEarlierIncarnationHoldsLowerOffsets(t *testing.T) {
	ledger, letter := deadletter.NewLedger(), sampleLetter()
	ledger.Open(ledger.Entry(&letter, deadletter.Place{}))
	recreated := letter.Origin
	recreated.TopicID, recreated.Offset = [16]byte{2}, 0
	if _, held := ledger.Blocker(letter.TargetTopic, letter.Key, recreated); !held {
		t.Error("not held")
	}
}

func TestTakingBackALetterKeepsWhatWasReadMeanwhile(t *testing.T) {
	ledger, letter := deadletter.NewLedger(), sampleLetter()
	ours, theirs := ledger.Entry(&letter, deadletter.Place{Offset: deadletter.Unread}), ledger.Entry(&letter, deadletter.Place{Offset: 7})
	ledger.Open(ours)
	if ledger.TakeBack(letter.Origin, nil); ledger.Len() != 0 {
		t.Error("a letter that nobody wrote is open")
	}
	ledger.Open(ours)
	ledger.Open(theirs)
	ledger.TakeBack(letter.Origin, nil)
	before, wasOpen := ledger.Open(ours)
	if !wasOpen || before != theirs {
		t.Fatalf("another instance's letter is now %+v", before)
	}
	ledger.Close(letter.Origin)
	if ledger.TakeBack(letter.Origin, &before); ledger.Len() != 0 {
		t.Error("a letter that was closed meanwhile is open again")
	}
}
