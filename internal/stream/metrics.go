package stream

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	lag       *prometheus.GaugeVec
	changed   *prometheus.GaugeVec
	gaps      *prometheus.CounterVec
	unchecked prometheus.Counter
	restarts  prometheus.Counter
}

func newMetrics(registerer prometheus.Registerer, topics []string) *metrics {
	with := promauto.With(registerer)
	m := &metrics{
		lag: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "source_lag_records", Help: "Raw records past the committed offset, for each partition that this instance owns.",
		}, []string{"topic", "partition"}),
		changed: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "source_partitions_changed", Help: "1 once a raw topic's partition count has changed, which moves keys and can reorder their events.",
		}, []string{"topic"}),
		gaps: with.NewCounterVec(prometheus.CounterOpts{
			Name: "source_gaps_total", Help: "Times that raw records were gone before they were routed, by cause.",
		}, []string{"cause"}),
		unchecked: with.NewCounter(prometheus.CounterOpts{
			Name: "repeats_unchecked_total", Help: "Events that may be repeats and were delivered, because the filter's memory was full.",
		}),
		restarts: with.NewCounter(prometheus.CounterOpts{
			Name: "stream_restarts_total", Help: "Times that the instance has started again from the committed offsets.",
		}),
	}
	for _, topic := range topics {
		m.changed.WithLabelValues(topic)
	}
	for _, cause := range []gapCause{retention, recreation, truncation} {
		m.gaps.WithLabelValues(string(cause))
	}
	return m
}
