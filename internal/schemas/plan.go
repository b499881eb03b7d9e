package schemas

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/protobuf"
	"github.com/outboxrouter/outbox-router/schema/registry"
)

const latestVersion = -1

// A step is one file for one subject.
type step struct {
	subject  string
	file     *file
	codec    schema.Codec
	isImport bool
}

// A plan lists the steps, each import before its importers.
type plan struct {
	client    *sr.Client
	steps     []*step
	bySubject map[string]*step
	fetched   map[string]sr.SubjectSchema // the imports that are no files, by subject
}

// newPlan compiles every file: once registered, a schema that the router cannot use would turn
// events into dead letters.
func newPlan(ctx context.Context, client *sr.Client, specs []Spec) (*plan, error) {
	p := &plan{client: client, bySubject: map[string]*step{}, fetched: map[string]sr.SubjectSchema{}}
	files := newLoader()
	var problems []error
	for _, spec := range specs {
		f, err := files.load(spec.File)
		if err == nil {
			err = p.add(ctx, spec.Subject, f, false)
		}
		problems = append(problems, err)
	}
	return p, errors.Join(problems...)
}

func (p *plan) add(ctx context.Context, subject string, f *file, isImport bool) (err error) {
	if known := p.bySubject[subject]; known != nil {
		if known.file != f {
			return fmt.Errorf("both %s and %s would go to the subject %s; rename one", known.file.path, f.path, subject)
		}
		known.isImport = known.isImport || isImport
		return nil
	}
	s := &step{subject: subject, file: f, isImport: isImport}
	p.bySubject[subject] = s
	for _, wanted := range f.imports {
		if wanted.file == nil {
			continue
		}
		if err := p.add(ctx, registry.InContextOf(subject, wanted.subject), wanted.file, true); err != nil {
			return err
		}
	}
	s.codec, err = f.compile(func(importer *file, wanted imported) ([]schema.Reference, error) {
		return p.fetch(ctx, registry.InContextOf(subject, wanted.subject), importer, wanted.name)
	})
	if isImport && errors.Is(err, protobuf.ErrNoMessage) { // a file of enums serves its importers
		err = nil
	}
	p.steps = append(p.steps, s)
	return err
}

func (p *plan) fetch(ctx context.Context, subject string, importer *file, name string) ([]schema.Reference, error) {
	latest, known := p.fetched[subject]
	if !known {
		var err error
		if latest, err = p.client.SchemaByVersion(ctx, subject, latestVersion); isNotFound(err) {
			return nil, fmt.Errorf("%s: %s is defined by no file near it, and there is no subject %s; check the name, or add the file", importer.path, name, subject)
		} else if err != nil {
			return nil, registry.Explain(err)
		}
		p.fetched[subject] = latest
	}
	references, err := registry.NewReader(p.client).Resolve(ctx, subject, latest.References)
	return append(references, schema.Reference{Name: name, Text: latest.Schema.Schema}), registry.Explain(err)
}

func isNotFound(err error) bool {
	answer, ok := errors.AsType[*sr.ResponseError](err)
	return ok && sr.IsNotFoundError(answer.ErrorCode)
}
