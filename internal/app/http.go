package app

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/outboxrouter/outbox-router/internal/web"
)

// serve answers HTTP until stop is called. Readiness ends earlier, with the context.
func (s *Service) serve(ctx context.Context) (stop func()) {
	mux := http.NewServeMux()
	mux.Handle("GET /", web.Handler(s.monitor.Report))
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { writeText(w, http.StatusOK, "alive") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		causes := s.unready()
		if ctx.Err() != nil {
			causes = []string{"shutting down"}
		}
		if len(causes) > 0 {
			writeText(w, http.StatusServiceUnavailable, strings.Join(causes, "\n"))
			return
		}
		writeText(w, http.StatusOK, "ready")
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	go func() {
		if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("HTTP has stopped; routing goes on, and a restart brings back the metrics and the page", "error", err)
		}
	}()
	return func() { _ = server.Close() }
}

func writeText(w http.ResponseWriter, status int, text string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	fmt.Fprintln(w, text)
}

// unready lists why the instance is not doing its job.
func (s *Service) unready() []string {
	causes := s.waits.Unready()
	if len(causes) == 0 && !s.source.Joined() {
		return []string{"joining the consumer group"}
	}
	return causes
}

func (s *Service) registerGauges(metrics prometheus.Registerer) {
	gauge := func(name, help string, value func() float64) {
		promauto.With(metrics).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, value)
	}
	gauge("ready", "1 while /readyz answers 200.", func() float64 {
		if len(s.unready()) > 0 {
			return 0
		}
		return 1
	})
	gauge("dead_letters_open", "The pipeline's open dead letters; every instance counts them all. NaN until they have been read.", func() float64 {
		if !s.letters.HasRead() {
			return math.NaN()
		}
		return float64(s.ledger.Len())
	})
	gauge("dead_letters_lost", "Letters that were open when this instance saw the dead-letter topic deleted and created again.", func() float64 {
		return float64(s.letters.Lost())
	})
	gauge("reload_failed", "1 if the last SIGHUP found a bad configuration, so that the old routes are still in use.", func() float64 {
		if s.reloadFailed.Load() {
			return 1
		}
		return 0
	})
	gauge("partitions_paused", "Raw partitions that this instance has paused until something is mended.", func() float64 {
		return float64(s.source.Paused())
	})
}
