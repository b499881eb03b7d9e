// Package stack runs the real PostgreSQL, Kafka, Kafka Connect with Debezium, and a Schema Registry.
//
// They run as plain processes. Built with the tag "compose", they run from docker-compose.yml instead.
package stack

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/jackc/pgx/v5"
	"github.com/segmentio/kafka-go"

	"github.com/outboxrouter/outbox-router/e2e/await"
)

// Service names one part of the stack, as docker-compose.yml does.
type Service string

// The services.
const (
	Postgres Service = "postgres"
	Kafka    Service = "kafka"
	Registry Service = "registry"
	Connect  Service = "connect"
)

// Broker names one of a stack's brokers, counted from 0.
func Broker(index int) Service {
	if index == 0 {
		return Kafka
	}
	return Service(fmt.Sprint(Kafka, "-", index+1))
}

// Services lists the services in the order in which they start.
func Services() []Service { return []Service{Postgres, Kafka, Registry, Connect} }

// Passwords of this throwaway stack. They are also the defaults in docker-compose.yml.
const (
	// SuperuserPassword belongs to the role postgres.
	SuperuserPassword = "postgres"
	// DebeziumPassword is what the Connect worker has in OUTBOX_DB_PASSWORD.
	DebeziumPassword = "debezium"
)

// Endpoints says where a stack listens. They stay the same when a service restarts.
type Endpoints struct {
	Postgres            string // host:port
	PostgresFromConnect string // host:port, as the Connect worker reaches it
	Brokers             []string
	SecureBrokers       []string // under Options.KeyStore
	RegistryURL         string
	ConnectURL          string
}

// DatabaseURL logs in to a database as the superuser.
func (e Endpoints) DatabaseURL(database string) string { return superuserURL(e.Postgres, database) }

func superuserURL(addr, database string) string {
	u := url.URL{Scheme: "postgres", User: url.UserPassword("postgres", SuperuserPassword), Host: addr, Path: database, RawQuery: "sslmode=disable"}
	return u.String()
}

// runner is one service, as a process or as a container. Its data outlives a stop or a kill.
type runner interface {
	// launch returns before the service answers.
	launch(ctx context.Context) error
	stop(ctx context.Context) error
	kill(ctx context.Context) error
	// alive returns an error if the service was launched and has since exited.
	alive(ctx context.Context) error
	log(ctx context.Context) string
}

// Stack is a running stack. Stop, kill and start a service from one goroutine at a time.
type Stack struct {
	Endpoints

	runners map[Service]runner
	remove  func(context.Context) error
}

// Options asks for a stack other than the usual one. It needs plain processes.
type Options struct {
	Brokers            int // 1 if unset; from 3 on, topics have 3 replicas, of which 2 must be in sync
	TransactionVersion int // Kafka's transaction.version; its newest if unset

	// A brief JVM starts in half the time, and never reaches its full speed.
	BriefBrokers, BriefConnect bool

	// KeyStore is a PEM file with a private key and its self-signed certificate. With it the brokers also
	// listen on SecureBrokers, where they demand that certificate and SCRAM-SHA-512, and apply ACLs.
	KeyStore string
}

// Up starts the usual stack and returns once every service answers.
func Up(ctx context.Context) (*Stack, error) { return UpWith(ctx, Options{}) }

// UpWith is Up with options.
func UpWith(ctx context.Context, options Options) (*Stack, error) {
	s, err := create(ctx, options)
	if err != nil {
		return nil, err
	}
	// No broker answers before most of them run.
	for i := range s.Brokers {
		if err := s.runners[Broker(i)].launch(ctx); err != nil {
			return nil, errors.Join(err, s.Down(context.WithoutCancel(ctx)))
		}
	}
	for _, service := range Services() {
		if err := s.Start(ctx, service); err != nil {
			return nil, errors.Join(err, s.Down(context.WithoutCancel(ctx)))
		}
	}
	return s, nil
}

// Down ends every service and removes its data.
func (s *Stack) Down(ctx context.Context) error { return s.remove(ctx) }

// Start starts a service unless it runs, and returns once it answers.
func (s *Stack) Start(ctx context.Context, service Service) error {
	return start(ctx, service, s.runners[service], func() error { return s.probe(ctx, service) })
}

// Stop shuts a service down in good order.
func (s *Stack) Stop(ctx context.Context, service Service) error { return s.runners[service].stop(ctx) }

// Kill ends a service as a crash would.
func (s *Stack) Kill(ctx context.Context, service Service) error { return s.runners[service].kill(ctx) }

// Log returns all that a service has logged.
func (s *Stack) Log(ctx context.Context, service Service) string { return s.runners[service].log(ctx) }

func start(ctx context.Context, service Service, r runner, probe func() error) error {
	if err := r.launch(ctx); err != nil {
		return fmt.Errorf("starting %s: %w", service, err)
	}
	return await.Until(ctx, string(service), func() error {
		if err := r.alive(ctx); err != nil {
			return await.GiveUp(err)
		}
		return probe()
	})
}

func (e Endpoints) probe(ctx context.Context, service Service) error {
	switch service {
	case Postgres:
		return probePostgres(ctx, e.Postgres)
	case Registry:
		return await.Answers(ctx, e.RegistryURL+"/subjects", http.StatusOK)
	case Connect:
		return await.Answers(ctx, e.ConnectURL+"/health", http.StatusOK)
	}
	for i, addr := range e.Brokers {
		if service == Broker(i) {
			return probeKafka(ctx, addr, len(e.Brokers))
		}
	}
	return await.GiveUp(fmt.Errorf("no service is called %q", service))
}

func probePostgres(ctx context.Context, addr string) error {
	conn, err := pgx.Connect(ctx, superuserURL(addr, "postgres"))
	if err != nil {
		return err
	}
	return conn.Close(ctx)
}

func probeKafka(ctx context.Context, addr string, want int) error {
	conn, err := kafka.DialContext(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	brokers, err := conn.Brokers()
	if err == nil && len(brokers) < want {
		return fmt.Errorf("%d of %d brokers have joined the cluster", len(brokers), want)
	}
	return err
}
