// Package web serves the status page.
package web

import (
	"embed"
	"encoding/json"
	"html/template"
	"net/http"
	"strings"

	"github.com/outboxrouter/outbox-router/internal/health"
)

//go:embed page.html assets
var files embed.FS

const securityPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// Handler serves the latest report as a page at / and as data at /status.json. It changes nothing.
// Its links are relative, so it also works under a proxy's path.
func Handler(latest func() health.Report) http.Handler {
	page := template.Must(template.New("page.html").Funcs(template.FuncMap{
		"spans": spans, "sparkline": drawSparkline, "unwatched": unwatched,
	}).ParseFS(files, "page.html"))

	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_ = page.Execute(w, latest()) // The reader has gone.
	})
	mux.HandleFunc("GET /status.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(latest())
	})
	mux.Handle("GET /assets/{file}", http.FileServerFS(files))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", securityPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

// A span is a piece of a sentence.
type span struct {
	Text string
	Code bool // it stood in backquotes
}

func spans(sentence string) []span {
	var all []span
	for i, text := range strings.Split(sentence, "`") {
		all = append(all, span{Text: text, Code: i%2 == 1})
	}
	return all
}

// unwatched lists the stages that are not configured.
func unwatched(stages []health.Stage) string {
	var titles []string
	for _, stage := range stages {
		if stage.Verdict == health.NotConfigured {
			titles = append(titles, strings.ToLower(stage.ID.Title()))
		}
	}
	return strings.Join(titles, ", ")
}
