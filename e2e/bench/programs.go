package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/e2e/maven"
	"github.com/outboxrouter/outbox-router/e2e/proc"
	"github.com/outboxrouter/outbox-router/e2e/workload"
)

// A program moves a trial's raw topic to its routes' topics, as the trial's group.
type program struct {
	name    string
	overlay string // for the router
	start   func(context.Context, *trial) (*proc.Process, output, error)
	expect  func(context.Context, backlog) (expectation, error) // nil if it does the router's job
}

func routerProgram(name, overlay string) program {
	return program{name: name, overlay: overlay, start: func(ctx context.Context, t *trial) (*proc.Process, output, error) {
		o, err := t.routerOutput(ctx)
		if err != nil {
			return nil, o, err
		}
		router, err := t.startRouter(ctx)
		if err != nil {
			return nil, o, err
		}
		return router.Process, o, nil
	}}
}

// rivals builds the wanted ones of the router in both modes and of Streams at both thread counts.
func (l *lab) rivals(ctx context.Context, javaFlags ...string) ([]program, error) {
	programs := []program{routerProgram("at_least_once", ""), routerProgram("exactly_once", "delivery: exactly_once")}
	programs = slices.DeleteFunc(programs, func(p program) bool { return !l.wants(p.name) })
	var classPath string
	for _, threads := range []string{"1", "2"} {
		if !l.wants("streams-" + threads) {
			continue
		}
		if classPath == "" {
			var err error
			if classPath, err = l.buildStreams(ctx); err != nil {
				return nil, err
			}
		}
		java := slices.Concat([]string{"java", "-XX:+UseParallelGC", "-Xmx1g", "-Djava.io.tmpdir=.", "-cp", classPath}, javaFlags, []string{"StreamsPeer"})
		programs = append(programs, routingPeer("streams-"+threads, java, threads))
	}
	return programs, nil
}

// goPeers builds those that -cases names.
func (l *lab) goPeers(ctx context.Context) (programs []program, err error) {
	sources, built := l.peerFolders()
	for _, p := range []program{routingPeer("straight", []string{filepath.Join(built, "straight")}), l.copyPeer(filepath.Join(built, "copy"))} {
		if !l.names(p.name) {
			continue
		}
		if _, err := proc.Output(exec.CommandContext(ctx, "go", "build", "-C", filepath.Join(sources, p.name), "-o", built+"/")); err != nil {
			return nil, err
		}
		programs = append(programs, p)
	}
	return programs, nil
}

func routingPeer(name string, command []string, lastArgs ...string) program {
	const schemaID = 1 // the peers ask no registry
	return program{name: name, start: func(ctx context.Context, t *trial) (*proc.Process, output, error) {
		process, err := t.startPeer(ctx, command, append([]string{t.Topic(""), t.Path(t.schemaFile)}, lastArgs...)...)
		return process, framed(schemaID), err
	}}
}

func (l *lab) copyPeer(binary string) program {
	const copiedBytes = 400
	return program{
		name: "copy",
		start: func(ctx context.Context, t *trial) (*proc.Process, output, error) {
			process, err := t.startPeer(ctx, []string{binary}, t.Topic(workload.OrdersTopic))
			return process, output{body: func(value []byte) ([]byte, error) { return value, nil }}, err
		},
		expect: func(ctx context.Context, b backlog) (expectation, error) {
			var f forecast
			err := l.scan(ctx, func(r *kgo.Record) error {
				f.add(change{route: workload.OrdersTopic, key: r.Key, body: r.Value[:min(copiedBytes, len(r.Value))]})
				return nil
			}, b.topic)
			return f.expectation(), err
		},
	}
}

func (t *trial) startPeer(ctx context.Context, command []string, args ...string) (*proc.Process, error) {
	cmd := exec.CommandContext(ctx, command[0], slices.Concat(command[1:], []string{t.Brokers[0], t.Group(), t.raw}, args)...)
	cmd.Dir = t.Path(".")
	process, err := proc.Start(cmd, t.Path("peer.log"), syscall.SIGKILL)
	if err == nil {
		t.processes = append(t.processes, process)
	}
	return process, err
}

func (l *lab) peerFolders() (sources, built string) {
	return filepath.Join(l.site.Root, "e2e", "bench", "peers"), filepath.Join(l.site.Root, "bin", "peers")
}

func (l *lab) buildStreams(ctx context.Context) (classPath string, err error) {
	sources, built := l.peerFolders()
	pom, err := os.ReadFile(filepath.Join(sources, "streams", "pom.xml"))
	if err != nil {
		return "", err
	}
	jars, err := maven.Resolve(ctx, pom)
	if err != nil {
		return "", err
	}
	classPath = built + ":" + filepath.Join(jars, "*")
	_, err = proc.Output(exec.CommandContext(ctx, "javac", "-cp", classPath, "-d", built, filepath.Join(sources, "streams", "StreamsPeer.java")))
	return classPath, err
}
