package outbox

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/outboxrouter/outbox-router/event"
)

// A header that is longer, or no text, is ignored: it must not make the request's events invalid.
const maxRequestHeaderBytes = 1 << 10

// Middleware puts a request's metadata into its context, for the events that its handler writes.
//
// It reads X-Correlation-Id, X-Causation-Id, traceparent and tracestate. It makes a correlation id
// if there is none, and sends it back as X-Correlation-Id.
//
// The tenant and the actor come from identify, which may be nil. They are not read from headers
// unless it is [TrustHeaders], because any client can send those.
func Middleware(next http.Handler, identify func(*http.Request) (tenantID, actor string)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m := event.Metadata{CorrelationID: requestHeader(r, event.HeaderCorrelationID), CausationID: requestHeader(r, event.HeaderCausationID)}
		if m.CorrelationID == "" && event.MetadataFrom(r.Context()).CorrelationID == "" {
			m.CorrelationID = newID()
		}
		if traceparent := requestHeader(r, event.HeaderTraceparent); event.TraceID([]byte(traceparent)) != nil {
			m.Traceparent, m.Tracestate = traceparent, usable(strings.Join(r.Header.Values(event.HeaderTracestate), ","))
		}
		if identify != nil {
			m.TenantID, m.Actor = identify(r)
		}
		ctx := event.WithMetadata(r.Context(), m)
		w.Header().Set("X-Correlation-Id", event.MetadataFrom(ctx).CorrelationID)
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

// TrustHeaders identifies a request by X-Tenant-Id and X-Actor, in just those spellings. Use it
// only behind a gateway that sets both.
func TrustHeaders(r *http.Request) (tenantID, actor string) {
	return r.Header.Get("X-Tenant-Id"), r.Header.Get("X-Actor")
}

// requestHeader reads the header of a name such as correlation_id as X-Correlation-Id or Correlation-Id.
func requestHeader(r *http.Request, name string) string {
	name = strings.ReplaceAll(name, "_", "-")
	return usable(cmp.Or(r.Header.Get(name), r.Header.Get("X-"+name)))
}

func usable(value string) string {
	if len(value) > maxRequestHeaderBytes || !event.IsText(value) {
		return ""
	}
	return value
}
