package embedded_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/outboxrouter/outbox-router/internal/embedded"
	"github.com/outboxrouter/outbox-router/internal/schemas"
	"github.com/outboxrouter/outbox-router/schema/registry"
)

// An exchange is one line of karapace.jsonl, which was recorded from a fresh Karapace 6.2.0.
type exchange struct {
	Note, Method, Path string
	Request, Response  json.RawMessage
	Status             int
}

// recording is indexed by line number.
func recording(t *testing.T) []exchange {
	t.Helper()
	text, err := os.ReadFile("testdata/karapace.jsonl")
	check(t, err)
	lines := []exchange{{}}
	for line := range bytes.Lines(text) {
		var e exchange
		check(t, json.Unmarshal(line, &e))
		lines = append(lines, e)
	}
	return lines
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// gist is what a client can rely on in an answer: not its wording, its schema's layout or extra members.
func gist(t *testing.T, status int, body []byte) string {
	t.Helper()
	var value any
	check(t, json.Unmarshal(body, &value))
	if list, ok := value.([]any); ok {
		slices.SortFunc(list, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	}
	if members, ok := value.(map[string]any); ok {
		kept := map[string]any{}
		for _, name := range []string{"error_code", "id", "is_compatible", "compatibility", "compatibilityLevel", "references", "schemaType"} {
			if member := members[name]; member != nil && member != "AVRO" {
				kept[name] = member
			}
		}
		if text, ok := members["schema"].(string); ok {
			var parsed any = strings.Fields(text)
			_ = json.Unmarshal([]byte(text), &parsed) // Protobuf stays a list of words
			kept["schema"], kept["subject"], kept["version"] = parsed, members["subject"], members["version"]
		}
		value = kept
	}
	return fmt.Sprint(status, " ", value)
}

func TestEmbeddedRegistryAnswersAsARealOne(t *testing.T) {
	// Here Confluent documents another answer than Karapace gave, and the embedded registry follows Confluent.
	confluent := map[int]string{
		28: "200 map[id:11]",                       // JSON Schema references are taken
		34: "200 map[compatibilityLevel:BACKWARD]", // defaultToGlobal holds for any subject
		73: "200 map[is_compatible:false]",         // a check needs no version
		94: "404 map[error_code:40403]",            // a permanent delete frees the id
	}
	// These JSON and Protobuf schemas are incompatible, which the embedded registry does not judge.
	unjudged := []int{76, 77, 79, 80, 81, 84, 85}

	fake, err := embedded.StartRegistry()
	check(t, err)
	defer fake.Close()
	all := recording(t)
	var lines []int
	for line := 1; line < len(all); line++ {
		if line != 28 && !slices.Contains(unjudged, line) {
			lines = append(lines, line)
		}
	}
	for _, line := range append(lines, 28) { // last, since its id would shift all later ones
		e := all[line]
		request, err := http.NewRequestWithContext(t.Context(), e.Method, fake.URL()+e.Path, bytes.NewReader(e.Request))
		check(t, err)
		response, err := http.DefaultClient.Do(request)
		check(t, err)
		body, err := io.ReadAll(response.Body)
		check(t, errors.Join(err, response.Body.Close()))
		want, differs := confluent[line]
		if !differs {
			want = gist(t, e.Status, e.Response)
		}
		if got := gist(t, response.StatusCode, body); got != want {
			t.Errorf("line %d, %s:\n got %s\nwant %s", line, e.Note, got, want)
		}
	}
}

// replay is a registry under a base path that gives these lines' answers to their requests.
// What the recording lacks is in extra, by method and path.
func replay(t *testing.T, extra map[string]string, lines ...int) *sr.Client {
	t.Helper()
	all := recording(t)
	server := httptest.NewServer(http.StripPrefix("/apis/ccompat/v7", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, line := range lines {
			if e := all[line]; e.Method == r.Method && e.Path == r.URL.RequestURI() {
				w.WriteHeader(e.Status)
				_, _ = w.Write(e.Response)
				return
			}
		}
		body, ok := extra[r.Method+" "+r.URL.RequestURI()]
		if !ok {
			t.Errorf("no answer for %s %s", r.Method, r.URL)
		}
		var failure struct {
			Code int `json:"error_code"`
		}
		if _ = json.Unmarshal([]byte(body), &failure); failure.Code != 0 {
			w.WriteHeader(failure.Code / 100)
		}
		_, _ = io.WriteString(w, body)
	})))
	t.Cleanup(server.Close)
	client, err := sr.NewClient(sr.URLs(server.URL + "/apis/ccompat/v7"))
	check(t, err)
	return client
}

