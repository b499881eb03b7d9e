package relay

import (
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/router"
	"github.com/outboxrouter/outbox-router/router/debezium"
)

type metrics struct {
	events        *prometheus.CounterVec
	letters       *prometheus.CounterVec
	skips         *prometheus.CounterVec
	age           prometheus.Histogram
	tracesDropped prometheus.Counter
	sends         *prometheus.CounterVec
	sendSeconds   prometheus.Histogram
	bufferedBytes prometheus.Gauge
	lookUps       *prometheus.CounterVec
	replays       *prometheus.CounterVec
	aborts        prometheus.Counter
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	with := promauto.With(registerer)
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m := &metrics{
		events:  counters("events_total", "Raw records, by what became of them.", "outcome"),
		letters: counters("dead_letters_total", "Dead letters written, by reason.", "reason"),
		skips:   counters("skipped_total", "Raw records that are not events, by kind.", "kind"),
		sends:   counters("sends_total", "Records sent to Kafka, by the broker's answer.", "result"),
		lookUps: counters("lookups_total", "Reads of a topic from Kafka or of a subject or schema from the registry, by result.", "kind", "result"),
		replays: counters("replays_total", "Held letters that this instance has sent on, by what became of them.", "outcome"),
		aborts:  with.NewCounter(prometheus.CounterOpts{Name: "transactions_aborted_total", Help: "Transactions that were aborted, under exactly_once."}),
		age: with.NewHistogram(prometheus.HistogramOpts{
			Name: "event_age_seconds", Help: "Time from an event's database commit to the broker's acknowledgement.",
			Buckets: []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 15, 60, 300, 1800, 7200},
		}),
		sendSeconds: with.NewHistogram(prometheus.HistogramOpts{
			Name: "send_seconds", Help: "Time that the brokers take to answer one round's records.",
			Buckets: prometheus.ExponentialBuckets(.001, 4, 8),
		}),
		tracesDropped: with.NewCounter(prometheus.CounterOpts{Name: "invalid_traceparents_total", Help: "Events whose traceparent was invalid and left out."}),
		bufferedBytes: with.NewGauge(prometheus.GaugeOpts{Name: "send_buffer_bytes", Help: "Bytes of records that await the brokers' answer."}),
	}
	for _, outcome := range []Outcome{Routed, DeadLettered, Duplicate, Skipped} {
		m.events.WithLabelValues(string(outcome))
	}
	m.replays.WithLabelValues(string(Routed))
	m.replays.WithLabelValues(string(DeadLettered))
	for _, reason := range event.Reasons() {
		m.letters.WithLabelValues(string(reason))
	}
	for _, skip := range debezium.Skips() {
		m.skips.WithLabelValues(string(skip))
	}
	for _, result := range []string{"acknowledged", "refused", "unauthorized"} {
		m.sends.WithLabelValues(result)
	}
	for _, result := range []string{"found", "absent", "failed"} {
		m.lookUps.WithLabelValues(string(router.KindTopic), result)
		m.lookUps.WithLabelValues(string(router.KindSubject), result)
		m.lookUps.WithLabelValues(string(router.KindSchema), result)
	}
	return m
}

func (m *metrics) sent(count int, refused map[*kgo.Record]error, took time.Duration) {
	m.sendSeconds.Observe(took.Seconds())
	m.sends.WithLabelValues("acknowledged").Add(float64(count - len(refused)))
	for _, err := range refused {
		if errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, kerr.ClusterAuthorizationFailed) {
			m.sends.WithLabelValues("unauthorized").Inc()
		} else {
			m.sends.WithLabelValues("refused").Inc()
		}
	}
}

func (m *metrics) lookedUp(kind router.Kind, got answer, err error) {
	result := "found"
	if err != nil {
		result = "failed"
	} else if got.absence() != "" {
		result = "absent"
	}
	m.lookUps.WithLabelValues(string(kind), result).Inc()
}
