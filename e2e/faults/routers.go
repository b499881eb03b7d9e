package faults

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/outboxrouter/outbox-router/e2e/await"
	"github.com/outboxrouter/outbox-router/e2e/pipeline"
)

// A router is an instance with a door of its own in the proxy.
type router struct {
	*pipeline.Router

	name string
}

func (s *subject) addRouters(ctx context.Context) (err error) {
	count := routersAtRest
	if s.Sheltered {
		count = 1
	}
	for range count {
		err = errors.Join(err, s.addRouter(ctx))
	}
	return err
}

// addRouter returns once the new instance has read the configuration, which the next one replaces.
func (s *subject) addRouter(ctx context.Context) (err error) {
	added := &router{name: fmt.Sprint("router-", len(s.started)+1)}
	if err := s.configureDoor(ctx, added.name, routerConfig, s.config); err != nil {
		return err
	}
	if added.Router, err = s.StartRouter(ctx); err != nil {
		return err
	}
	s.note("started", added)
	s.mu.Lock()
	s.routers, s.started = append(s.routers, added), append(s.started, added)
	s.mu.Unlock()
	return added.Await(ctx, "the router to start", func() error { return await.Answers(ctx, added.URL+"/healthz", http.StatusOK) })
}

func (s *subject) forget(gone *router) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.routers = slices.DeleteFunc(s.routers, func(r *router) bool { return r == gone })
}

func (s *subject) running() []*router {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.routers)
}

func (s *subject) stopRouters(ctx context.Context) (err error) {
	for _, r := range s.running() {
		s.note("stopping", r)
		s.forget(r)
		err = errors.Join(err, r.Stop(ctx, syscall.SIGTERM))
	}
	return err
}

// awaitWaitingFor waits until some router gives an address as its reason to be unready.
func (s *subject) awaitWaitingFor(ctx context.Context, addr string) error {
	return await.Until(ctx, "a router to need "+addr, func() error {
		for _, r := range s.running() {
			asking, cancel := context.WithTimeout(ctx, time.Second) // it may be paused
			_, causes, _ := await.Request(asking, http.MethodGet, r.URL+"/readyz")
			if cancel(); strings.Contains(causes, addr) {
				return nil
			}
		}
		return errors.New("none waits for it")
	})
}
