package main

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/outboxrouter/outbox-router/internal/audit"
	"github.com/outboxrouter/outbox-router/internal/config"
)

func TestTheStreamedListOfMissingIDsIsJSON(t *testing.T) {
	for _, ids := range [][]string{{}, {"a"}, {"a", "\"b\"\n"}} {
		var out strings.Builder
		list := newLongList[string](&out, true, "missing")
		for _, id := range ids {
			if err := list.add(id); err != nil {
				t.Fatal(err)
			}
		}
		if err := list.finish(struct{ Count int }{7}); err != nil {
			t.Fatal(err)
		}
		var got struct {
			Missing []string
			Count   int
		}
		if err := json.Unmarshal([]byte(out.String()), &got); err != nil || got.Missing == nil || !slices.Equal(got.Missing, ids) || got.Count != 7 {
			t.Errorf("for %q it wrote %s (%v)", ids, &out, err)
		}
	}
}

func TestAuditCommandsRefuseWhatCouldDoHarm(t *testing.T) {
	for line, want := range map[string]string{
		"cleanup":                            "--older-than",
		"cleanup --older-than -1h":           "give an age",
		"verify --resend-too-old --since 1h": "needs --repair",
		"verify --resend-maybe-discarded":    "needs --repair",
		"verify --repair --resend-too-old":   "needs --since",
		"connector recover --resend-too-old": "needs --since",
	} {
		var out strings.Builder
		code := execute(t.Context(), strings.Fields(line), func(string) (string, bool) { return "", false }, &out, &out)
		if code != exitUsage || !strings.Contains(out.String(), want) {
			t.Errorf("%s: exit %d with %q, want %d with %q", line, code, &out, exitUsage, want)
		}
	}
}

func TestWhatARepairLeavesUnsentIsAFindingWithItsCommand(t *testing.T) {
	doubt := audit.Report{MayBeLost: audit.Doubt{Count: 1, Since: time.Date(2027, 1, 2, 10, 0, 0, 123456000, time.UTC)}, Repaired: &audit.Repaired{}}
	discarded := audit.Report{Tally: audit.Tally{Counts: map[audit.Verdict]int{audit.MaybeDiscarded: 1}}, Repaired: &audit.Repaired{}}
	for _, c := range []struct {
		flags  repairFlags
		report audit.Report
		want   string
	}{
		{repairFlags{}, doubt, "`outbox-router verify --repair --resend-too-old --since 2027-01-02T10:00:00.123456Z`"},
		{repairFlags{tooOld: true}, doubt, ""},
		{repairFlags{}, audit.Report{MayBeLost: audit.Doubt{Count: 1}}, "no created_at"},
		{repairFlags{tooOld: true}, discarded, "`outbox-router verify --repair --resend-maybe-discarded`"},
		{repairFlags{maybeDiscarded: true}, discarded, ""},
	} {
		err := c.flags.unsent(&cli{configPath: config.DefaultFile}, c.report)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %+v: got %v, want %q", c.flags, err, c.want)
		}
	}
}
