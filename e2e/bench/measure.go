package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/procfs"

	"github.com/outboxrouter/outbox-router/e2e/await"
	"github.com/outboxrouter/outbox-router/e2e/proc"
)

const sampleEvery = 20 * time.Millisecond

// drain is one run's figures.
type drain struct{ perSecond, perCPUSecond, peakMiB float64 }

// sample is a moment at which the group's committed offsets were seen to have moved.
type sample struct {
	done       int64
	at         time.Time
	cpuSeconds float64
}

// measureDrain follows a process by its group's committed offsets until it has done total events.
func measureDrain(ctx context.Context, process *proc.Process, total int64, committed func() (int64, error)) (drain, error) {
	usage, err := procfs.NewProc(process.PID())
	if err != nil {
		return drain{}, err
	}
	var samples []sample
	for last := (sample{at: time.Now()}); last.done < total; time.Sleep(sampleEvery) {
		if err := errors.Join(ctx.Err(), process.Alive()); err != nil {
			return drain{}, err
		}
		// The group's coordinator may not exist yet, so an error counts only as no progress.
		done, err := committed()
		if err != nil || done == last.done {
			if time.Since(last.at) > await.Limit {
				return drain{}, errors.Join(fmt.Errorf("stuck at %d of %d events:\n%s", last.done, total, proc.Tail(process.Log())), err)
			}
			continue
		}
		stat, err := usage.Stat()
		if err != nil {
			return drain{}, err
		}
		last = sample{done, time.Now(), stat.CPUTime()}
		samples = append(samples, last)
	}
	status, err := usage.NewStatus()
	if err != nil {
		return drain{}, err
	}
	d, err := rates(samples)
	d.peakMiB = float64(status.VmHWM) / (1 << 20)
	return d, err
}

// rates times the last two thirds of a drain, which leaves out start-up and a JVM's warm-up.
func rates(samples []sample) (drain, error) {
	end := samples[len(samples)-1]
	for _, warm := range samples {
		if 3*warm.done >= end.done && warm.done < end.done && warm.cpuSeconds < end.cpuSeconds {
			events := float64(end.done - warm.done)
			return drain{perSecond: events / end.at.Sub(warm.at).Seconds(), perCPUSecond: events / (end.cpuSeconds - warm.cpuSeconds)}, nil
		}
	}
	return drain{}, errors.New("it committed too seldom to be timed; raise -events")
}
