//go:build !compose

package stack

import (
	"context"
	"errors"
	"os/exec"

	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/outboxrouter/outbox-router/e2e/proc"
)

// Missing names what this machine lacks to run a stack.
func Missing(ctx context.Context) []string {
	var missing []string
	if _, err := PostgresBin(ctx); err != nil {
		missing = append(missing, NeedPostgres)
	}
	// --list-modules fails on Java 8, and on the stub that macOS has in place of Java.
	if modules, err := proc.Output(exec.CommandContext(ctx, "java", "--list-modules")); err != nil || javaVersion(modules) < minJava {
		missing = append(missing, "Java 17+")
	}
	if _, err := exec.LookPath("mvn"); err != nil {
		missing = append(missing, "Maven")
	}
	return missing
}

func create(ctx context.Context) (*Stack, error) {
	bin, err := PostgresBin(ctx)
	if err != nil {
		return nil, err
	}
	addrs, err := proc.FreeAddrs(ctx, 4)
	if err != nil {
		return nil, err
	}
	dir, err := proc.TempDir("kafka")
	if err != nil {
		return nil, err
	}
	layout := kafkaLayout{Dir: dir.Path, Broker: addrs[0], Controller: addrs[1], Connect: addrs[2]}
	schemas := &registry{addr: addrs[3], handler: srfake.NewRegistry().Handler()}
	broker, worker, err := newKafka(ctx, layout)
	if err != nil {
		return nil, errors.Join(err, dir.Remove())
	}
	database, err := newPostgres(ctx, bin, nil)
	if err != nil {
		return nil, errors.Join(err, dir.Remove())
	}
	return &Stack{
		Endpoints: Endpoints{
			Postgres:            database.Addr,
			PostgresFromConnect: database.Addr,
			Brokers:             []string{layout.Broker},
			RegistryURL:         "http://" + schemas.addr,
			ConnectURL:          "http://" + layout.Connect,
		},
		runners: map[Service]runner{Postgres: database.process, Kafka: broker, Registry: schemas, Connect: worker},
		remove: func(ctx context.Context) error {
			return errors.Join(worker.kill(ctx), schemas.kill(ctx), broker.kill(ctx), database.Down(ctx), dir.Remove())
		},
	}, nil
}
