// Package demo runs the real router on an embedded broker and registry, and tells what happens.
package demo

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/outboxrouter/outbox-router/internal/app"
	"github.com/outboxrouter/outbox-router/internal/config"
	"github.com/outboxrouter/outbox-router/internal/embedded"
	"github.com/outboxrouter/outbox-router/internal/topics"
)

//go:embed order.avsc
var orderSchema string

//go:embed order-v2.avsc
var giftSchema string

const (
	businessTopic = "orders"
	subject       = "orders-value"
	storyTimeout  = time.Minute

	configuration = `
name: demo
kafka: {brokers: ["${BROKER}"]}
registry: {url: "${REGISTRY}"}
routes: [{topic: orders}]
http: {listen: "127.0.0.1:0"}
`
)

type demo struct {
	*embedded.Stack
	config *config.Config
	out    io.Writer
}

// Run tells the story on out. With serve, the router then stays up until the context ends.
func Run(ctx context.Context, out io.Writer, serve bool) error {
	stack, err := embedded.Start()
	if err != nil {
		return err
	}
	defer stack.Close()
	d := &demo{Stack: stack, out: out}
	if err := d.setUp(ctx); err != nil {
		return err
	}
	service, err := app.NewService(d.config, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { service.Run(ctx) })
	defer running.Wait()
	defer stop()

	story, cancel := context.WithTimeout(ctx, storyTimeout)
	defer cancel()
	if err := d.tell(story); err != nil {
		return err
	}
	if serve {
		fmt.Fprintf(out, "\nThe status page is at http://%s/ and the metrics at /metrics. Ctrl-C ends the demo.\n", service.Address())
		<-ctx.Done()
	}
	return nil
}

func (d *demo) setUp(ctx context.Context) (err error) {
	addresses := map[string]string{"BROKER": d.Broker(), "REGISTRY": d.Registry.URL()}
	d.config, err = config.Parse([]byte(configuration), func(name string) (string, bool) { return addresses[name], true })
	if err != nil {
		return err
	}
	admin, specs := kadm.NewClient(d.Client), d.config.TopicSpecs()
	cluster, err := topics.Inspect(ctx, admin, specs)
	if err != nil {
		return err
	}
	topics.Apply(ctx, admin, topics.Plan(specs, cluster, nil))
	return d.register(orderSchema)
}

func (d *demo) register(text string) error {
	_, _, err := d.Registry.RegisterSchema(subject, sr.Schema{Schema: text})
	return err
}
