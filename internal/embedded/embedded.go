// Package embedded runs a Kafka broker and a Schema Registry inside the process, on loopback, and
// stands in for Debezium. The demo and the quick tests run the real router on it.
package embedded

import (
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

// A Stack is a running broker and registry, both empty at first.
type Stack struct {
	Kafka    *kfake.Cluster
	Registry *srfake.Registry
	Client   *kgo.Client
}

// Start starts a stack. Close it when done.
func Start(options ...kfake.Opt) (*Stack, error) {
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(1))...)
	if err != nil {
		return nil, err
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.ProducerBatchMaxBytes(32<<20))
	if err != nil {
		cluster.Close()
		return nil, err
	}
	schemas, err := StartRegistry()
	if err != nil {
		client.Close()
		cluster.Close()
		return nil, err
	}
	return &Stack{Kafka: cluster, Registry: schemas, Client: client}, nil
}

// Broker is the broker's address.
func (s *Stack) Broker() string { return s.Kafka.ListenAddrs()[0] }

// Close stops the stack and forgets all that it held.
func (s *Stack) Close() {
	s.Client.Close()
	s.Registry.Close()
	s.Kafka.Close()
}
