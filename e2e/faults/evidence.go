package faults

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/outboxrouter/outbox-router/e2e/workload"
)

const (
	timelineFile = "timeline.txt"
	clock        = "15:04:05.000"
)

// record adds a line to a file that is kept after a failure.
func (s *subject) record(file, line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.evidence[file] = append(s.evidence[file], line+"\n"...)
}

// tell adds a line to the timeline.
func (s *subject) tell(what string) { s.record(timelineFile, time.Now().UTC().Format(clock)+" "+what) }

func (s *subject) note(what string, r *router) { s.tell(what + " " + r.name) }

func (s *subject) noteReplay(began time.Time, output string) {
	s.tell(fmt.Sprintf("the replay that began at %s has ended:\n%s", began.UTC().Format(clock), output))
}

// explain writes the story of each culprit's key, and logs the culprits' own lines.
func (s *subject) explain(ctx context.Context, culprits []string) error {
	if len(culprits) == 0 {
		return nil
	}
	rows, _ := s.DB.Query(ctx, "SELECT DISTINCT partition_key FROM event_outbox WHERE id::text = ANY($1)", culprits)
	keys, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return err
	}
	topics := storyTopics{letters: s.DeadLetterTopic(), business: s.Topic(workload.TicksTopic)}
	if s.streamed() {
		topics.raw = s.RawTopic()
	}
	stories, err := readStories(ctx, s.Kafka, topics, keys, s.proxy.DoorOf)
	for i, key := range keys {
		for _, step := range stories[key] {
			line := step.String()
			if slices.Contains(culprits, step.id) {
				s.run.Logf("%s: key %s: %s", s.Mode, key, line)
				line += " <<<"
			}
			s.record(fmt.Sprintf("key-%d.txt", i+1), key+" "+line)
		}
	}
	return err
}

// keepEvidence writes the timeline, the stories and each router's log to a folder that stays.
func (s *subject) keepEvidence() error {
	dir, err := os.MkdirTemp("", "outbox-evidence-")
	if err != nil {
		return err
	}
	files := maps.Clone(s.evidence)
	for _, r := range s.started {
		files[r.name+".log"] = []byte(r.Log())
	}
	for name, content := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	s.run.Logf("%s: the logs and the timeline are kept in %s", s.Mode, dir)
	return err
}
