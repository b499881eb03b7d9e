package main

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/prometheus/procfs"

	"github.com/outboxrouter/outbox-router/e2e/proc"
)

type result struct {
	program string
	runs    []drain
}

func (r result) sorted(figure func(drain) float64) []float64 {
	values := make([]float64, len(r.runs))
	for i, run := range r.runs {
		values[i] = figure(run)
	}
	slices.Sort(values)
	return values
}

func perSecond(d drain) float64    { return d.perSecond }
func perCPUSecond(d drain) float64 { return d.perCPUSecond }
func peakMiB(d drain) float64      { return d.peakMiB }

func (r result) median(figure func(drain) float64) float64 {
	values := r.sorted(figure)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// ratio compares a figure with the best that Streams reached in it, at any thread count.
func ratio(r result, all []result, figure func(drain) float64, best func([]float64) float64) string {
	var streams []float64
	for _, other := range all {
		if strings.HasPrefix(other.program, "streams-") {
			streams = append(streams, other.median(figure))
		}
	}
	if len(streams) == 0 {
		return "-"
	}
	return fmt.Sprintf("%.2fx", r.median(figure)/best(streams))
}

func writeTable(w io.Writer, results []result) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "program\tevents/s\tslowest\tfastest\tratio\tevents/CPU s\tratio\tpeak MiB\tratio\t")
	for _, r := range results {
		speeds := r.sorted(perSecond)
		fmt.Fprintf(table, "%s\t%.0f\t%.0f\t%.0f\t%s\t%.0f\t%s\t%.0f\t%s\t\n", r.program,
			r.median(perSecond), speeds[0], speeds[len(speeds)-1], ratio(r, results, perSecond, slices.Max),
			r.median(perCPUSecond), ratio(r, results, perCPUSecond, slices.Max),
			r.median(peakMiB), ratio(r, results, peakMiB, slices.Min))
	}
	return table.Flush()
}

func report(ctx context.Context, w io.Writer, o options, results []result) error {
	fmt.Fprintln(w)
	if err := writeTable(w, results); err != nil {
		return err
	}
	fmt.Fprintf(w, "\n%d events, the last two thirds timed. Runs of each program: %d, with every output record checked in %d.\n",
		o.events, o.runs, min(o.checkedRuns, o.runs))
	fmt.Fprintln(w, "Figures are medians. A ratio is to the best Streams figure in its column.")
	if o.routerConfig != "" {
		fmt.Fprintln(w, "Router settings:", o.routerConfig)
	}
	description, err := machine(ctx)
	fmt.Fprintln(w, description)
	return err
}

func machine(ctx context.Context) (string, error) {
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return "", err
	}
	cpus, err := fs.CPUInfo()
	if err != nil {
		return "", err
	}
	memory, err := fs.Meminfo()
	if err != nil {
		return "", err
	}
	java, err := proc.Output(exec.CommandContext(ctx, "java", "--version"))
	java, _, _ = strings.Cut(java, "\n")
	return fmt.Sprintf("Machine: %d cores of %s, shared with the broker; %d GiB; %s/%s; %s; %s",
		runtime.NumCPU(), cpus[0].ModelName, *memory.MemTotalBytes>>30, runtime.GOOS, runtime.GOARCH, runtime.Version(), java), err
}
