package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/outboxrouter/outbox-router/e2e/proc"
	"github.com/outboxrouter/outbox-router/e2e/proxy"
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
	began := time.Now()
	output, err := proc.Output(s.replayCommand(ctx))
	s.noteReplay(began, cmp.Or(err, errors.New(output)).Error())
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

// killReplay kills a replay that has begun to send.
func (s *subject) killReplay(ctx context.Context, random *rand.Rand) error {
	const longestLife = 100 * time.Millisecond
	if err := s.run.until(ctx, "the last replay's lock to lapse", func() error { return s.expectNoReplay(ctx) }); err != nil {
		return err
	}
	sending, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	sent := make(chan error, 1)
	go func() {
		sent <- s.proxy.Spring(sending, proxy.Trap{Door: replayDoor, Request: kmsg.Produce, Mishap: proxy.Delayed})
	}()

	began := time.Now()
	var output strings.Builder
	replay := s.replayCommand(ctx)
	replay.Stdout, replay.Stderr = &output, &output
	if err := replay.Start(); err != nil {
		return err
	}
	var ended error
	var running sync.WaitGroup
	running.Go(func() {
		ended = replay.Wait()
		stopWatching()
	})
	// Short lives are likelier, since a replay of a few letters is soon over.
	if <-sent == nil && sleep(sending, upTo(random, upTo(random, longestLife))) == nil {
		_ = replay.Process.Kill() // its exit tells whether that was in time
	}
	running.Wait()
	s.noteReplay(began, fmt.Sprint(&output, "ended: ", ended))
	const bySignal = -1
	if exit, exited := errors.AsType[*exec.ExitError](ended); !exited || exit.ExitCode() != bySignal {
		return cmp.Or(crash(output.String()), sleep(ctx, time.Second), errMissed)
	}
	return cmp.Or(crash(output.String()), ctx.Err())
}

func (s *subject) expectNoReplay(ctx context.Context) error {
	described, err := s.Kafka.Client.DescribeGroups(ctx, &kafka.DescribeGroupsRequest{GroupIDs: []string{s.Group() + "-replay"}})
	if err == nil && len(described.Groups[0].Members) > 0 {
		return errors.New("the lock's group is " + described.Groups[0].GroupState)
	}
	return err
}
