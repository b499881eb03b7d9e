package main

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/outboxrouter/outbox-router/e2e/proc"
	"github.com/outboxrouter/outbox-router/e2e/workload"
)

// measureReplay turns the whole backlog into letters, for want of a schema, and then lists and replays them.
func (b *backlog) measureReplay(ctx context.Context) (err error) {
	name := fmt.Sprintf("%s.replay-%d", b.Name, time.Now().UnixMilli())
	letters := name + ".dlq"
	if err := b.Configure(fmt.Sprintf("{topic_prefix: %[1]s., source: {group: %[1]s}, dead_letter: {topic: %s, patience: 0s}}", name, letters)); err != nil {
		return err
	}
	if _, err := b.Run(ctx, "topics", "apply"); err != nil {
		return err
	}
	target := b.Topic(workload.OrdersTopic)
	defer func() { err = errors.Join(err, b.Kafka.DeleteTopics(context.WithoutCancel(ctx), target, letters)) }()

	router, err := b.StartRouter(ctx)
	if err != nil {
		return err
	}
	d, err := measureDrain(ctx, router.Process, int64(b.events), func() (int64, error) { return b.Kafka.Committed(ctx, b.Group(), b.RawTopic()) })
	if err = errors.Join(err, router.Stop(ctx, syscall.SIGTERM), b.Apply(ctx)); err != nil {
		return err
	}
	fmt.Printf("writing letters: %.0f a second, peak %.0f MiB\n", d.perSecond, d.peakMiB)

	for _, args := range [][]string{{"dlq", "list"}, {"dlq", "replay", "--all"}} {
		cmd, began := b.Command(ctx, args...), time.Now()
		if _, err := proc.Output(cmd); err != nil {
			return err
		}
		peakKiB := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
		fmt.Printf("%s: %.0f letters a second from start to exit, peak %d MiB\n", args[1], float64(b.events)/time.Since(began).Seconds(), peakKiB>>10)
	}
	end, err := b.Kafka.End(ctx, target)
	if err == nil && end < int64(b.events) {
		err = fmt.Errorf("the replay wrote %d records for %d letters", end, b.events)
	}
	return err
}
