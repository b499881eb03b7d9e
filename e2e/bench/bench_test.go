package main

import (
	"strings"
	"testing"
	"time"
)

func TestRatesLeaveOutTheFirstThird(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	got, err := rates([]sample{{100, at(10), 9}, {300, at(20), 15}, {600, at(21), 17}, {900, at(22), 18}})
	if want := (drain{perSecond: 300, perCPUSecond: 200}); got != want || err != nil {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	if got, err := rates([]sample{{100, at(10), 9}, {900, at(11), 10}}); err == nil {
		t.Errorf("a drain with no commit in its timed part gave %+v", got)
	}
}

func TestRatiosAreToTheBestOfStreams(t *testing.T) {
	var table strings.Builder
	err := writeTable(&table, []result{
		{"router", []drain{{900, 240, 70}, {100, 240, 70}, {300, 240, 70}}},
		{"streams-1", []drain{{100, 80, 700}}},
		{"streams-2", []drain{{140, 60, 800}, {160, 60, 800}}},
	})
	got := strings.Join(strings.Fields(strings.Split(table.String(), "\n")[1]), " ")
	if want := "router 300 100 900 2.00x 240 3.00x 70 0.10x"; got != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
