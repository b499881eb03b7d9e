package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/outboxrouter/outbox-router/e2e/kept"
	"github.com/outboxrouter/outbox-router/e2e/pipeline"
	"github.com/outboxrouter/outbox-router/e2e/stack"
)

// hold runs the stack until ctx ends.
func hold(ctx context.Context, root string, bare bool) (err error) {
	holder, err := kept.Claim(root)
	if err != nil {
		return err
	}
	defer holder.Close()
	s, err := stack.Up(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Down(context.WithoutCancel(ctx))) }()

	state := kept.State{Ready: true, Endpoints: s.Endpoints}
	if !bare {
		p, err := pipeline.New(pipeline.Site{Endpoints: s.Endpoints, Root: root, Binary: pipeline.Built(root)}, "outbox")
		if err != nil {
			return err
		}
		defer p.Close()
		router, err := startSample(ctx, p)
		if err != nil {
			return err
		}
		defer router.Kill()
		state.NextSteps = nextSteps(p, router)
	}
	if err := holder.Publish(state); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// startSample sets up the same pipeline as docker-compose.yml does.
func startSample(ctx context.Context, p *pipeline.Pipeline) (*pipeline.Router, error) {
	schema, err := os.ReadFile(filepath.Join(p.Root, "deploy", "compose", "router", "order.avsc"))
	if err != nil {
		return nil, err
	}
	if err := errors.Join(p.WriteFile("order.avsc", string(schema)), p.Configure("topic_prefix: null")); err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) error{p.CreateDatabase, p.Apply, p.StartConnector} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	router, err := p.StartRouter(ctx)
	if err != nil {
		return nil, err
	}
	// With its address written out, the file works for the commands that a person types.
	listen := fmt.Sprintf("http: {listen: %q}", strings.TrimPrefix(router.URL, "http://"))
	if err := errors.Join(router.AwaitReady(ctx), p.Configure(listen)); err != nil {
		router.Kill()
		return nil, err
	}
	return router, nil
}

func nextSteps(p *pipeline.Pipeline, router *pipeline.Router) string {
	return fmt.Sprintf(`
The pipeline is up. Write two events, one of them bad, and see where they went:

  psql '%s' -f deploy/compose/sample.sql
  bin/stack read orders
  bin/stack read %s
  curl %s/metrics

Kafka          %s
Connect        %s
Registry       %s (in memory)
Configuration  %s (for bin/outbox-router -c)
Router's log   %s

End it, and delete its data, with: make down
`, p.DatabaseURL(p.Name), p.DeadLetterTopic(), router.URL, p.Brokers[0], p.ConnectURL, p.RegistryURL, p.Path("outbox-router.yaml"), router.LogFile())
}
