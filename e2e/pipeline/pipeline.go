// Package pipeline sets up pipelines on a stack as an operator would: with the shipped SQL, a
// configuration file and the outbox-router binary. Pipelines with different names share nothing
// but the servers.
package pipeline

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/outboxrouter/outbox-router/e2e/await"
	"github.com/outboxrouter/outbox-router/e2e/proc"
	"github.com/outboxrouter/outbox-router/e2e/witness"
	"github.com/outboxrouter/outbox-router/e2e/workload"
)

// Pipeline is one outbox table with its connector, topics and configuration.
type Pipeline struct {
	Site

	Name  string        // also of its database, slot and connector
	DB    *pgxpool.Pool // as the superuser; nil until CreateDatabase
	Kafka *witness.Cluster

	dir    *proc.Dir
	config settings
}

// New writes the configuration of a pipeline with one route, orders in Avro, and creates nothing yet.
// The name must be a plain PostgreSQL identifier. Close the pipeline after use.
func New(site Site, name string) (*Pipeline, error) {
	dir, err := proc.TempDir(name)
	if err != nil {
		return nil, err
	}
	p := &Pipeline{Site: site, Name: name, Kafka: witness.Connect(site.Brokers), dir: dir, config: settings{}}
	if err := errors.Join(p.WriteFile("order.avsc", workload.OrderSchema), p.Configure(p.baseConfig())); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// Path returns the path of a file beside the configuration.
func (p *Pipeline) Path(name string) string { return filepath.Join(p.dir.Path, name) }

// WriteFile writes a file beside the configuration, such as a schema.
func (p *Pipeline) WriteFile(name, content string) error {
	return os.WriteFile(p.Path(name), []byte(content), 0o600)
}

// RawTopic is the topic that Debezium writes.
func (p *Pipeline) RawTopic() string { return p.Name + ".public.event_outbox" }

// DeadLetterTopic is the default dead-letter topic.
func (p *Pipeline) DeadLetterTopic() string { return p.Name + ".dlq" }

// Topic gives the full name of a route's topic.
func (p *Pipeline) Topic(route string) string { return p.config.text("topic_prefix") + route }

// Group is the router's consumer group.
func (p *Pipeline) Group() string { return p.config.section("source").text("group") }

// Command prepares outbox-router to run in the folder of the pipeline's configuration.
func (p *Pipeline) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p.Binary, args...)
	cmd.Dir = p.dir.Path
	cmd.Env = append(os.Environ(), listenVariable+"=127.0.0.1:9464", "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	return cmd
}

// Run runs an outbox-router command as proc.Output does.
func (p *Pipeline) Run(ctx context.Context, args ...string) (stdout string, err error) {
	return proc.Output(p.Command(ctx, args...))
}

// Apply creates the configured topics and registers the configured schemas.
func (p *Pipeline) Apply(ctx context.Context) error {
	if _, err := p.Run(ctx, "topics", "apply"); err != nil {
		return err
	}
	_, err := p.Run(ctx, "schemas", "register")
	return err
}

// SchemaID returns the id of the latest schema for a route's topic.
func (p *Pipeline) SchemaID(ctx context.Context, route string) (int, error) {
	client, err := sr.NewClient(sr.URLs(p.RegistryURL))
	if err != nil {
		return 0, err
	}
	latest, err := client.SchemaByVersion(ctx, p.Topic(route)+"-value", -1)
	return latest.ID, err
}

// OrderDecoder returns the Decoder for the pipeline's orders topic.
func (p *Pipeline) OrderDecoder(ctx context.Context) (witness.Decoder, error) {
	id, err := p.SchemaID(ctx, workload.OrdersTopic)
	if err != nil {
		return nil, err
	}
	return workload.OrderDecoder(id)
}

// AwaitRecords waits until a topic has had at least n records.
func (p *Pipeline) AwaitRecords(ctx context.Context, topic string, n int) error {
	return await.Until(ctx, "records in "+topic, func() error {
		end, err := p.Kafka.End(ctx, topic)
		if err == nil && end < int64(n) {
			return fmt.Errorf("it has %d of %d", end, n)
		}
		return err
	})
}

// Drained returns nil if the raw topic has had at least n records and the group has committed them all.
func (p *Pipeline) Drained(ctx context.Context, n int) error {
	end, err := p.Kafka.End(ctx, p.RawTopic())
	if err != nil {
		return err
	}
	committed, err := p.Kafka.Committed(ctx, p.Group(), p.RawTopic())
	if err == nil && (end < int64(n) || committed < end) {
		return fmt.Errorf("the raw topic has %d of %d records, and the group has committed %d", end, n, committed)
	}
	return err
}

// RemoveTopics deletes every topic that is named after the pipeline.
func (p *Pipeline) RemoveTopics(ctx context.Context) error {
	all, err := p.Kafka.Topics(ctx)
	if err != nil {
		return err
	}
	var own []string
	for _, topic := range all {
		if strings.HasPrefix(topic, p.Name+".") || strings.HasSuffix(topic, "."+p.Name) {
			own = append(own, topic)
		}
	}
	return p.Kafka.DeleteTopics(ctx, own...)
}

// Close lets go of connections and local files. It removes nothing from the stack.
func (p *Pipeline) Close() error {
	if p.DB != nil {
		p.DB.Close()
	}
	p.Kafka.Close()
	return p.dir.Remove()
}
