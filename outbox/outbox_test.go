package outbox

import (
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/router"
)

func TestAnInvalidEventIsRefusedBeforeTheDatabase(t *testing.T) {
	manyHeaders := map[string]string{}
	for i := range router.MaxHeaders + 1 {
		manyHeaders[strconv.Itoa(i)] = ""
	}
	for _, c := range []struct {
		spoil func(*Event)
		want  string
	}{
		{func(e *Event) { e.Type = "" }, "no Type"},
		{func(e *Event) { e.Key = "" }, "no Key"},
		{func(e *Event) { e.Key = strings.Repeat("k", router.MaxKeyBytes+1) }, "the limit is 8192"},
		{func(e *Event) { e.Key = "secret\xff" }, "UTF-8"},
		{func(e *Event) { e.Version = -1 }, "Version"},
		{func(e *Event) { e.Payload = math.NaN() }, "not JSON"},
		{func(e *Event) { e.Payload = []byte(`{"secret"`) }, "not JSON"},
		{func(e *Event) { e.Payload = json.RawMessage("\"secret\xff\"") }, "not UTF-8"},
		{func(e *Event) { e.Payload = "secret\x00" }, `\u0000`},
		{func(e *Event) { e.Payload = []byte(`{"a": "secret\ud83d"}`) }, "surrogate"},
		{func(e *Event) { e.Payload = []byte(`{"\uDE00secret": 1}`) }, "surrogate"},
		{func(e *Event) { e.Payload = []byte(`"\ud83d\ud83d\ude00"`) }, "surrogate"},
		{func(e *Event) { e.Payload = []byte("1e131072") }, "more digits"},
		{func(e *Event) { e.Payload = []byte("0.1E-16383") }, "more digits"},
		{func(e *Event) { e.Payload = strings.Repeat("x", MaxEventBytes) }, "cannot send"},
		{func(e *Event) { e.Payload = strings.Repeat(`"`, MaxEventBytes/4) }, "cannot send"},
		{func(e *Event) { e.Payload = strings.Repeat("😀", MaxEventBytes/12) }, "cannot send"},
		{func(e *Event) { e.Payload = []byte("[" + strings.Repeat("1e100000,", 10) + "1]") }, "cannot send"},
		{func(e *Event) { e.Headers = map[string]string{"Event_ID": "secret"} }, "only the router"},
		{func(e *Event) { e.Headers = map[string]string{"note": "secret\x00"} }, `header "note"`},
		{func(e *Event) { e.Headers = manyHeaders }, "over 256 headers"},
		{func(e *Event) { e.Headers = map[string]string{"a": strings.Repeat("x", router.MaxHeadersBytes)} }, "over 262144 bytes"},
		{func(e *Event) { e.IdempotencyKey = strings.Repeat("k", 3000) }, "IdempotencyKey"},
		{func(e *Event) { e.IdempotencyKey = "first" }, "a key of its own"},
	} {
		events := []Event{{Type: "T", Key: "k", IdempotencyKey: "first"}, {Type: "T", Key: "k"}}
		c.spoil(&events[1])
		_, err := New(Config{}).WriteManyTx(t.Context(), nil, events)
		if !errors.Is(err, event.ErrInvalid) || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "index 1") ||
			strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestWhatJSONBKeepsIsTaken(t *testing.T) {
	for _, payload := range []string{`["\ufffd\ud83d\ude00", "\ufffd\\ud83d"]`, "[-1e131071, 1e-16383]"} {
		if _, err := newRows(t.Context(), "", []Event{{Type: "T", Key: "k", Payload: []byte(payload)}}); err != nil {
			t.Error(payload, err)
		}
	}
}

func TestRowsTakeTheirHeadersFromTheContext(t *testing.T) {
	ctx := event.WithMetadata(t.Context(), event.Metadata{CorrelationID: "c", TenantID: "a/b", Traceparent: "old", Tracestate: "old"})
	ctx = event.WithMetadata(ctx, event.Metadata{Actor: "ann", Traceparent: "new"})
	rows, err := newRows(ctx, "shop", slices.Repeat([]Event{{Type: "T", Key: "k"}}, 5000))
	if err != nil || !slices.IsSortedFunc(rows, func(a, b row) int { return strings.Compare(a.ID, b.ID) }) {
		t.Error("the ids do not rise:", err)
	}
	rows, err = newRows(ctx, "shop", []Event{{Type: "T", Key: "k", IdempotencyKey: "i", Headers: map[string]string{"X-Correlation-Id": "own"}}})
	if err != nil {
		t.Fatal(err)
	}
	want := row{
		ID: rows[0].ID, AggregateID: "k", Type: "T", Version: 1, Key: "k", Payload: "{}", IdempotencyKey: "a%2Fb/T/i",
		Headers: `{"actor":"ann","correlation_id":"own","idempotency_key":"i","source_service":"shop","tenant_id":"a/b","traceparent":"new"}`,
	}
	if diff := cmp.Diff(want, rows[0]); diff != "" {
		t.Error(diff)
	}
}

func TestMiddlewareBelievesNoMoreThanItIsTold(t *testing.T) {
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
	request.Header = http.Header{
		"X-Tenant-Id": {"other"}, "X-Actor": {"admin"}, "X-Correlation-Id": {strings.Repeat("x", 2000)}, "X-Causation-Id": {"\xff"},
		"Traceparent": {"nonsense"}, "Tracestate": {"a=1"},
	}
	var got event.Metadata
	handler := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { got = event.MetadataFrom(r.Context()) })
	response := httptest.NewRecorder()
	Middleware(handler, nil).ServeHTTP(response, request)
	if id := response.Header().Get("X-Correlation-Id"); len(id) != 36 || got != (event.Metadata{CorrelationID: id}) {
		t.Errorf("got %+v, and sent back %q", got, id)
	}
	if Middleware(handler, TrustHeaders).ServeHTTP(response, request); got.TenantID != "other" || got.Actor != "admin" {
		t.Errorf("got %+v", got)
	}
}

func TestTheLibrariesImportLittle(t *testing.T) {
	const own = "github.com/outboxrouter/outbox-router/"
	imports := func(packages ...string) []string {
		args := append([]string{"list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}"}, packages...)
		listed, err := exec.CommandContext(t.Context(), "go", args...).Output()
		if err != nil || len(listed) == 0 {
			t.Fatal(packages, err)
		}
		return strings.Fields(string(listed))
	}
	under := func(path string, prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
	}
	for _, path := range imports(own+"outbox/...", own+"inbox") {
		if !under(path, own+"event", own+"outbox", own+"inbox", own+"internal/sqltx", "github.com/jackc/", "github.com/google/uuid", "golang.org/x/") {
			t.Errorf("outbox or inbox imports %s", path)
		}
	}
	for _, path := range imports(own + "inbox/consumer") {
		if under(path, "github.com/spf13/", "github.com/prometheus/", "github.com/twmb/franz-go/pkg/kfake", own+"internal/config", own+"internal/relay") {
			t.Errorf("inbox/consumer imports %s", path)
		}
	}
}
