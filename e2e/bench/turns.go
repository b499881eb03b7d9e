package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime/debug"
	"slices"
	"syscall"
)

// A contender is one row of a table.
type contender struct {
	name   string
	run    func(context.Context) (figures, error)
	warmUp func(context.Context) error // optional
}

// compare measures the contenders and prints their table. One that fails does not stop the others.
func (l *lab) compare(ctx context.Context, t table, contenders []contender) error {
	results, err := l.takeTurns(ctx, contenders)
	t.write(os.Stdout, results)
	return err
}

// takeTurns runs the contenders in turns, so that a slow spell of the machine does not fall on one alone.
func (l *lab) takeTurns(ctx context.Context, contenders []contender) (results []result, err error) {
	if l.runs == 0 || len(contenders) == 0 {
		return nil, nil
	}
	// Making the backlogs has left a large heap, and pages that are yet to be written.
	l.sampled = nil
	debug.FreeOSMemory()
	syscall.Sync()
	for _, c := range contenders {
		results = append(results, result{name: c.name})
		if l.warm && c.warmUp != nil {
			log.Printf("warming up with %s", c.name)
			if err := c.warmUp(ctx); err != nil {
				return nil, fmt.Errorf("warming up with %s: %w", c.name, err)
			}
		}
	}
	for round := range l.runs {
		for i, c := range contenders {
			if len(results[i].runs) < round || ctx.Err() != nil {
				continue
			}
			measured, failure := c.run(ctx)
			if failure != nil {
				log.Printf("run %d, %s FAILED: %v", round+1, c.name, failure)
				err = errors.Join(err, fmt.Errorf("%s failed", c.name))
				continue
			}
			log.Printf("run %d, %s: %s", round+1, c.name, measured)
			results[i].runs = append(results[i].runs, measured)
		}
	}
	return slices.DeleteFunc(results, func(r result) bool { return len(r.runs) < l.runs }), errors.Join(err, ctx.Err())
}

// untimed is a whole run as a warm-up.
func (c contender) untimed(ctx context.Context) error {
	_, err := c.run(ctx)
	return err
}
