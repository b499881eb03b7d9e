package examples_test

import (
	"os"
	"testing"

	"github.com/outboxrouter/outbox-router/internal/config"
)

// The test in e2e/ that runs the examples gives them addresses of its own, so it does not cover these lines.
func TestTheConfigurationLoadsWithTheVariablesOfTheReadme(t *testing.T) {
	text, err := os.ReadFile("outbox-router.yaml")
	if err != nil {
		t.Fatal(err)
	}
	_, err = config.Parse(text, func(name string) (string, bool) {
		value, set := map[string]string{
			"DATABASE_URL": "postgres://postgres@localhost:5432/shop", "KAFKA_BROKERS": "localhost:9092", "REGISTRY_URL": "http://localhost:8081",
		}[name]
		return value, set
	})
	if err != nil {
		t.Error(err)
	}
}
