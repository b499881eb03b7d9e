//go:build compose

package stack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/modules/compose"

	"github.com/outboxrouter/outbox-router/e2e/proc"
)

// Missing names what this machine lacks to run a stack.
func Missing(ctx context.Context) []string {
	if exec.CommandContext(ctx, "docker", "info").Run() != nil {
		return []string{"a running Docker engine"}
	}
	return nil
}

const needProcesses = "STACK=processes"

// MissingForOptions names what is lacking for UpWith.
func MissingForOptions(context.Context) []string { return []string{needProcesses} }

// create brings up the compose file's services without its router and set-up steps, on free ports.
func create(ctx context.Context, options Options) (*Stack, error) {
	if options != (Options{}) {
		return nil, errors.New("the compose file has one shape only; use " + needProcesses)
	}
	root, err := Root(ctx)
	if err != nil {
		return nil, err
	}
	free, err := proc.FreeAddrs(ctx, len(Services()))
	if err != nil {
		return nil, err
	}
	var names []string
	addrs := map[Service]string{}
	env := map[string]string{"POSTGRES_PASSWORD": SuperuserPassword, "OUTBOX_DB_PASSWORD": DebeziumPassword}
	for i, service := range Services() {
		names = append(names, string(service))
		addrs[service] = free[i]
		_, env[strings.ToUpper(string(service))+"_PORT"], _ = strings.Cut(free[i], ":")
	}
	project, err := compose.NewDockerCompose(filepath.Join(root, "docker-compose.yml"))
	if err != nil {
		return nil, err
	}
	s := &Stack{
		Endpoints: Endpoints{
			Postgres:            addrs[Postgres],
			PostgresFromConnect: "postgres:5432",
			Brokers:             []string{addrs[Kafka]},
			RegistryURL:         "http://" + addrs[Registry],
			ConnectURL:          "http://" + addrs[Connect],
		},
		runners: map[Service]runner{},
		remove:  func(ctx context.Context) error { return project.Down(ctx, compose.RemoveVolumes(true)) },
	}
	if err := project.WithEnv(env).Up(ctx, compose.RunServices(names...), compose.Wait(true)); err != nil {
		return nil, errors.Join(err, s.Down(ctx))
	}
	for _, service := range Services() {
		found, err := project.ServiceContainer(ctx, string(service))
		if err != nil {
			return nil, errors.Join(err, s.Down(ctx))
		}
		s.runners[service] = container{found}
	}
	return s, nil
}

type container struct {
	docker *testcontainers.DockerContainer
}

func (c container) launch(ctx context.Context) error { return c.docker.Start(ctx) }

func (c container) stop(ctx context.Context) error { return c.docker.Stop(ctx, new(time.Minute)) }

func (c container) kill(ctx context.Context) error { return c.docker.Stop(ctx, new(time.Duration(0))) }

func (c container) alive(ctx context.Context) error {
	state, err := c.docker.State(ctx)
	if err == nil && !state.Running {
		return fmt.Errorf("the container is %s:\n%s", state.Status, proc.Tail(c.log(ctx)))
	}
	return err
}

func (c container) log(ctx context.Context) string {
	logs, err := c.docker.Logs(ctx)
	if err != nil {
		return err.Error()
	}
	defer logs.Close()
	content, err := io.ReadAll(logs)
	if err != nil {
		return err.Error()
	}
	return string(content)
}
