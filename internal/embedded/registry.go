package embedded

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/outboxrouter/outbox-router/internal/schemas"
	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/protobuf"
	"github.com/outboxrouter/outbox-router/schema/registry"
)

// StartRegistry starts srfake, which by itself takes any schema. Over HTTP this one refuses an
// invalid schema and an incompatible Avro one. It does not judge the other types' compatibility.
func StartRegistry() (*srfake.Registry, error) {
	fake := srfake.New()
	client, err := sr.NewClient(sr.URLs(fake.URL()))
	if err != nil {
		fake.Close()
		return nil, err
	}
	fake.Intercept(func(w http.ResponseWriter, r *http.Request) (answered bool) {
		if r.Method != http.MethodPost {
			return false
		}
		judged := http.NewServeMux()
		judged.HandleFunc("/", func(http.ResponseWriter, *http.Request) {})
		for _, pattern := range []string{registration, "/compatibility" + registration, "/compatibility" + registration + "/latest"} {
			judged.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { answered = refuse(client, w, r) })
		}
		judged.ServeHTTP(w, r)
		return answered
	})
	return fake, nil
}

const registration = "/subjects/{subject}/versions"

// refuse answers a request if its schema is invalid or incompatible, and leaves the rest to srfake.
func refuse(client *sr.Client, w http.ResponseWriter, r *http.Request) bool {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	var candidate sr.Schema
	if json.Unmarshal(body, &candidate) != nil {
		return false
	}
	ctx, subject := r.Context(), r.PathValue("subject")
	references, err := registry.NewReader(client).Resolve(ctx, subject, candidate.References)
	if err != nil {
		return false
	}
	codec, err := registry.Compile(schema.Type(candidate.Type.String()), candidate.Schema, references)
	if err != nil && !errors.Is(err, protobuf.ErrNoMessage) {
		return answerError(w, http.StatusUnprocessableEntity, sr.ErrInvalidSchema.Code, err.Error())
	}
	if strings.HasSuffix(r.Pattern, "/latest") {
		if _, err := client.SubjectVersions(ctx, subject); err != nil {
			return answerError(w, http.StatusNotFound, sr.ErrVersionNotFound.Code, "Version -1 not found.")
		}
	}
	_, clash, _ := schemas.Judge(ctx, client, subject, codec)
	if clash == "" {
		return false
	}
	if r.Pattern != registration {
		return answer(w, http.StatusOK, sr.CheckCompatibilityResult{Messages: []string{clash}})
	}
	if _, err := client.LookupSchema(ctx, subject, candidate); err == nil {
		return false // an old version may always be registered again
	}
	return answerError(w, http.StatusConflict, http.StatusConflict, "Incompatible schema: "+clash)
}

func answerError(w http.ResponseWriter, status, code int, message string) bool {
	return answer(w, status, map[string]any{"error_code": code, "message": message})
}

func answer(w http.ResponseWriter, status int, body any) bool {
	w.Header().Set("Content-Type", "application/vnd.schemaregistry.v1+json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body) // the client has gone
	return true
}
