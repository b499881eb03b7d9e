package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/outboxrouter/outbox-router/e2e/await"
	"github.com/outboxrouter/outbox-router/e2e/pipeline"
	"github.com/outboxrouter/outbox-router/e2e/witness"
)

// statusReport is the part of `status --json` and /status.json that the tests read.
type statusReport struct {
	Verdict string
	Slot    struct {
		Verdict       string
		LagBytes      *int64 `json:"lag_bytes"`
		RetainedBytes *int64 `json:"retained_bytes"`
	}
	Findings []struct{ Stage, State string }
}

// wrong lists the findings as "stage: state", the one to act on first.
func (r statusReport) wrong() string {
	var all []string
	for _, finding := range r.Findings {
		all = append(all, finding.Stage+": "+finding.State)
	}
	return strings.Join(all, ", ")
}

// status runs the command, and demands an exit code that agrees with its verdict.
func (f *fixture) status() (report statusReport) {
	f.t.Helper()
	out, err := f.Run(f.t.Context(), "status", "--json")
	check(f.t, json.Unmarshal([]byte(out), &report))
	exit, failed := errors.AsType[*exec.ExitError](err)
	if failed == (report.Verdict == "ok") || failed && exit.ExitCode() != 1 {
		f.t.Fatalf("status gave the verdict %s and ended with: %v", report.Verdict, err)
	}
	return report
}

// awaitFindings waits until the router's own report lists just these findings.
func (f *fixture) awaitFindings(router *pipeline.Router, want string) {
	f.t.Helper()
	check(f.t, router.Await(f.t.Context(), "the router's report", func() error {
		_, body, err := await.Request(f.t.Context(), http.MethodGet, router.URL+"/status.json")
		var report statusReport
		if err := errors.Join(err, json.Unmarshal([]byte(body), &report)); err != nil {
			return err
		}
		if report.wrong() != want || want == "" && report.Verdict != "ok" {
			return fmt.Errorf("it finds %q, want %q: %s", report.wrong(), want, body)
		}
		return nil
	}))
}

// tellConnector repeats a call to Connect's API until it is accepted.
func (f *fixture) tellConnector(method, action string) {
	f.t.Helper()
	f.eventually("Connect to accept "+action, func() error {
		status, body, err := await.Request(f.t.Context(), method, f.ConnectURL+"/connectors/"+f.Name+"/"+action)
		if err == nil && status >= http.StatusMultipleChoices {
			return errors.New(body)
		}
		return err
	})
}

// stopConnector returns once Debezium has let go of the slot.
func (f *fixture) stopConnector() {
	f.t.Helper()
	f.tellConnector(http.MethodPut, "stop")
	f.eventually("the slot to be free", func() error {
		return f.DB.QueryRow(f.t.Context(), "SELECT FROM pg_replication_slots WHERE slot_name = $1 AND NOT active", f.Name).Scan()
	})
}

func TestStatusFollowsASlotFromHealthyToDroppedAndBack(t *testing.T) {
	t.Parallel()
	f := startPipeline(t, "")
	f.commitOrders(orders(10)...)
	f.eventually("status to miss only the router", func() error {
		if got := f.status().wrong(); got != "router: not running" {
			return errors.New(got)
		}
		return nil
	})

	router := f.startRouter()
	f.awaitFindings(router, "")
	if report := f.status(); report.Verdict != "ok" || report.Slot.Verdict != "ok" || report.Slot.LagBytes == nil || report.Slot.RetainedBytes == nil {
		t.Fatalf("status of a healthy pipeline: %+v", report)
	}

	f.stopConnector()
	_, err := f.DB.Exec(t.Context(), "SELECT pg_drop_replication_slot($1)", f.Name)
	check(t, err)
	f.commitOrders(orders(5)...)
	f.tellConnector(http.MethodPut, "resume")
	f.awaitFindings(router, "slot: missing, connector: failed")
	if report := f.status(); report.Slot.Verdict != "missing" || report.Slot.LagBytes != nil || report.Slot.RetainedBytes != nil {
		t.Errorf("status of a dropped slot: %+v", report)
	}
	if lag, err := router.Metric(t.Context(), "outbox_router_slot_lag_bytes", ""); err == nil {
		t.Errorf("a dropped slot has a lag of %v", lag)
	}
	check(t, await.Answers(t.Context(), router.URL+"/readyz", http.StatusOK))

	// A new slot and a new snapshot, behind the router's back.
	f.tellConnector(http.MethodPut, "stop")
	f.tellConnector(http.MethodDelete, "offsets")
	f.tellConnector(http.MethodPut, "resume")
	f.awaitFindings(router, "slot: possible gap")
	f.rows += 10 // the snapshot repeats the first ones
	f.awaitDrained(router)
	check(t, f.auditOrders().Err(witness.Duplicated))
}
