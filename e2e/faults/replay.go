package faults

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/segmentio/kafka-go"

	"github.com/outboxrouter/outbox-router/e2e/proc"
)

func (s *subject) replays() schedule {
	const restFactor = 3
	// A replay that runs to its end is load, not a fault, so it hits nothing.
	whole := fault{name: "replay", strike: func(ctx context.Context, _ *rand.Rand) error { return s.replay(ctx) }}
	return schedule{
		rest:   func(random *rand.Rand) time.Duration { return restFactor * s.run.shortRest(random) },
		faults: []fault{whole, whole, s.own("replay killed", s.killReplay)},
	}
}

func (s *subject) replayCommand(ctx context.Context) *exec.Cmd {
	return s.Command(ctx, "dlq", "replay", "-c", lenientConfig, "--reason", "invalid_event")
}

// replay lets the command fail with status 1, as it does when another fault gets in its way.
func (s *subject) replay(ctx context.Context) error {
	const failure = 1
	_, err := proc.Output(s.replayCommand(ctx))
	if exit, exited := errors.AsType[*exec.ExitError](err); exited && exit.ExitCode() == failure {
		if !strings.Contains(err.Error(), "stay open") {
			s.run.Logf("%s: %s", s.Mode, lastLine(err.Error()))
		}
		return nil
	}
	return err
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndexByte(text, '\n')+1:]
}

// killReplay kills a replay that holds the lock.
func (s *subject) killReplay(ctx context.Context, random *rand.Rand) error {
	const longestLife = 100 * time.Millisecond
	if err := s.run.until(ctx, "the last replay's lock to lapse", func() error { return s.expectReplays(ctx, 0) }); err != nil {
		return err
	}
	replay, err := proc.Start(s.replayCommand(ctx), s.Path("replay.log"), syscall.SIGKILL)
	if err != nil {
		return err
	}
	defer replay.Kill()
	for err == nil && replay.Alive() == nil && s.expectReplays(ctx, 1) != nil {
		err = sleep(ctx, longestLife/10)
	}
	if err := errors.Join(err, sleep(ctx, upTo(random, longestLife))); err != nil {
		return err
	}
	const bySignal = -1
	if exit, exited := errors.AsType[*exec.ExitError](replay.Stop(ctx, syscall.SIGKILL)); !exited || exit.ExitCode() != bySignal {
		return cmp.Or(crash(replay.Log()), errMissed)
	}
	return crash(replay.Log())
}

func (s *subject) expectReplays(ctx context.Context, want int) error {
	described, err := s.Kafka.Client.DescribeGroups(ctx, &kafka.DescribeGroupsRequest{GroupIDs: []string{s.Group() + "-replay"}})
	if err == nil && len(described.Groups[0].Members) != want {
		return errors.New("the lock's group is " + described.Groups[0].GroupState)
	}
	return err
}