func TestReaderUnderstandsRealAnswers(t *testing.T) {
	all := recording(t)
	reader := registry.NewReader(replay(t, map[string]string{
		"GET /subjects/missing-value/versions":       `{"error_code":40401}`,
		"GET /subjects/orders-proto-value/versions":  `{"error_code":40401}`,
		"GET /subjects/shop%2Forders-value/versions": "[1]",
		"GET /subjects/money-avro/versions/1":        string(all[24].Request),
		"GET /subjects/money-proto/versions/1":       string(all[29].Request),
	}, 9, 12, 13, 17, 19, 26, 31, 91, 94, 95))

	subject, err := reader.Read(t.Context(), "shop/orders-value", nil)
	check(t, err)
	for _, name := range []string{"missing-value", "orders-proto-value"} {
		if absent, err := reader.Read(t.Context(), name, subject); err != nil || absent.Absence == "" {
			t.Errorf("%s: %+v, %v", name, absent, err)
		}
	}
	const order = `"order_id":"a","quantity":2`
	const avroOrder = order + `,"total_cents":3,"status":"PAID"`
	for id, payload := range map[int]string{
		1: `{` + avroOrder + `}`, 2: `{` + order + `}`, 3: `{` + order + `}`,
		5: `{` + avroOrder + `,"price":{"cents":4}}`, 8: `{` + order + `,"price":{"cents":4}}`,
	} {
		version, err := reader.ByID(t.Context(), id, "")
		check(t, err)
		check(t, version.Unusable)
		framed, err := version.Codec.Append([]byte{0, 0, 0, 0, byte(id)}, []byte(payload))
		check(t, err)
		if plain, err := registry.NewDecoder(reader).AppendJSON(t.Context(), nil, framed, ""); string(plain) != payload {
			t.Errorf("id %d: %s, %v", id, plain, err)
		}
	}
	if _, err := reader.ByID(t.Context(), 9999, ""); !errors.Is(err, registry.ErrUnknownID) {
		t.Error(err)
	}
}

func TestCheckAndRegisterUnderstandRealAnswers(t *testing.T) {
	all := recording(t)
	const (
		versionless = "POST /compatibility/subjects/orders-value/versions?verbose=true"
		register    = "POST /subjects/orders-value/versions"
		ours        = "incompatible with an earlier version under BACKWARD: it cannot read what version 1 wrote: coupon: " +
			"reader field has no default and is missing from writer; the registry says: "
	)
	for name, test := range map[string]struct {
		file   int // the line whose schema is in the file
		lines  []int
		extra  map[string]string
		dryRun bool
		want   schemas.Result
	}{
		"known":                  {10, []int{10}, nil, false, schemas.Result{Action: schemas.None, ID: 1, Version: 1}},
		"Karapace, compatible":   {36, []int{15, 73, 36}, nil, true, schemas.Result{Action: schemas.Add}},
		"Karapace, incompatible": {37, []int{15, 73, 37}, nil, true, schemas.Result{Action: schemas.Refused, Reason: ours + "coupon"}},
		"Karapace, refused": {43, []int{15, 43}, nil, false,
			schemas.Result{Action: schemas.Refused, Reason: ours + "Incompatible schema, compatibility_mode=BACKWARD. Incompatibilities: coupon"}},
		// Confluent's answers follow its source, and are not recorded.
		"Confluent, incompatible": {37, []int{15}, map[string]string{versionless: `{"is_compatible":false,"messages":["no default","{oldSchema: '...'}"]}`}, true,
			schemas.Result{Action: schemas.Refused, Reason: ours + "no default"}},
		"Confluent 8.2, refused": {43, []int{15}, map[string]string{register: `{"error_code":40901,"message":"no default"}`}, false,
			schemas.Result{Action: schemas.Refused, Reason: ours + "no default"}},
	} {
		extra := map[string]string{"GET /subjects/orders-value/versions": "[1]"}
		maps.Copy(extra, test.extra)
		var request sr.Schema
		check(t, json.Unmarshal(all[test.file].Request, &request))
		test.want.Spec = schemas.Spec{Subject: "orders-value", File: filepath.Join(t.TempDir(), "order.avsc")}
		check(t, os.WriteFile(test.want.File, []byte(request.Schema), 0o600))
		got, err := schemas.Register(t.Context(), replay(t, extra, append(test.lines, 33, 88)...), []schemas.Spec{test.want.Spec}, schemas.Options{DryRun: test.dryRun})
		if diff := cmp.Diff([]schemas.Result{test.want}, got); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}
