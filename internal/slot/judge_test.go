package slot

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"
)

const (
	mb   = 1 << 20
	gb   = 1 << 30
	poll = 5 * time.Second
)

// A world is a server and a Debezium, which confirms at each flush and releases WAL two flushes later.
type world struct {
	window  Window
	sample  Sample
	slot    State
	elapsed time.Duration

	rate           int64 // bytes a second
	readRate       int64 // at most; zero is no limit
	frozen, pinned bool  // the reader confirms nothing; a transaction keeps the WAL
	flushes        []LSN
	nextCheckpoint LSN
}

func newWorld(rate, limit int64) *world {
	const start = 5 * gb
	w := &world{
		rate: rate, flushes: []LSN{start, start}, nextCheckpoint: start,
		sample: Sample{At: time.Unix(1e9, 0), Name: "outbox", Server: Server{Version: 18, Database: "app", Position: start, Checkpoint: start, SystemID: 7, Timeline: 1}},
		slot:   State{Name: "outbox", Database: "app", Plugin: "pgoutput", Active: true, Restart: start, Confirmed: start, WALStatus: "reserved"},
	}
	if limit > 0 {
		w.sample.Server.KeepLimit = &limit
	}
	return w
}

func (w *world) step() {
	server := &w.sample.Server
	w.elapsed += poll
	w.sample.At = w.sample.At.Add(poll)
	server.Position += LSN(w.rate * int64(poll.Seconds()))
	if server.CheckpointAge += poll; w.elapsed%(5*time.Minute) == 0 { // One ends as the next begins.
		server.Checkpoint, server.CheckpointAge, w.nextCheckpoint = w.nextCheckpoint, 5*time.Minute, server.Position
	}
	if w.elapsed%time.Minute == 0 && w.slot.Active && !w.frozen {
		read := server.Position - LSN(2*w.rate) // up to the last heartbeat
		if w.readRate > 0 {
			read = min(read, w.slot.Confirmed+LSN(60*w.readRate))
		}
		w.slot.Confirmed, w.flushes = read, append(w.flushes, read)
		if !w.pinned {
			w.slot.Restart = w.flushes[len(w.flushes)-3]
		}
	}
	if server.KeepLimit != nil {
		w.slot.SafeWALSize = new(*server.KeepLimit - int64(server.Position-w.slot.Restart))
	}
	w.sample.Slot = new(w.slot)
	w.window.Add(w.sample)
}

func (w *world) run(span time.Duration) {
	for range span / poll {
		w.step()
	}
}

func TestTheSawtoothRaisesNothing(t *testing.T) {
	for _, rate := range []int64{0, 10, 20_000, mb, 50 * mb, gb} {
		for _, limit := range []int64{0, max(gb, 240*rate)} {
			t.Run(fmt.Sprintf("%d B/s under %d", rate, limit), func(t *testing.T) {
				w := newWorld(rate, limit)
				// Steady, then silent, then a sudden return.
				for _, w.rate = range []int64{rate, 0, rate} {
					for range 20 * time.Minute / poll {
						w.step()
						if report := w.window.Report(); !report.Healthy || report.SecondsLeft != nil {
							t.Fatalf("after %s: %+v", w.elapsed, report)
						}
					}
				}
				if growth := *w.window.Report().GrowthBytesPerSecond; math.Abs(growth) > float64(rate)/20 {
					t.Errorf("the growth is %v", growth)
				}
			})
		}
	}
}

func TestOneLookAtTheSawtoothRaisesNothing(t *testing.T) {
	for _, rate := range []int64{0, mb, gb} {
		w := newWorld(rate, 0)
		for range 20 * time.Minute / poll {
			w.step()
			if report := Judge([]Sample{w.sample}); report.Verdict != OK {
				t.Fatalf("at %d B/s, after %s: %+v", rate, w.elapsed, report)
			}
		}
	}
}

func TestHistories(t *testing.T) {
	disconnect := func(w *world) { w.slot.Active = false }
	freeze := func(w *world) { w.frozen = true }
	for _, c := range []struct {
		name         string
		rate, limit  int64
		change       func(*world)
		after        time.Duration
		want, atOnce Verdict // from the window, and from its last sample alone
		reason       string
	}{
		{"a restart", mb, 0, disconnect, 10 * time.Second, Lagging, Stalled, "just disconnected"},
		{"a connector that is gone", mb, 0, disconnect, time.Minute, Stalled, Stalled, "nothing reads"},
		{"gone from an idle server", 0, gb, disconnect, time.Hour, Stalled, Stalled, "nothing reads"},
		{"one missed flush", mb, 0, freeze, 2 * time.Minute, OK, OK, "keeps up"},
		{"connected but stuck", mb, 0, freeze, 11 * time.Minute, Stalled, Lagging, "confirmed nothing"},
		{"no heartbeat on an idle server", 10, 0, freeze, time.Hour, OK, OK, "keeps up"},
		{"a slow reader", 10 * mb, 0, func(w *world) { w.readRate = mb }, 11 * time.Minute, Lagging, Lagging, "behind"},
		{"a slow reader near the limit", 10 * mb, 20 * gb, func(w *world) { w.readRate = mb }, 16 * time.Minute, AtRisk, AtRisk, "behind"},
		{"stuck with hours to go", mb, 100 * gb, freeze, 11 * time.Minute, Stalled, Lagging, "confirmed nothing"},
		{"gone with minutes to go", mb, 2 * gb, disconnect, time.Minute, AtRisk, AtRisk, "reaches max_slot_wal_keep_size in 31m"},
		{"past the limit", 10 * mb, 2 * gb, disconnect, 5 * time.Minute, AtRisk, AtRisk, "next checkpoint"},
		{"a long transaction", mb, 3 * gb, func(w *world) { w.pinned = true }, 11 * time.Minute, AtRisk, AtRisk, "at this rate"},
		{"a long transaction without a limit", mb, 0, func(w *world) { w.pinned = true }, 11 * time.Minute, OK, OK, "keeps up"},
		{"a limit that the sawtooth nearly fills", mb, 190 * mb, func(*world) {}, 55 * time.Second, AtRisk, AtRisk, "90%"},
		{"the idle timeout", 0, 0, func(w *world) {
			w.slot.Active, w.slot.InactiveFor, w.sample.Server.IdleTimeout = false, 100*time.Minute, 2*time.Hour
		}, time.Minute, AtRisk, AtRisk, "idle_replication_slot_timeout in 20m"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(c.rate, c.limit)
			w.run(20 * time.Minute)
			c.change(w)
			w.run(c.after)
			report := w.window.Report()
			if report.Verdict != c.want || !strings.Contains(report.Reason, c.reason) || (report.NextStep == "") != (c.want == OK) {
				t.Errorf("want %s for %q, got %+v", c.want, c.reason, report)
			}
			if once := Judge([]Sample{w.sample}); once.Verdict != c.atOnce {
				t.Errorf("from one sample, want %s, got %+v", c.atOnce, once)
			}
		})
	}
}

