package main

import (
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestRatesLeaveOutTheUntimedEvents(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	got := rates([]reading{{0, at(0), 0, 0, 0}, {100, at(10), 9, 1, 10}, {300, at(20), 15, 2, 20}, {600, at(21), 17, 3, 23}, {900, at(22), 18, 5, 27}}, 300)
	if want := (drain{perSecond: 300, perCPUSecond: 200, brokerMicros: 5000, otherPercent: 50}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := rates([]reading{{0, at(0), 0, 0, 0}, {900, at(11), 10, 1, 11}}, 300); !got.fromStart {
		t.Errorf("a drain with no commit in its untimed part gave %+v", got)
	}
}

func TestRatiosAreToTheBestBaseline(t *testing.T) {
	var text strings.Builder
	table{columns: []column{{eventRate, highest}, {peak, lowest}}, baseline: "streams-"}.write(&text, []result{
		{"router", []figures{{eventRate: 900, peak: 70}, {eventRate: 100, peak: 70}, {eventRate: 300, peak: 70}}},
		{"streams-1", []figures{{eventRate: 100, peak: 700}}},
		{"streams-2", []figures{{eventRate: 140, peak: 800}, {eventRate: 160, peak: 800}}},
	})
	if want := "| router | 300 | 100 to 900 | 2 | 70 | 0.1 |\n"; !strings.Contains(text.String(), want) {
		t.Errorf("got %s, want the row %s", &text, want)
	}
}

func TestADigestShowsEachKindOfFault(t *testing.T) {
	record := func(key, id string, headers uint64, value string) entry {
		return newEntry("orders", []byte(key), []byte(id), headers, []byte(value))
	}
	sum := func(entries ...entry) digest {
		var all tally
		for _, e := range entries {
			all.add(e)
		}
		return all.digest
	}
	a1, a2, b := record("a", "1", 1, "x"), record("a", "2", 2, "y"), record("b", "3", 3, "z")
	want := sum(a1, a2, b)
	if err := sum(b, a1, a2).differsFrom(want); err != nil {
		t.Errorf("another order between keys: %v", err)
	}
	for name, c := range map[string]struct {
		got  digest
		says string
	}{
		"lost":           {sum(a1, b), "2 records, not 3"},
		"duplicated":     {sum(a1, a1, b), "other ids"},
		"out of order":   {sum(a2, a1, b), "order"},
		"other key":      {sum(a1, a2, record("c", "3", 3, "z")), "keys"},
		"other topic":    {sum(a1, a2, newEntry("audit", []byte("b"), []byte("3"), 3, []byte("z"))), "topics"},
		"other headers":  {sum(a1, a2, record("b", "3", 4, "z")), "headers"},
		"swapped values": {sum(record("a", "1", 1, "y"), record("a", "2", 2, "x"), b), "values"},
	} {
		if err := c.got.differsFrom(want); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: got %v, want an error that says %q", name, err, c.says)
		}
	}
}

func TestADelayLineIsSlowAndGivesItsOwnAddress(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	server, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(err)
	defer server.Close()
	go func() {
		if conn, err := server.Accept(); err == nil {
			_, _ = io.Copy(conn, conn) // ends with the test
			conn.Close()
		}
	}()
	const roundTrip = 20 * time.Millisecond
	addr, err := delayLine(t.Context(), server.Addr().String(), roundTrip)
	check(err)
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", addr)
	check(err)
	defer conn.Close()

	began, message := time.Now(), kafkaAddress(netip.MustParseAddrPort(server.Addr().String()))
	_, err = conn.Write(message)
	check(err)
	_, err = io.ReadFull(conn, message)
	check(err)
	if want, took := kafkaAddress(netip.MustParseAddrPort(addr)), time.Since(began); !slices.Equal(message, want) || took < roundTrip {
		t.Errorf("got %q after %s, want %q after %s or more", message, took, want, roundTrip)
	}
}
