package audit

import "testing"

func TestADiscardedLetterExplainsOnlyOneMissingRow(t *testing.T) {
	for unnamed, want := range map[int]int{1: 6, 5: 2, 9: 2} {
		tally := Tally{Counts: map[Verdict]int{Missing: 2, MaybeDiscarded: 5}, unnamed: unnamed}
		if got := tally.lost(); got != want {
			t.Errorf("with %d such letters %d rows are lost, want %d", unnamed, got, want)
		}
	}
}
