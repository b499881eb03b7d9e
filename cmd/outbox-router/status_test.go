package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestStatusNamesWhatIsWrongAndExitsWithOne(t *testing.T) {
	t.Parallel()
	kafka, _ := fakeKafka(t)
	worker := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadGateway)
		fmt.Fprint(w, `{"message": "\u001b[2Jgone"}`)
	}))
	t.Cleanup(worker.Close)
	config := configFlag(t, kafka+fmt.Sprintf("routes: [{topic: orders, subject: none}]\nconnect: {url: %q, username: me, password: '${PASSWORD}'}", worker.URL))

	invoke(t, "status", config).expect(exitFailure,
		"start at: Connector", `\x1b[2Jgone`, "Set `database.url` to watch it.",
		"Topics: Kafka has no topic orders.\n  Next: Run `outbox-router topics apply`.\n  See docs/runbook.md#topic-missing\n")

	var report struct{ Slot map[string]any }
	invoke(t, "status", "--json", config).expect(exitFailure).decode(&report)
	if _, hasLag := report.Slot["lag_bytes"]; hasLag || report.Slot["verdict"] != "unknown" {
		t.Errorf("without a database the slot is %v", report.Slot)
	}
}