func TestFiguresOfAStalledSlotAndItsRecovery(t *testing.T) {
	w := newWorld(mb, 10*gb)
	w.run(20 * time.Minute)
	w.slot.Active = false
	w.run(10 * time.Minute)
	r := w.window.Report()
	got := fmt.Sprint(*r.LagBytes/mb, *r.RetainedBytes/mb, *r.GrowthBytesPerSecond/mb, *r.SecondsLeft)
	if want := "602 722 1 9518"; got != want {
		t.Errorf("lag, retained, growth and time left are %s, want %s", got, want)
	}
	w.slot.Active = true
	w.run(4 * time.Minute)
	if r = w.window.Report(); !r.Healthy {
		t.Errorf("after catching up: %+v", r)
	}
}

func TestSingleSamples(t *testing.T) {
	for _, c := range []struct {
		name     string
		change   func(*Sample)
		want     Verdict
		measured bool
	}{
		{"unreadable", func(s *Sample) { *s = Sample{At: s.At, Err: errors.New("refused")} }, Unknown, false},
		{"dropped", func(s *Sample) { s.Slot = nil }, Missing, false},
		{"of another database", func(s *Sample) { s.Slot.Database = "other" }, Missing, false},
		{"physical", func(s *Sample) { s.Slot.Database, s.Slot.Confirmed = "", 0 }, Missing, false},
		{"being created", func(s *Sample) { s.Slot.Confirmed = 0 }, Unknown, false},
		{"WAL removed", func(s *Sample) { s.Slot.WALStatus, s.Slot.Restart = "lost", 0 }, Lost, false},
		{"rows removed", func(s *Sample) { s.Slot.Invalidation = "rows_removed" }, Lost, false},
		{"conflicting", func(s *Sample) { s.Slot.Conflicting = true }, Lost, false},
		{"unreserved", func(s *Sample) { s.Slot.WALStatus = "unreserved" }, AtRisk, true},
		{"extended", func(s *Sample) { s.Slot.WALStatus = "extended" }, OK, true},
		{"a standby's copy", func(s *Sample) { s.Server.Standby, s.Slot.Synced, s.Slot.Active = true, true, false }, OK, true},
		{"a promoted copy", func(s *Sample) { s.Slot.Synced, s.Slot.Active = true, false }, Stalled, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(mb, 0)
			w.run(time.Minute)
			earlier := w.sample
			w.step()
			c.change(&w.sample)
			earlier.At = earlier.At.Add(-time.Minute)
			for _, samples := range [][]Sample{{w.sample}, {earlier, w.sample}} {
				r := Judge(samples)
				if r.Verdict != c.want || (r.LagBytes != nil) != c.measured || (r.RetainedBytes != nil) != c.measured {
					t.Errorf("from %d samples: %+v", len(samples), r)
				}
			}
		})
	}
	if r := Judge(nil); r.Verdict != Unknown || r.Healthy {
		t.Errorf("from no sample: %+v", r)
	}
}

func TestALargeLagWithoutHistory(t *testing.T) {
	w := newWorld(mb, 0)
	w.sample.Server.Checkpoint, w.sample.Server.Position = 0, 9*gb
	for _, want := range []Verdict{Unknown, Lagging} {
		if w.step(); w.window.Report().Verdict != want {
			t.Errorf("want %s, got %+v", want, w.window.Report())
		}
	}
}

func TestOtherSlotsThatHoldWALAreNamed(t *testing.T) {
	sample := Sample{Server: Server{Position: 100}, Others: []State{
		{Name: "old", Restart: 10}, {Name: "unused"}, {Name: "invalid", Restart: 5, Conflicting: true}, {Name: "ahead", Restart: 101, Active: true},
	}}
	if got, want := fmt.Sprint(Judge([]Sample{sample}).Others), "[{old  false 90 false} {ahead  true 0 false}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTheWriteRateNeedsNoSlot(t *testing.T) {
	start := time.Unix(1_800_000_000, 0)
	report := Judge([]Sample{
		{At: start, Server: Server{Position: gb}},
		{At: start.Add(5 * time.Second), Err: errors.New("refused")},
		{At: start.Add(10 * time.Second), Server: Server{Position: gb + 10*mb}},
	})
	if rate := report.WriteBytesPerSecond; report.Verdict != Missing || rate == nil || *rate != mb {
		t.Errorf("got %+v", report)
	}
}
