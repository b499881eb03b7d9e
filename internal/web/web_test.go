package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/outboxrouter/outbox-router/internal/health"
)

func request(report health.Report, method, path string) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	Handler(func() health.Report { return report }).ServeHTTP(answer, httptest.NewRequest(method, path, http.NoBody))
	return answer
}

func TestTextFromOutsideStaysText(t *testing.T) {
	const text = "\"><b id=x>`<b id=x>`"
	finding := health.Finding{Stage: health.StageSlot, Verdict: health.Critical, State: text, Problem: text, Detail: text, Next: text}
	figure := health.Figure{Label: text, Text: text}
	page := request(health.Report{
		Pipeline: text, Verdict: health.Critical, Findings: []health.Finding{finding, finding},
		Stages: []health.Stage{{ID: health.StageSlot, Name: text, State: text, Figures: []health.Figure{figure, figure}}},
	}, http.MethodGet, "/").Body.String()
	if strings.Contains(page, "<b id=x>") || !strings.Contains(page, "<code>&lt;b id=x&gt;</code>") || !strings.Contains(page, "</html>") {
		t.Error(page)
	}
}

func TestTheHeadlineClaimsOnlyWhatIsKnown(t *testing.T) {
	router := health.Stage{ID: health.StageRouter, Verdict: health.OK}
	for want, stages := range map[string][]health.Stage{
		"The first check is under way.": nil,
		"Every stage is healthy.":       {router},
		"Not watched: slot.":            {{ID: health.StageSlot, Verdict: health.NotConfigured}, router},
	} {
		if page := request(health.Report{Stages: stages}, http.MethodGet, "/").Body.String(); !strings.Contains(page, want) {
			t.Errorf("the page lacks %q:\n%s", want, page)
		}
	}
}

func TestItIsReadOnlyAndSetsItsPolicy(t *testing.T) {
	for line, want := range map[string]int{
		"GET /": 200, "GET /status.json": 200, "GET /assets/page.css": 200, "GET /assets/page.js": 200,
		"GET /assets/": 404, "GET /page.html": 404, "POST /": 405,
	} {
		method, path, _ := strings.Cut(line, " ")
		answer := request(health.Report{}, method, path)
		if policy := answer.Header().Get("Content-Security-Policy"); answer.Code != want || !strings.HasPrefix(policy, "default-src 'none'") {
			t.Errorf("%s: got %d and policy %q, want %d", line, answer.Code, policy, want)
		}
	}
}

func TestASparklineLeavesOutWhatIsUnknown(t *testing.T) {
	got := drawSparkline([]*float64{new(0.0), new(10.0), nil, new(5.0)})
	if want := "M66.7 28.0L66.7 28.0L77.8 2.0M100.0 15.0L100.0 15.0"; got.Line != want {
		t.Errorf("got %s, want %s", got.Line, want)
	}
}
