package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/outboxrouter/outbox-router/e2e/proc"
)

// A figure is something measured, by the title of its column.
type figure string

// figures is what one run has measured.
type figures map[figure]float64

func (f figures) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(f)) {
		parts = append(parts, fmt.Sprintf("%s %s", name, number(f[name])))
	}
	return strings.Join(parts, "; ")
}

func number(value float64) string {
	if value < 100 {
		return fmt.Sprintf("%.3g", value)
	}
	return fmt.Sprintf("%.0f", value)
}

type result struct {
	name string
	runs []figures
}

func (r result) values(f figure) (sorted []float64) {
	for _, run := range r.runs {
		if value, measured := run[f]; measured {
			sorted = append(sorted, value)
		}
	}
	slices.Sort(sorted)
	return sorted
}

func median(sorted []float64) float64 { return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2 }

// A table shows medians, and the range of its first column.
type table struct {
	title    string
	columns  []column
	baseline string // ratios are to the best of the rows whose names start so
}

type column struct {
	figure figure
	best   func([]float64) float64 // highest or lowest; nil for no ratio
}

func highest(values []float64) float64 { return slices.Max(values) }
func lowest(values []float64) float64  { return slices.Min(values) }

func (t table) write(w io.Writer, results []result) {
	if len(results) == 0 {
		return
	}
	titles := []string{"Case"}
	for i, c := range t.columns {
		if titles = append(titles, string(c.figure)); i == 0 {
			titles = append(titles, "Range")
		}
		if c.best != nil {
			titles = append(titles, "Ratio")
		}
	}
	fmt.Fprintf(w, "\n%s\n\n| %s |\n|---|%s\n", t.title, strings.Join(titles, " | "), strings.Repeat("---:|", len(titles)-1))
	for _, r := range results {
		fmt.Fprintf(w, "| %s |\n", strings.Join(t.row(r, results), " | "))
	}
	fmt.Fprintln(w)
}

func (t table) row(r result, all []result) []string {
	cells := []string{r.name}
	if len(r.values(fromStart)) > 0 {
		cells[0] += " (too short: start-up included)"
	}
	for i, c := range t.columns {
		var middle, spread, ratio string
		if values := r.values(c.figure); len(values) > 0 {
			middle, spread = number(median(values)), number(values[0])+" to "+number(values[len(values)-1])
			if base := t.baselines(c.figure, all); len(base) > 0 && c.best != nil {
				ratio = fmt.Sprintf("%.3g", median(values)/c.best(base))
			}
		}
		if cells = append(cells, middle); i == 0 {
			cells = append(cells, spread)
		}
		if c.best != nil {
			cells = append(cells, ratio)
		}
	}
	return cells
}

func (t table) baselines(f figure, all []result) (medians []float64) {
	for _, r := range all {
		if values := r.values(f); strings.HasPrefix(r.name, t.baseline) && len(values) > 0 {
			medians = append(medians, median(values))
		}
	}
	return medians
}

func (l *lab) printConditions(ctx context.Context) error {
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return err
	}
	cpus, err := fs.CPUInfo()
	if err != nil {
		return err
	}
	memory, err := fs.Meminfo()
	if err != nil {
		return err
	}
	java, err := proc.Output(exec.CommandContext(ctx, "java", "--version"))
	java, _, _ = strings.Cut(java, "\n")
	fmt.Printf("Runs of each case: %d. Machine: %d cores of %s, shared with the servers; %d GiB; %s/%s; %s; %s\n",
		l.runs, runtime.NumCPU(), cpus[0].ModelName, *memory.MemTotalBytes>>30, runtime.GOOS, runtime.GOARCH, runtime.Version(), java)
	if l.routerConfig != "" {
		fmt.Println("Router settings:", l.routerConfig)
	}
	return err
}
