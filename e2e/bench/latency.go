package main

import (
	"context"
	"fmt"
)

// measureLatency times events from a send to the raw topic until a committed read of the business topic.
func (l *lab) measureLatency(ctx context.Context) error {
	programs, err := l.rivals(ctx, "-Dcommit.ms=10")
	if err != nil {
		return err
	}
	steady := pace{burst: l.events / 25, perSecond: 1000, seconds: l.seconds}
	changes, err := l.sample(ctx, steady.events())
	if err != nil {
		return err
	}
	var contenders []contender
	for _, p := range programs {
		c := contender{name: p.name, run: func(ctx context.Context) (measured figures, err error) {
			err = l.withTrial(ctx, "latency-"+p.name, setup{overlay: p.overlay}, func(t *trial) error {
				_, o, err := p.start(ctx, t)
				if err != nil {
					return err
				}
				return t.withFlow(ctx, o, changes, nil, func(f *flow) (err error) {
					measured, err = f.latency(ctx, steady)
					return err
				})
			})
			return measured, err
		}}
		// Small transactions take the broker through all the code that the others need.
		if p.name == "exactly_once" || len(programs) == 1 {
			c.warmUp = c.untimed
		}
		contenders = append(contenders, c)
	}
	return l.compare(ctx, table{
		title:    fmt.Sprintf("Added latency at %d events a second, over %d s. Ratios are to the best of Streams with a commit interval of 10 ms.", steady.perSecond, l.seconds),
		columns:  []column{{medianWait, lowest}, {tailWait, lowest}},
		baseline: "streams-",
	}, contenders)
}
