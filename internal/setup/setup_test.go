package setup_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	connectconfig "github.com/outboxrouter/outbox-router/connect-config"
	"github.com/outboxrouter/outbox-router/internal/config"
	"github.com/outboxrouter/outbox-router/internal/setup"
)

func TestTheConfigurationReadsBackExactly(t *testing.T) {
	for _, baseline := range []setup.Baseline{{}, {Seq: 1<<53 + 1}, {CreatedAt: time.Date(2026, 1, 2, 3, 4, 5, 678901000, time.UTC)}} {
		text, err := setup.Answers{
			Name: "null", Brokers: []string{"[::1]:9092"}, Connect: "http://connect", Table: "outbox", Topics: []string{"007", "*"}, Baseline: baseline,
		}.Configuration()
		if err != nil {
			t.Fatal(err)
		}
		got, err := config.Parse(text, os.LookupEnv)
		if err != nil {
			t.Fatalf("%v\n%s", err, text)
		}
		if setup.Baseline(got.Database.Baseline) != baseline || got.Name != "null" || got.Routes[0].Topic != "007" || got.Routes[1].Topic != "*" {
			t.Errorf("read %+v from\n%s", got, text)
		}
	}
}

func TestOnlyOtherContentCountsAsOverwriting(t *testing.T) {
	files := []setup.File{{Path: filepath.Join(t.TempDir(), "new", "outbox.sql"), Content: "one"}}
	for _, step := range []func([]setup.File) error{setup.CheckFree, setup.Write, setup.CheckFree} {
		if err := step(files); err != nil {
			t.Fatal(err)
		}
	}
	files[0].Content = "two"
	if err := setup.CheckFree(files); !strings.Contains(fmt.Sprint(err), "outbox.sql") {
		t.Errorf("got %v", err)
	}
}

func TestFacts(t *testing.T) {
	pipeline := connectconfig.Pipeline{Slot: "outbox", Schema: "public", Table: "outbox"}
	unfit := setup.Facts{MajorVersion: 12, WALLevel: "replica", Database: "shop", SlotDatabase: "billing", Columns: map[string]string{"id": "uuid"}}
	said := fmt.Sprint(unfit.Check(pipeline, []string{"id", "event_type", "payload"}), unfit.Notes(pipeline))
	for _, want := range []string{"too old", "database billing", "event_type, payload", "wal_level = logical", "no failover"} {
		if !strings.Contains(said, want) {
			t.Errorf("%q lacks %q", said, want)
		}
	}
	fit := setup.Facts{MajorVersion: 17, WALLevel: "logical"}
	if notes := fit.Notes(pipeline); fit.Check(pipeline, nil) != nil || len(notes) != 1 || !strings.Contains(notes[0], "sync_replication_slots") {
		t.Errorf("got %v and %q", fit.Check(pipeline, nil), notes)
	}
}

func TestASeqThatMayRepeatIsNeverUsed(t *testing.T) {
	facts, answers := setup.Facts{MajorVersion: 17, Columns: map[string]string{"seq": "bigint"}}, setup.Answers{}
	if facts.Adapt(&answers); answers.Columns["seq"] != "none" {
		t.Errorf("the columns are %v", answers.Columns)
	}
	named := connectconfig.Pipeline{Columns: connectconfig.Columns{Seq: "seq"}}
	if err := facts.Check(named, nil); !strings.Contains(fmt.Sprint(err), "may repeat") {
		t.Errorf("named on purpose, it gives %v", err)
	}
}

func TestAnswersAdaptToTheTable(t *testing.T) {
	for want, columns := range map[string]map[string]string{
		`event_outbox "created_at" "" true`: nil,
		`event_outbox "" "text" false`:      {"id": "uuid", "payload": "text"},
		`eventrouter "" "base64" false`:     {"aggregatetype": "text", "aggregateid": "bigint", "payload": "bytea"},
	} {
		answers := setup.Answers{Name: "x", Brokers: []string{"localhost:1"}, Table: "outbox", Topics: []string{"t"}, DatabaseURL: "postgres://localhost/x"}
		setup.Facts{Columns: columns}.Adapt(&answers)
		text, err := answers.Configuration()
		if err != nil {
			t.Fatal(err)
		}
		cfg, err := config.Parse(text, os.LookupEnv)
		if err != nil {
			t.Fatalf("%v\n%s", err, text)
		}
		if got := fmt.Sprintf("%s %q %q %v", cfg.Source.Layout, cfg.Source.Columns.CreatedAt, cfg.Source.PayloadEncoding, cfg.Database.MarkPublished); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
