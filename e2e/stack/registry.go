//go:build !compose

package stack

import (
	"context"
	"net"
	"net/http"
	"time"
)

// registry serves franz-go's in-memory Schema Registry from this process. Its schemas outlive a stop.
type registry struct {
	addr    string
	handler http.Handler
	server  *http.Server // nil while stopped
}

func (r *registry) launch(ctx context.Context) error {
	if r.server != nil {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", r.addr)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: r.handler, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // returns once the server is closed
	r.server = server
	return nil
}

func (r *registry) stop(ctx context.Context) error { return r.kill(ctx) }

func (r *registry) kill(context.Context) error {
	server := r.server
	if server == nil {
		return nil
	}
	r.server = nil
	return server.Close()
}

func (*registry) alive(context.Context) error { return nil }

func (*registry) log(context.Context) string { return "" }
