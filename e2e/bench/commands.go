package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/outboxrouter/outbox-router/e2e/pipeline"
)

// The figures of a command.
const (
	smallSeconds figure = "Small, s"
	largeSeconds figure = "Ten times, s"
	growth       figure = "Growth"
	smallPeak    figure = "Small, peak MiB"
	largePeak    figure = "Ten times, peak MiB"
)

// A command is timed from start to exit.
type command struct {
	name  string
	args  []string
	count func(stdout []byte) (int, error) // how many events it has dealt with
	want  int
}

// commands are in an order in which each leaves what the next needs. At first every event is a letter.
func commands(changes []change) []command {
	type report struct {
		Counts          struct{ Delivered int }
		Deleted         int
		Events, Records []json.RawMessage
	}
	in := func(count func(report) int) func([]byte) (int, error) {
		return func(stdout []byte) (int, error) {
			var r report
			err := json.Unmarshal(stdout, &r)
			return count(r), err
		}
	}
	n := len(changes)
	return []command{
		{"dlq list", []string{"dlq", "list"}, func(stdout []byte) (int, error) { return bytes.Count(stdout, []byte("\n")), nil }, n},
		{"dlq replay", []string{"dlq", "replay", "--all"}, nil, 0}, // verify and the digest count for it
		{"verify", []string{"verify"}, in(func(r report) int { return r.Counts.Delivered }), n},
		{"trace", []string{"trace", string(changes[n/2].id)}, in(func(r report) int { return len(r.Events) }), 1},
		{"route", []string{"route", "raw.jsonl"}, in(func(r report) int { return len(r.Records) }), n},
		{"cleanup", []string{"cleanup", "--older-than", time.Now().Format(time.RFC3339)}, in(func(r report) int { return r.Deleted }), n},
	}
}

// measureCommands times the operator's commands at one size and at ten times that size.
func (l *lab) measureCommands(ctx context.Context) error {
	small := l.events / 100
	changes, err := l.sample(ctx, 10*small)
	if err != nil {
		return err
	}
	var contenders []contender
	for _, size := range []int{small, 10 * small} {
		contenders = append(contenders, contender{name: fmt.Sprint(size, " events"), run: func(ctx context.Context) (figures, error) {
			return l.runCommands(ctx, changes[:size])
		}})
	}
	sizes, err := l.takeTurns(ctx, contenders)
	if len(sizes) < 2 {
		return err
	}
	var rows []result
	for _, c := range commands(changes) {
		row := result{name: c.name}
		seconds, mib := c.figures()
		for i, few := range sizes[0].runs {
			many := sizes[1].runs[i]
			row.runs = append(row.runs, figures{
				smallSeconds: few[seconds], largeSeconds: many[seconds], growth: many[seconds] / few[seconds], smallPeak: few[mib], largePeak: many[mib],
			})
		}
		rows = append(rows, row)
	}
	table{
		title:   fmt.Sprintf("Commands with --json on %d and on %d events, from start to exit.", small, 10*small),
		columns: []column{{largeSeconds, nil}, {smallSeconds, nil}, {growth, nil}, {largePeak, nil}, {smallPeak, nil}},
	}.write(os.Stdout, rows)
	return err
}

func (c command) figures() (seconds, mib figure) {
	return figure(c.name + " s"), figure(c.name + " MiB")
}

func (l *lab) runCommands(ctx context.Context, changes []change) (measured figures, err error) {
	measured = figures{}
	return measured, l.withDatabase(ctx, "table", func(source *pipeline.Pipeline) error {
		return l.withTrial(ctx, "letters", setup{routeSettings: "require_headers: [absent]"}, func(t *trial) error {
			if err := errors.Join(insertRows(ctx, source, changes), t.deadLetter(ctx, changes)); err != nil {
				return err
			}
			t.routeSettings = ""
			if err := errors.Join(t.Configure(t.yaml()), t.Configure(fmt.Sprintf("database: {url: %q}", source.DatabaseURL(source.Name)))); err != nil {
				return err
			}
			for _, c := range commands(changes) {
				if err := errors.Join(l.settle(), c.measure(t.Command(ctx, append(c.args, "--json")...), measured)); err != nil {
					return fmt.Errorf("%s: %w", c.name, err)
				}
			}
			o, err := t.routerOutput(ctx)
			if err != nil {
				return err
			}
			o.bare = true // a replay adds a header
			return t.checkRouted(ctx, o, expect(changes))
		})
	})
}

// deadLetter has a router refuse the changes, and also leaves them in raw.jsonl.
func (t *trial) deadLetter(ctx context.Context, changes []change) error {
	var file strings.Builder
	for _, c := range changes {
		fmt.Fprintf(&file, "%s\n", c.raw.Value)
	}
	if err := errors.Join(t.WriteFile("raw.jsonl", file.String()), t.lab.write(ctx, t.raw, changes)); err != nil {
		return err
	}
	router, err := t.startRouter(ctx)
	if err != nil {
		return err
	}
	_, err = measureDrain(ctx, router.Process, int64(len(changes)), func() (int64, error) { return t.lab.committed(ctx, t.Group(), t.raw) })
	return errors.Join(err, t.stop(ctx))
}

func (c command) measure(cmd *exec.Cmd, into figures) error {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return err
	}
	highWater := make(chan float64)
	go func() { highWater <- watchPeak(cmd.Process.Pid) }()
	err := cmd.Wait()
	seconds, mib := c.figures()
	into[seconds] = time.Since(began).Seconds()
	into[mib] = <-highWater
	if err != nil {
		return fmt.Errorf("%w: %s", err, &stderr)
	}
	if c.count == nil {
		return nil
	}
	got, err := c.count(stdout.Bytes())
	if err == nil && got != c.want {
		err = fmt.Errorf("it reports %d events, not %d", got, c.want)
	}
	return err
}

// watchPeak reads a process's peak until it is gone. The figure that wait gives would include this process's own memory.
func watchPeak(pid int) (mib float64) {
	process, err := procfs.NewProc(pid)
	for err == nil {
		time.Sleep(10 * time.Millisecond)
		var now float64
		now, err = peakMiB(process)
		mib = max(mib, now)
	}
	return mib
}
