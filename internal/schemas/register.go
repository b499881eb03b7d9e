package schemas

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"
)

// A Spec says that a subject should hold a file's schema.
type Spec struct {
	Subject string `json:"subject"`
	File    string `json:"file"`
}

// An Action is what Register does about a spec.
type Action string

// The actions.
const (
	Add     Action = "register"
	None    Action = "none"
	Refused Action = "refused"
)

// A Result says what became of a spec. ID and Version are known once it is registered.
type Result struct {
	Spec
	Action  Action `json:"action"`
	ID      int    `json:"id,omitempty"`
	Version int    `json:"version,omitempty"`
	Reason  string `json:"reason,omitempty"`
}

// Register adds each schema that its subject lacks; a dry run only asks whether it is compatible.
// It reads every file before it changes anything, and a refused schema does not stop the others.
// With an error come the results so far.
func Register(ctx context.Context, client *sr.Client, specs []Spec, dryRun bool) ([]Result, error) {
	files := make([]sr.Schema, len(specs))
	unreadable := make([]error, len(specs))
	for i, spec := range specs {
		files[i], unreadable[i] = ReadFile(spec.File)
	}
	results := []Result{}
	if err := errors.Join(unreadable...); err != nil {
		return results, err
	}
	for i, spec := range specs {
		result, err := register(ctx, client, spec, files[i], dryRun)
		switch status := statusOf(err); {
		case status == http.StatusConflict || status == http.StatusUnprocessableEntity:
			result = Result{Spec: spec, Action: Refused, Reason: err.Error()}
		case status == http.StatusUnauthorized || status == http.StatusForbidden:
			return results, fmt.Errorf("the registry refuses the credentials for %s (HTTP %d); check registry.username and password, or token", spec.Subject, status)
		case err != nil:
			return results, fmt.Errorf("cannot register %s; check registry.url: %w", spec.Subject, err)
		}
		results = append(results, result)
	}
	return results, nil
}

func register(ctx context.Context, client *sr.Client, spec Spec, schema sr.Schema, dryRun bool) (Result, error) {
	known, err := client.LookupSchema(ctx, spec.Subject, schema)
	answer, _ := errors.AsType[*sr.ResponseError](err)
	switch {
	case answer == nil || !sr.IsNotFoundError(answer.ErrorCode):
		return Result{Spec: spec, Action: None, ID: known.ID, Version: known.Version}, err
	case dryRun && answer.ErrorCode == sr.ErrSubjectNotFound.Code:
		return Result{Spec: spec, Action: Add}, nil
	case dryRun:
		return checkCompatibility(ctx, client, spec, schema)
	}
	const anyID, nextVersion = -1, -1
	if _, err := client.RegisterSchema(ctx, spec.Subject, schema, anyID, nextVersion); err != nil {
		return Result{}, err
	}
	known, err = client.LookupSchema(ctx, spec.Subject, schema)
	return Result{Spec: spec, Action: Add, ID: known.ID, Version: known.Version}, err
}

func checkCompatibility(ctx context.Context, client *sr.Client, spec Spec, schema sr.Schema) (Result, error) {
	const asRegistrationDoes, againstLatest = -2, -1
	ctx = sr.WithParams(ctx, sr.Verbose)
	check, err := client.CheckCompatibility(ctx, spec.Subject, asRegistrationDoes, schema)
	if statusOf(err) == http.StatusNotFound { // Karapace has only the other form.
		check, err = client.CheckCompatibility(ctx, spec.Subject, againstLatest, schema)
	}
	if !check.Is {
		return Result{Spec: spec, Action: Refused, Reason: "incompatible with an earlier version: " + strings.Join(check.Messages, "; ")}, err
	}
	return Result{Spec: spec, Action: Add}, err
}

func statusOf(err error) int {
	if answer, ok := errors.AsType[*sr.ResponseError](err); ok {
		return answer.StatusCode
	}
	return 0
}
