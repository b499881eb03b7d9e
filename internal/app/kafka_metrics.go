package app

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// kafkaMetrics counts what the Kafka client otherwise rides out in silence.
type kafkaMetrics struct {
	opened, failed, unauthenticated prometheus.Counter
	broken                          prometheus.Counter
}

// countKafkaTrouble returns options for every client that is to be counted.
func countKafkaTrouble(metrics prometheus.Registerer) ([]kgo.Opt, error) {
	with := promauto.With(metrics)
	connections := with.NewCounterVec(prometheus.CounterOpts{Name: "kafka_connections_total", Help: "Attempts to connect to a broker, by result."}, []string{"result"})
	retries := with.NewCounter(prometheus.CounterOpts{Name: "kafka_retries_total", Help: "Times that the Kafka client backed off to try a request again."})
	hooks := &kafkaMetrics{
		opened: connections.WithLabelValues("opened"), failed: connections.WithLabelValues("failed"), unauthenticated: connections.WithLabelValues("unauthenticated"),
		broken: with.NewCounter(prometheus.CounterOpts{Name: "kafka_broken_requests_total", Help: "Requests that timed out or lost their connection."}),
	}

	// The client has no hook for retries, but asks for a delay before each. An unused client gives the usual delays.
	plain, err := kgo.NewClient()
	if err != nil {
		return nil, err
	}
	defer plain.Close()
	usualDelay := plain.OptValue(kgo.RetryBackoffFn).(func(int) time.Duration)
	return []kgo.Opt{kgo.WithHooks(hooks), kgo.RetryBackoffFn(func(tries int) time.Duration {
		retries.Inc()
		return usualDelay(tries)
	})}, nil
}

// OnBrokerConnect implements kgo.HookBrokerConnect.
func (m *kafkaMetrics) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	switch {
	case err == nil:
		m.opened.Inc()
	case errors.Is(err, kerr.SaslAuthenticationFailed), errors.Is(err, kerr.UnsupportedSaslMechanism):
		m.unauthenticated.Inc()
	case !calledOff(err):
		m.failed.Inc()
	}
}

// OnBrokerE2E implements kgo.HookBrokerE2E.
func (m *kafkaMetrics) OnBrokerE2E(_ kgo.BrokerMetadata, _ int16, trip kgo.BrokerE2E) {
	if err := trip.Err(); err != nil && !calledOff(err) {
		m.broken.Inc()
	}
}

// calledOff reports whether it was the router that lost interest, as in a fetch during a rebalance.
func calledOff(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, kgo.ErrClientClosed)
}
