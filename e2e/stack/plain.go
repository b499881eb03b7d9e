//go:build !compose

package stack

import (
	"context"
	"errors"
	"os/exec"
	"slices"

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

// MissingForOptions names what is lacking for UpWith.
func MissingForOptions(ctx context.Context) []string { return Missing(ctx) }

func create(ctx context.Context, options Options) (*Stack, error) {
	bin, err := PostgresBin(ctx)
	if err != nil {
		return nil, err
	}
	brokers := max(options.Brokers, 1)
	addrs, err := proc.FreeAddrs(ctx, 2+3*brokers)
	if err != nil {
		return nil, err
	}
	dir, err := proc.TempDir("kafka")
	if err != nil {
		return nil, err
	}
	schemas := &registry{addr: addrs[0], handler: srfake.NewRegistry().Handler()}
	listeners := slices.Collect(slices.Chunk(addrs[2:], brokers))
	layout := kafkaLayout{Options: options, Dir: dir.Path, Connect: addrs[1], Plain: listeners[0], Controllers: listeners[1]}
	if options.KeyStore != "" {
		layout.Secure = listeners[2]
	}
	runners, err := newKafka(ctx, layout)
	if err != nil {
		return nil, errors.Join(err, dir.Remove())
	}
	database, err := newPostgres(ctx, bin, nil)
	if err != nil {
		return nil, errors.Join(err, dir.Remove())
	}
	runners[Postgres], runners[Registry] = database.process, schemas
	return &Stack{
		Endpoints: Endpoints{
			Postgres:            database.Addr,
			PostgresFromConnect: database.Addr,
			Brokers:             layout.Plain,
			SecureBrokers:       layout.Secure,
			RegistryURL:         "http://" + schemas.addr,
			ConnectURL:          "http://" + layout.Connect,
		},
		runners: runners,
		remove: func(ctx context.Context) (err error) {
			for _, r := range runners {
				err = errors.Join(err, r.kill(ctx))
			}
			return errors.Join(err, database.Down(ctx), dir.Remove())
		},
	}, nil
}
