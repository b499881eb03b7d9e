package main

import (
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/internal/config"
)

func newKafkaAdmin(cfg *config.Config) (*kadm.Client, error) {
	client, err := kgo.NewClient(cfg.Kafka.ClientOptions()...)
	if err != nil {
		return nil, err
	}
	return kadm.NewClient(client), nil
}
