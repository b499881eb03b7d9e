package event_test

import (
	"strings"
	"testing"

	"github.com/outboxrouter/outbox-router/event"
)

const (
	traceID  = "4bf92f3577b34da6a3ce929d0e0e4736"
	parentID = "00f067aa0ba902b7"
)

func TestTraceID(t *testing.T) {
	ids := "-" + traceID + "-" + parentID + "-"
	for traceparent, valid := range map[string]bool{
		"00" + ids + "01":                        true,
		"cc" + ids + "01":                        true,
		"cc" + ids + "01-future":                 true,
		"cc" + ids + "01future":                  false,
		"00" + ids + "01-future":                 false,
		"ff" + ids + "01":                        false,
		"00" + ids + "1":                         false,
		"00" + strings.ToUpper(ids) + "01":       false,
		"00-" + traceID + "-0000000000000000-01": false,
		"00-00000000000000000000000000000000-" + parentID + "-01": false,
		"": false,
	} {
		if got := event.TraceID([]byte(traceparent)); (string(got) == traceID) != valid || !valid && got != nil {
			t.Errorf("%q gives %q", traceparent, got)
		}
	}
}

func TestTraceIDTakesOnlyLowerCaseHexDigits(t *testing.T) {
	for c := range 256 {
		traceparent := append([]byte("00-"+traceID+"-"+parentID+"-0"), byte(c))
		if got, want := event.TraceID(traceparent) != nil, strings.ContainsRune("0123456789abcdef", rune(c)); got != want {
			t.Errorf("byte %#x: %v", c, got)
		}
	}
}
