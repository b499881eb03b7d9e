package schemas

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/outboxrouter/outbox-router/schema/registry"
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
	Add       Action = "register"
	None      Action = "none"
	Refused   Action = "refused"
	Unchecked Action = "unchecked" // in a dry run: the registry cannot judge it before it has the imports
)

// A Result says what became of a spec or of a file that it imports. ID and Version are known once
// it is registered.
type Result struct {
	Spec
	Action  Action `json:"action"`
	ID      int    `json:"id,omitempty"`
	Version int    `json:"version,omitempty"`
	Reason  string `json:"reason,omitempty"`
}

// Options narrow what Register does.
type Options struct {
	DryRun      bool // only ask whether each new version is compatible
	ImportsOnly bool
}

// Register adds each schema that its subject lacks, after those that it imports. It reads every
// file before it changes anything, and a refused schema stops only its importers.
// With an error come the results so far.
func Register(ctx context.Context, client *sr.Client, specs []Spec, options Options) ([]Result, error) {
	results := []Result{}
	p, err := newPlan(ctx, client, specs)
	if err != nil {
		return results, err
	}
	r := registrar{plan: p, dryRun: options.DryRun, done: map[string]Result{}}
	for _, s := range p.steps {
		if options.ImportsOnly && !s.isImport {
			continue
		}
		result, err := r.take(ctx, s)
		if err != nil {
			return results, fmt.Errorf("subject %s: %w", s.subject, registry.Explain(err))
		}
		result.Spec = Spec{Subject: s.subject, File: s.file.path}
		results, r.done[s.subject] = append(results, result), result
	}
	return results, nil
}

type registrar struct {
	*plan
	dryRun bool
	done   map[string]Result // by subject
}

func (r *registrar) take(ctx context.Context, s *step) (Result, error) {
	candidate := sr.Schema{Schema: s.file.text, Type: s.file.kind}
	var pending []string
	for _, wanted := range s.file.imports {
		subject := registry.InContextOf(s.subject, wanted.subject)
		version := r.fetched[subject].Version
		if wanted.file != nil {
			result := r.done[subject]
			if result.Action == Refused {
				return Result{Action: Refused, Reason: "it imports " + result.File + ", which is refused"}, nil
			}
			if version = result.Version; version == 0 {
				pending = append(pending, result.File)
			}
		}
		candidate.References = append(candidate.References, sr.SchemaReference{Name: wanted.name, Subject: subject, Version: version})
	}
	if len(pending) > 0 {
		return r.checkAhead(ctx, s, candidate, pending)
	}
	result, err := r.register(ctx, s, candidate)
	switch answer, _ := errors.AsType[*sr.ResponseError](err); statusOf(err) {
	case http.StatusConflict:
		return r.incompatible(ctx, s, answer.Message), nil
	case http.StatusUnprocessableEntity:
		return Result{Action: Refused, Reason: answer.Message}, nil
	}
	return result, err
}

func (r *registrar) register(ctx context.Context, s *step, candidate sr.Schema) (Result, error) {
	known, err := r.client.LookupSchema(ctx, s.subject, candidate)
	answer, _ := errors.AsType[*sr.ResponseError](err)
	switch {
	case !isNotFound(err):
		return Result{Action: None, ID: known.ID, Version: known.Version}, err
	case r.dryRun && answer.ErrorCode == sr.ErrSubjectNotFound.Code:
		return Result{Action: Add}, nil
	case r.dryRun:
		return r.check(ctx, s, candidate)
	}
	const anyID, nextVersion = -1, -1
	if _, err := r.client.RegisterSchema(ctx, s.subject, candidate, anyID, nextVersion); err != nil {
		return Result{}, err
	}
	known, err = r.client.LookupSchema(ctx, s.subject, candidate)
	return Result{Action: Add, ID: known.ID, Version: known.Version}, err
}

func (r *registrar) check(ctx context.Context, s *step, candidate sr.Schema) (Result, error) {
	const asRegistrationDoes = -2
	verbose := sr.WithParams(ctx, sr.Verbose)
	verdict, err := r.client.CheckCompatibility(verbose, s.subject, asRegistrationDoes, candidate)
	if statusOf(err) == http.StatusNotFound { // Karapace has only the other form.
		verdict, err = r.client.CheckCompatibility(verbose, s.subject, latestVersion, candidate)
	}
	if err == nil && !verdict.Is {
		return r.incompatible(ctx, s, verdict.Messages...), nil
	}
	return Result{Action: Add}, err
}

// checkAhead checks a file whose pending imports a dry run has not registered. Each has passed its
// own check, so their latest versions stand in for them, if the file makes sense with those.
func (r *registrar) checkAhead(ctx context.Context, s *step, candidate sr.Schema, pending []string) (Result, error) {
	if _, err := r.client.SchemaByVersion(ctx, s.subject, latestVersion); isNotFound(err) {
		return Result{Action: Add}, nil
	} else if err != nil {
		return Result{}, err
	}
	unchecked := Result{Action: Unchecked, Reason: "the registry cannot judge it before it has " + strings.Join(pending, " and ") +
		"; run `outbox-router schemas register --imports-only`, then check again"}
	for i, reference := range candidate.References {
		if reference.Version != 0 {
			continue
		}
		latest, err := r.client.SchemaByVersion(ctx, reference.Subject, latestVersion)
		if isNotFound(err) {
			return unchecked, nil
		}
		if err != nil {
			return Result{}, err
		}
		candidate.References[i].Version = latest.Version
	}
	result, err := r.check(ctx, s, candidate)
	if statusOf(err) == http.StatusUnprocessableEntity {
		return unchecked, nil
	}
	return result, err
}

func statusOf(err error) int {
	if answer, ok := errors.AsType[*sr.ResponseError](err); ok {
		return answer.StatusCode
	}
	return 0
}
