package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/outboxrouter/outbox-router/e2e/maven"
	"github.com/outboxrouter/outbox-router/e2e/pipeline"
	"github.com/outboxrouter/outbox-router/e2e/proc"
	"github.com/outboxrouter/outbox-router/e2e/workload"
)

// peerSchemaID is what the peers write, since they do not ask a registry.
const peerSchemaID = 1

// A program moves the pipeline's raw topic to its orders topic, as the pipeline's group.
type program struct {
	name  string
	start func(context.Context, *pipeline.Pipeline) (*proc.Process, error)
	check func(*backlog, context.Context) error
}

func buildPrograms(ctx context.Context, root string, names []string) ([]program, error) {
	sources, built := filepath.Join(root, "e2e", "bench", "peers"), filepath.Join(root, "bin", "peers")
	var programs []program
	for _, name := range names {
		p := program{name: name, check: (*backlog).checkPeer}
		var err error
		threads, isStreams := strings.CutPrefix(name, "streams-")
		switch count, _ := strconv.Atoi(threads); {
		case name == "router":
			p.start, p.check = startRouter, (*backlog).checkRouter
		case name == "straight":
			p.start = peer([]string{filepath.Join(built, name)}, routingArgs)
			err = buildGo(ctx, filepath.Join(sources, name), built)
		case name == "copy":
			p.start, p.check = peer([]string{filepath.Join(built, name)}, copyArgs), (*backlog).checkCopy
			err = buildGo(ctx, filepath.Join(sources, name), built)
		case isStreams && count > 0:
			var classPath string
			classPath, err = buildStreams(ctx, filepath.Join(sources, "streams"), built)
			java := []string{"java", "-XX:+UseParallelGC", "-Xmx1g", "-Djava.io.tmpdir=.", "-cp", classPath, "StreamsPeer"}
			p.start = peer(java, func(p *pipeline.Pipeline) []string { return append(routingArgs(p), threads) })
		default:
			err = fmt.Errorf("no program is called %q; there are router, streams-N, straight and copy", name)
		}
		if err != nil {
			return nil, err
		}
		programs = append(programs, p)
	}
	return programs, nil
}

func startRouter(ctx context.Context, p *pipeline.Pipeline) (*proc.Process, error) {
	router, err := p.StartRouter(ctx)
	if err != nil {
		return nil, err
	}
	return router.Process, nil
}

func routingArgs(p *pipeline.Pipeline) []string {
	return []string{p.Brokers[0], p.Group(), p.RawTopic(), p.Topic(""), p.Path("order.avsc")}
}

func copyArgs(p *pipeline.Pipeline) []string {
	return []string{p.Brokers[0], p.Group(), p.RawTopic(), p.Topic(workload.OrdersTopic)}
}

func peer(command []string, args func(*pipeline.Pipeline) []string) func(context.Context, *pipeline.Pipeline) (*proc.Process, error) {
	return func(ctx context.Context, p *pipeline.Pipeline) (*proc.Process, error) {
		cmd := exec.CommandContext(ctx, command[0], slices.Concat(command[1:], args(p))...)
		cmd.Dir = p.Path(".")
		return proc.Start(cmd, p.Path(p.Group()+".log"), syscall.SIGKILL)
	}
}

func buildGo(ctx context.Context, source, built string) error {
	_, err := proc.Output(exec.CommandContext(ctx, "go", "build", "-C", source, "-o", built+"/"))
	return err
}

func buildStreams(ctx context.Context, source, built string) (classPath string, err error) {
	pom, err := os.ReadFile(filepath.Join(source, "pom.xml"))
	if err != nil {
		return "", err
	}
	jars, err := maven.Resolve(ctx, pom)
	if err != nil {
		return "", err
	}
	classPath = built + ":" + filepath.Join(jars, "*")
	_, err = proc.Output(exec.CommandContext(ctx, "javac", "-cp", classPath, "-d", built, filepath.Join(source, "StreamsPeer.java")))
	return classPath, err
}
