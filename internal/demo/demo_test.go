package demo_test

import (
	"strings"
	"testing"

	"github.com/outboxrouter/outbox-router/internal/demo"
)

func TestDemoShowsWhatCameOutAndWhatDidNot(t *testing.T) {
	var out strings.Builder
	if err := demo.Run(t.Context(), &out, false); err != nil {
		t.Fatal(err)
	}
	_, result, _ := strings.Cut(out.String(), "OUT:")
	for _, want := range []string{`"total":42.50`, `"at":"2027-01-02T10:00:03Z"`, "correlation_id  checkout-71", "invalid_payload: $.gift_wrap", "ord-2  held", `"gift_wrap":true`, "replay_count    1"} {
		if !strings.Contains(result, want) {
			t.Errorf("%q is not in:\n%s", want, result)
		}
	}
}
