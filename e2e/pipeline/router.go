package pipeline

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"syscall"

	"github.com/outboxrouter/outbox-router/e2e/await"
	"github.com/outboxrouter/outbox-router/e2e/proc"
)

// Router is one instance of `outbox-router run`.
type Router struct {
	*proc.Process

	URL string // of /readyz, /healthz and /metrics
}

// StartRouter starts an instance on a free port, and does not wait for it. End it with Stop or Kill.
func (p *Pipeline) StartRouter(ctx context.Context) (*Router, error) {
	addrs, err := proc.FreeAddrs(ctx, 1)
	if err != nil {
		return nil, err
	}
	cmd := p.Command(context.WithoutCancel(ctx), "run")
	cmd.Env = append(cmd.Env, listenVariable+"="+addrs[0])
	process, err := proc.Start(cmd, p.Path("router-"+rand.Text()+".log"), syscall.SIGKILL)
	if err != nil {
		return nil, err
	}
	return &Router{Process: process, URL: "http://" + addrs[0]}, nil
}

// AwaitReady waits until /readyz answers 200.
func (r *Router) AwaitReady(ctx context.Context) error {
	return r.Await(ctx, "the router to be ready", func() error { return await.Answers(ctx, r.URL+"/readyz", http.StatusOK) })
}

// AwaitUnready waits until /readyz answers 503.
func (r *Router) AwaitUnready(ctx context.Context) error {
	return r.Await(ctx, "the router to be unready", func() error {
		return await.Answers(ctx, r.URL+"/readyz", http.StatusServiceUnavailable)
	})
}

// Metric sums the series of a metric that carry a label such as `outcome="routed"`, or all of them
// if label is empty. It is an error if there is no such series.
func (r *Router) Metric(ctx context.Context, name, label string) (float64, error) {
	_, page, err := await.Request(ctx, http.MethodGet, r.URL+"/metrics")
	if err != nil {
		return 0, err
	}
	sum, found := 0.0, false
	for line := range strings.Lines(page) {
		if (strings.HasPrefix(line, name+"{") || strings.HasPrefix(line, name+" ")) && strings.Contains(line, label) {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			if err != nil {
				return 0, err
			}
			sum, found = sum+value, true
		}
	}
	if !found {
		return 0, fmt.Errorf("/metrics has no %s{%s}", name, label)
	}
	return sum, nil
}
