package main

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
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
