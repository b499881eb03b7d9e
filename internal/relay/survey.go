package relay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/outboxrouter/outbox-router/router"
)

// A Survey is what is wrong with the topics and subjects that the configuration names.
type Survey struct {
	Blocking []error // no event can be routed until these are mended
	Others   []error
}

// Survey reads every configured topic and subject, so that all that is missing is reported at once.
func (r *Relay) Survey(ctx context.Context, sourceTopics []string) Survey {
	var essential []router.Basis
	for _, topic := range append(slices.Clone(sourceTopics), r.deadLetterTopic) {
		essential = append(essential, router.Basis{Kind: router.KindTopic, Name: topic, Configured: true})
	}
	all := append(slices.Clone(essential), r.router.Load().Configured()...)
	r.readAll(ctx, all)

	var survey Survey
	block := func(err error) {
		if err != nil && !slices.ContainsFunc(survey.Blocking, func(other error) bool { return other.Error() == err.Error() }) {
			survey.Blocking = append(survey.Blocking, err)
		}
	}
	view, down := r.facts.view(), map[router.Kind]bool{}
	for _, basis := range all {
		got := view.answers[nameOf(basis)]
		switch err := r.facts.outage(basis); {
		case err != nil:
			if !down[basis.Kind] {
				block(err)
			}
			down[basis.Kind] = true
		case got.absence() != "" && slices.Contains(essential, basis):
			block(router.AbsenceError(basis, got.absence()))
		case got.absence() != "":
			survey.Others = append(survey.Others, router.AbsenceError(basis, got.absence()))
		case got.subject != nil && got.subject.Versions[0].Unusable != nil:
			survey.Others = append(survey.Others, fmt.Errorf("subject %q: %w", basis.Name, got.subject.Versions[0].Unusable))
		}
	}
	survey.Others = append(survey.Others, r.router.Load().MissingVersions(view.Subjects)...)
	if r.facts.registry != nil && r.router.Load().UsesRegistry() && !slices.ContainsFunc(all, func(b router.Basis) bool { return b.Kind == router.KindSubject }) {
		block(r.facts.registry.Ping(ctx))
	}
	return survey
}

// readAll waits for a read of each name, until one of them is slow.
func (r *Relay) readAll(ctx context.Context, names []router.Basis) {
	reads := make([]<-chan struct{}, len(names))
	for i, basis := range names {
		reads[i] = r.facts.refresh(basis, 0)
	}
	for i := 0; i < len(reads); {
		select {
		case <-reads[i]:
			i++
		case <-ctx.Done():
			return
		case <-time.After(slowRead):
			if r.facts.outage(names[i]) != nil {
				return
			}
		}
	}
}

// Err joins the blocking findings.
func (s Survey) Err() error { return errors.Join(s.Blocking...) }
