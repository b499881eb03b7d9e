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

const sampleEvery = 30 * time.Millisecond

// The figures of a drain.
const (
	eventRate figure = "Events/s"
	cpuRate   figure = "Events per CPU second"
	peak      figure = "Peak MiB"
	brokerCPU figure = "Broker's CPU µs per event"
	otherCPU  figure = "Other load, % of a core" // the harness, PostgreSQL, the kernel, the hypervisor and strangers
	fromStart figure = "Timed from the start"
)

// drain is one run's figures.
type drain struct {
	perSecond, perCPUSecond, peakMiB float64
	brokerMicros, otherPercent       float64
	fromStart                        bool
}

func (d drain) figures() figures {
	f := figures{eventRate: d.perSecond, cpuRate: d.perCPUSecond, peak: d.peakMiB, brokerCPU: d.brokerMicros, otherCPU: d.otherPercent}
	if d.fromStart {
		f[fromStart] = 1
	}
	return f
}

// A reading is taken whenever progress is seen. It holds the CPU seconds used so far.
type reading struct {
	done                     int64
	at                       time.Time
	program, broker, machine float64
}

// A meter follows a drain from outside.
type meter struct {
	total, untimed int64 // events in all, and those of them that are warm-up
	progress       func() (int64, error)
	process        *proc.Process // nil if the helpers do all the work
	helpers        []procfs.Proc // their CPU time counts as the program's
	brokers        []procfs.Proc
}

// measureDrain follows a process until it has done total events, and times the last two thirds.
func measureDrain(ctx context.Context, process *proc.Process, total int64, progress func() (int64, error)) (drain, error) {
	return meter{total: total, untimed: total / 3, progress: progress, process: process}.follow(ctx)
}

func (m meter) follow(ctx context.Context) (drain, error) {
	var own procfs.Proc
	if m.process != nil {
		var err error
		if own, err = procfs.NewProc(m.process.PID()); err != nil {
			return drain{}, err
		}
		m.helpers = append(m.helpers, own)
	}
	last, err := m.read(0)
	readings := []reading{last}
	for err == nil && last.done < m.total {
		time.Sleep(sampleEvery)
		// The group's coordinator may not exist yet, so an error counts only as no progress.
		done, failure := m.progress()
		switch {
		case ctx.Err() != nil:
			err = ctx.Err()
		case m.process != nil && m.process.Alive() != nil:
			err = m.process.Alive()
		case failure == nil && done != last.done:
			last, err = m.read(done)
			readings = append(readings, last)
		case time.Since(last.at) > await.Limit/3:
			err = errors.Join(fmt.Errorf("stuck at %d of %d events", last.done, m.total), failure)
		}
	}
	if err != nil {
		return drain{}, err
	}
	d := rates(readings, m.untimed)
	if m.process != nil {
		d.peakMiB, err = peakMiB(own)
	}
	return d, err
}

func (m meter) read(done int64) (reading, error) {
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return reading{}, err
	}
	r := reading{done: done, at: time.Now()}
	var errs [3]error
	var stat procfs.Stat
	r.program, errs[0] = cpuSeconds(m.helpers...)
	r.broker, errs[1] = cpuSeconds(m.brokers...)
	stat, errs[2] = fs.Stat()
	all := stat.CPUTotal
	r.machine = all.User + all.Nice + all.System + all.IRQ + all.SoftIRQ + all.Steal
	return r, errors.Join(errs[:]...)
}

// rates times a drain from the last reading within its untimed events, which leaves out start-up and a JVM's warm-up.
func rates(readings []reading, untimed int64) drain {
	start, end := readings[0], readings[len(readings)-1]
	for _, r := range readings {
		if r.done <= untimed {
			start = r
		}
	}
	events, seconds := float64(end.done-start.done), end.at.Sub(start.at).Seconds()
	program, broker := end.program-start.program, end.broker-start.broker
	return drain{
		perSecond: events / seconds, perCPUSecond: events / program, brokerMicros: 1e6 * broker / events,
		otherPercent: max(0, 100*(end.machine-start.machine-program-broker)/seconds), fromStart: start.done == 0,
	}
}

func cpuSeconds(processes ...procfs.Proc) (sum float64, err error) {
	for _, process := range processes {
		stat, err := process.Stat()
		if err != nil {
			return 0, err
		}
		sum += stat.CPUTime()
	}
	return sum, nil
}

func peakMiB(process procfs.Proc) (float64, error) {
	status, err := process.NewStatus()
	return float64(status.VmHWM) / (1 << 20), err
}
