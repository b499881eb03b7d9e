package slot

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

func TestASilentServerIsUnknownAndThePasswordStaysOut(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	database, err := pgx.ParseConfig("postgres://router:hunter2@" + silent.Addr().String() + "/app")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	report := Judge([]Sample{Probe(ctx, database, "outbox")})
	if report.Verdict != Unknown || report.Name != "outbox" || report.LagBytes != nil || strings.Contains(report.Reason, "hunter2") ||
		!strings.Contains(report.Reason, "database.url") {
		t.Errorf("got %+v", report)
	}
}
