package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/outboxrouter/outbox-router/internal/doctor"
)

func TestDoctorFailsUntilTheTopicsExistAndPassesNothingUnseen(t *testing.T) {
	kafka, _ := fakeKafka(t, kfake.NumBrokers(3))
	config := configFlag(t, kafka+uncheckedRoute)
	invoke(t, "doctor", config).expect(exitFailure, "FAIL         topics: topic orders does not exist", "Fix: Run `outbox-router topics apply`.")

	invoke(t, "topics", "apply", config).expect(exitOK)
	invoke(t, "doctor", config).expect(exitOK, "not checked  database_access, wal_level,", "database.url is not in the configuration", "\n0 failed")
	var report doctorReport
	invoke(t, "doctor", "--json", config).expect(exitOK).decode(&report)
	for _, finding := range report.Findings {
		if finding.Area != "kafka" && finding.Status != doctor.NotChecked {
			t.Errorf("only Kafka is configured, yet: %+v", finding)
		}
	}
	if report.Counts[doctor.Pass] == 0 {
		t.Errorf("nothing passed: %+v", report)
	}
}

func TestDoctorLooksUpTheSubjectsThatTheRoutesName(t *testing.T) {
	kafka, _ := fakeKafka(t, kfake.NumBrokers(1))
	registry := srfake.New()
	t.Cleanup(registry.Close)
	config := configFlag(t, kafka+"registry: {url: "+registry.URL()+"}\n"+
		`routes: [{topic: orders, event_types: [Placed], subject: "{topic}-{event_type}"}, {topic: "audit.*"}]`)
	invoke(t, "doctor", config).expect(exitFailure, "no subject orders-Placed", "{topic}-value of route audit.* depends on the event")
}

func TestDoctorFailsOnASystemThatRefusesIt(t *testing.T) {
	kafka, _ := fakeKafka(t, kfake.NumBrokers(1))
	refuser := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error_code": 401, "message": "\u001b[2J no"}`, http.StatusUnauthorized)
	}))
	t.Cleanup(refuser.Close)
	config := configFlag(t, kafka+fmt.Sprintf(`
routes: [{topic: orders}]
registry: {url: "http://me:${PASSWORD}@%[1]s"}
connect: {url: "http://me:${PASSWORD}@%[1]s"}
database: {url: "postgres://me:${PASSWORD}@/app?host=%[2]s"}
`, refuser.Listener.Addr(), t.TempDir()))
	invoke(t, "doctor", config).expect(exitFailure, "failed: database_access, connect_access, topics, registry_access", "subjects, compatibility: see registry_access")
}
