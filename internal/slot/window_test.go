package slot

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func TestGaps(t *testing.T) {
	type change = func(*Sample)
	same := func(*Sample) {}
	gone := func(s *Sample) { s.Slot = nil }
	down := func(s *Sample) { *s = Sample{At: s.At, Err: errors.New("refused")} }
	lost := func(s *Sample) { s.Slot.WALStatus = "lost" }
	newCounters := func(s *Sample) { s.Slot.DecodedBytes = new(int64(0)) }
	for _, c := range []struct {
		name    string
		changes []change // each makes one sample, an hour after the last
		want    string
	}{
		{"first created", []change{gone, same}, ""},
		{"an outage", []change{same, down, same}, ""},
		{"still gone", []change{same, gone, gone}, ""},
		{"still lost", []change{same, lost, lost}, ""},
		{"came back", []change{same, gone, same, same}, "vanished"},
		{"came back across outages", []change{same, down, gone, down, same}, "vanished"},
		{"lost, then whole", []change{lost, same}, "created again"},
		{"caught being created", []change{same, func(s *Sample) { s.Slot.Confirmed = 0 }, same}, "created again"},
		{"another plugin", []change{same, func(s *Sample) { s.Slot.Plugin = "wal2json" }}, "created again"},
		{"new counters", []change{same, newCounters}, "created again"},
		{"counters reset by hand", []change{same, func(s *Sample) { newCounters(s); s.Slot.StatsReset = s.At }}, ""},
		{"counters wiped by a crash", []change{same, func(s *Sample) { newCounters(s); s.Server.StatsSince = s.At }}, ""},
		{"confirmed less after a crash", []change{same, func(s *Sample) { s.Slot.Confirmed -= 100 }}, ""},
		{"failover", []change{same, down, func(s *Sample) { s.Server.Timeline = 2 }}, "from 1 to 2"},
		{"timeline withheld", []change{same, func(s *Sample) { s.Server.Timeline, s.Server.SystemID = 0, 0 }, same}, ""},
		{"another cluster", []change{same, func(s *Sample) { s.Server.SystemID = 8 }}, "another database cluster"},
		{"a disk snapshot restored", []change{same, func(s *Sample) { s.Server.Position -= gb }}, "went back"},
		{"a standby replays again", []change{same, func(s *Sample) { s.Server.Position -= gb; s.Server.Standby = true }}, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(0, 0)
			w.slot.DecodedBytes = new(int64(500))
			for i, change := range c.changes {
				sample := w.sample
				sample.At, sample.Slot = sample.At.Add(time.Duration(i)*time.Hour), new(w.slot)
				change(&sample)
				w.window.Add(sample)
			}
			switch r := w.window.Report(); {
			case c.want == "" && len(r.Gaps) == 0:
			case c.want == "" || len(r.Gaps) != 1 || !strings.Contains(r.Gaps[0].Reason, c.want) || r.Healthy:
				t.Errorf("want %q, got %+v", c.want, r)
			}
		})
	}
}

func TestAWindowStaysSmallAndKeepsItsFirstGap(t *testing.T) {
	w := newWorld(mb, 0)
	for range 100 {
		w.run(time.Minute)
		w.sample.Server.Timeline++
	}
	w.run(24 * time.Hour)
	gaps := w.window.Report().Gaps
	if len(w.window.samples) > 200 || len(gaps) != maxGaps || !strings.Contains(gaps[0].Reason, "1 to 2") || !strings.Contains(gaps[maxGaps-1].Reason, "100 to 101") {
		t.Errorf("%d samples, and the gaps %+v", len(w.window.samples), gaps)
	}
}
